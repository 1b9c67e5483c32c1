"""Finds the values that can be computed straight into the tensors that they are assigned to."""

from gcops.graph.ir import Graph, Node, Storage, Value
from gcops.lowering.copy import Assign


def find_destinations(graph: Graph) -> dict[Value, Value]:
    """Each newly allocated value that can live in an input of the graph, with that input.

    The input must be idle from the value's making to its assignment, and the value afterwards. So
    a cache that is updated and assigned back is updated in place, if its operator allows that.
    """
    if not any(isinstance(node.op, Assign) for node in graph.nodes):
        return {}
    work = [node for node in graph.nodes if node.allocates or node.op.writes]
    final_use = {x.storage: node for node in work for x in node.inputs}
    inputs, seen_later = graph.inputs(), graph.shared | {x.storage for x in graph.outputs}
    made_at: dict[Storage, tuple[int, int]] = {}  # the time, and which output it is
    used_at: dict[Storage, int] = {}
    destinations = {}
    for time, node in enumerate(work):
        if isinstance(node.op, Assign):
            target, source = node.inputs
            if (
                target.storage in inputs
                and source.storage in made_at
                and source.storage not in seen_later
                and final_use[source.storage] is node
            ):
                (made, n), used = made_at[source.storage], used_at.get(target.storage, -1)
                value = work[made].outputs[n]
                is_idle = used < made or (used == made and _may_replace(work[made], n, target))
                if is_idle and value.info == source.info == target.info:
                    destinations[value] = target
        used_at.update((x.storage, time) for x in node.inputs)
        if node.allocates:
            made_at.update((x.storage, (time, n)) for n, x in enumerate(node.outputs))
    return destinations


def _may_replace(node: Node, output: int, target: Value) -> bool:
    """Whether `node` reads `target` only as the input that this output may replace."""
    readers = [n for n, x in enumerate(node.inputs) if x.storage is target.storage]
    replaced = node.op.may_replace.get(output)
    return readers == [replaced] and node.inputs[readers[0]].info == target.info
