"""Dead code elimination: removes nodes whose outputs nothing uses."""

from gcops.graph.ir import Graph, Node, Storage


def remove_dead_nodes(graph: Graph) -> None:
    needed, pinned = set(graph.outputs), graph.pinned()
    kept = []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs) or node.op.writes or _fills(node, pinned):
            needed.update(node.inputs)
            kept.append(node)
    graph.nodes = kept[::-1]


def _fills(node: Node, pinned: set[Storage]) -> bool:
    """A pinned storage can be seen through views that no node makes."""
    return node.allocates and any(x.storage in pinned for x in node.outputs)
