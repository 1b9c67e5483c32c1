"""Finds the values that can be computed straight into the tensors that they are assigned to."""

from collections import defaultdict
from typing import NamedTuple

from gcops.graph.ir import Graph, Node, Storage, Value
from gcops.lowering.copy import Assign


class _Place(NamedTuple):
    """Of a value among a node's inputs or outputs."""

    time: int
    node: Node
    number: int


def find_destinations(graph: Graph) -> dict[Value, Value]:
    """Each newly allocated value that can live in an input of the graph, with that input.

    The input must be idle from the value's making to its assignment, and the value afterwards. So
    a cache that is updated and assigned back is updated in place, if its operator allows that.
    """
    if not any(isinstance(node.op, Assign) for node in graph.nodes):
        return {}
    work = [node for node in graph.nodes if node.allocates or node.op.writes]
    final_use = {x.storage: node for node in work for x in node.inputs}
    inputs, observable = graph.inputs(), graph.observable()
    made: dict[Storage, _Place] = {}
    uses: dict[Storage, list[_Place]] = defaultdict(list)
    destinations = {}
    for time, node in enumerate(work):
        if isinstance(node.op, Assign):
            target, source = node.inputs
            if (
                target.storage in inputs
                and target.info.is_dense
                and source.shape == target.shape
                and not source.info.padding
                and (origin := made.get(source.storage))
                and source is origin.node.outputs[origin.number]
                and source.storage not in observable
                and final_use[source.storage] is node
                and all(_is_harmless(use, origin, target) for use in uses[target.storage])
            ):
                destinations[source] = target
        for n, value in enumerate(node.inputs):
            uses[value.storage].append(_Place(time, node, n))
        if node.allocates:
            made.update((x.storage, _Place(time, node, n)) for n, x in enumerate(node.outputs))
    return destinations


def _is_harmless(use: _Place, origin: _Place, target: Value) -> bool:
    """Whether this use of the target's storage lets `origin` write to the target."""
    used = use.node.inputs[use.number].info
    if use.node is origin.node and origin.node.op.may_replace.get(origin.number) == use.number:
        return used == target.info or not used.may_overlap(target.info)
    return use.time < origin.time or not used.may_overlap(target.info)
