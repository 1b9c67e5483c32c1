"""Common subexpression elimination: of nodes that compute the same, keeps the first."""

from gcops.graph.ir import Graph, Node, Value


def merge_common_subexpressions(graph: Graph) -> None:
    observable, written = graph.observable(), graph.written()
    first: dict[object, Node] = {}
    merged: dict[Value, Value] = {}
    kept = []
    for node in graph.nodes:
        node.inputs = [merged.get(value, value) for value in node.inputs]
        storages = {value.storage for value in node.outputs}
        if not node.op.writes and storages.isdisjoint(written):
            # A write makes new values, so equal inputs are of the same version.
            key = node.op, *[id(x if x.constant is None else x.constant) for x in node.inputs]
            twin = first.setdefault(key, node)
            if twin is not node and storages.isdisjoint(observable):
                merged.update(zip(node.outputs, twin.outputs, strict=True))
                continue
        kept.append(node)
    graph.nodes = kept
