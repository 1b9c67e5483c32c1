"""A loaded ONNX graph: a function that walks its nodes and calls their converters."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gcops.core.array import Array
from gcops.core.errors import GcopsError, ModelError


@dataclass(eq=False, slots=True)
class Node:
    """An empty name stands for an input or output that is left out."""

    label: str
    function: Callable[..., Any]
    inputs: Sequence[str]
    outputs: Sequence[str]
    graphs: Mapping[str, Graph] = field(default_factory=dict)
    last_uses: list[str] = field(default_factory=list)

    def reads(self) -> list[str]:
        captured = (name for graph in self.graphs.values() for name in graph.captured)
        return [name for name in (*self.inputs, *captured) if name]

    def run(self, scope: Mapping[str, Array]) -> dict[str, Array]:
        inputs = [scope[name] if name else None for name in self.inputs]
        graphs = {name: Subgraph(graph, scope) for name, graph in self.graphs.items()}
        try:
            results = self.function(*inputs, **graphs)
        except GcopsError as error:
            raise type(error)(f"{self.label}: {error}") from None
        results = [results] if isinstance(results, Array) else results
        if len(results) < len(self.outputs):
            raise ModelError(f"{self.label}: has {len(results)} output(s), not {len(self.outputs)}")
        return {name: result for name, result in zip(self.outputs, results, strict=False) if name}


class Graph:
    def __init__(
        self,
        inputs: Sequence[str],
        constants: Mapping[str, Array],
        nodes: Sequence[Node],
        outputs: Sequence[str],
    ) -> None:
        self.inputs, self.constants, self.nodes, self.outputs = inputs, constants, nodes, outputs
        # A value that is still held where a segment ends becomes one of its outputs.
        own = {*inputs, *constants, *(name for node in nodes for name in node.outputs)}
        used = set(outputs)
        for node in reversed(nodes):
            for name in (*filter(None, node.outputs), *node.reads()):
                if name not in used and name in own:
                    node.last_uses.append(name)
                used.add(name)
        self.captured = sorted(used - own)

    def run(self, given: Mapping[str, Array], outer: Mapping[str, Array] = {}) -> list[Array]:
        values = {**self.constants, **given}
        scope: Mapping[str, Array] = ChainMap(values, outer) if outer else values  # type: ignore[arg-type]
        for node in self.nodes:
            values.update(node.run(scope))
            for name in node.last_uses:
                del values[name]
        return [scope[name] for name in self.outputs]


@dataclass(frozen=True)
class Subgraph:
    """A branch or a loop's body, with the values around it."""

    graph: Graph
    scope: Mapping[str, Array]

    def __call__(self, *inputs: Array) -> list[Array]:
        if len(inputs) != len(self.graph.inputs):
            raise ModelError(f"its graph takes {len(self.graph.inputs)} inputs, got {len(inputs)}")
        return self.graph.run(dict(zip(self.graph.inputs, inputs, strict=True)), self.scope)
