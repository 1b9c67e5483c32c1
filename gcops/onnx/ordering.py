"""Sorts nodes topologically. The specification requires that order, but some files lack it."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

import onnx

from gcops.core.errors import ModelError


def in_order(nodes: Sequence[onnx.NodeProto]) -> Sequence[onnx.NodeProto]:
    makers = {name: n for n, node in enumerate(nodes) for name in node.output if name}
    needs = {n: [makers[x] for x in _reads(node) if x in makers] for n, node in enumerate(nodes)}
    if all(maker < n for n, earlier in needs.items() for maker in earlier):
        return nodes
    try:
        return [nodes[n] for n in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        outputs = list(nodes[error.args[1][0]].output)
        raise ModelError(f"the node that makes {outputs} depends on itself") from None


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for graph in (x.g for x in node.attribute if x.HasField("g")):
        own = {x.name for x in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = {x.name for x in graph.output}.union(*map(_reads, graph.node))
        yield from used - own
