"""Finds the values that can be computed straight into the tensors that they are assigned to."""

from gcops.graph.ir import Graph, Node, Storage, Value
from gcops.lowering.copy import Assign, Copy


def find_destinations(graph: Graph) -> dict[Value, Value]:
    """Each newly allocated value that can live in an input of the graph, with that input.

    The input must be idle from the value's making to its assignment, and the value afterwards. A
    copy of the input may be made there too: to copy, change and assign back is to change in place.
    """
    if not any(isinstance(node.op, Assign) for node in graph.nodes):
        return {}
    work = [node for node in graph.nodes if node.allocates or node.op.writes]
    final_use = {x.storage: node for node in work for x in node.inputs}
    inputs, seen_later = graph.inputs(), graph.shared | {x.storage for x in graph.outputs}
    made_at: dict[Storage, int] = {}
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
                made, used = made_at[source.storage], used_at.get(target.storage, -1)
                (value,) = work[made].outputs
                is_idle = used < made or (used == made and copies(work[made], target))
                if is_idle and value.info == source.info == target.info:
                    destinations[value] = target
        used_at.update((x.storage, time) for x in node.inputs)
        if node.allocates and len(node.outputs) == 1:
            made_at[node.outputs[0].storage] = time
    return destinations


def copies(node: Node, value: Value) -> bool:
    """Whether `node` would have nothing to do if its output lay where `value` does."""
    if not isinstance(node.op, Copy):
        return False
    return node.inputs[0].storage is value.storage and node.inputs[0].info == value.info
