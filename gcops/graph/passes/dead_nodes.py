"""Removes nodes whose outputs nothing uses."""

from gcops.graph.ir import Graph


def remove_dead_nodes(graph: Graph) -> None:
    needed = set(graph.outputs)
    kept = []
    for node in reversed(graph.nodes):
        # A write in place may be seen through another view, or by the caller.
        if node.op.writes or not needed.isdisjoint(node.outputs):
            needed.update(node.inputs)
            kept.append(node)
    graph.nodes = kept[::-1]
