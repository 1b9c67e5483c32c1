"""Dead code elimination: removes nodes whose outputs nothing uses."""

from gcops.graph.ir import Graph


def remove_dead_nodes(graph: Graph) -> None:
    needed, pinned = set(graph.outputs), graph.pinned()
    kept = []
    for node in reversed(graph.nodes):
        # A pinned storage can be seen through views that no node makes.
        fills_pinned = node.allocates and any(x.storage in pinned for x in node.outputs)
        if node.op.writes or fills_pinned or not needed.isdisjoint(node.outputs):
            needed.update(node.inputs)
            kept.append(node)
    graph.nodes = kept[::-1]
