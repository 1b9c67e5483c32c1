"""A loaded ONNX graph: a function that walks its nodes and calls their converters."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gcops.core.array import Array
from gcops.core.errors import GcopsError, ModelError, OutOfMemoryError
from gcops.onnx.metadata import NodeArg


@dataclass(eq=False, slots=True)
class Node:
    """An empty name stands for an input or output that is left out."""

    label: str
    function: Callable[..., Any]
    inputs: Sequence[str]
    outputs: Sequence[str]
    graphs: Mapping[str, Graph] = field(default_factory=dict)

    def reads(self) -> list[str]:
        captured = (name for graph in self.graphs.values() for name in graph.captured)
        return [name for name in (*self.inputs, *captured) if name]

    def run(self, scope: Mapping[str, Array]) -> dict[str, Array]:
        inputs = [scope[name] if name else None for name in self.inputs]
        graphs = {name: Subgraph(graph, scope) for name, graph in self.graphs.items()}
        try:
            results = self.function(*inputs, **graphs)
        except GcopsError as error:
            raise type(error)(f"{self.label}: {error}") from error.__cause__
        except MemoryError as error:
            raise OutOfMemoryError(f"{self.label}: {error}") from None
        except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
            # Converters trust what the specification promises of ranks and list lengths.
            given = [x.info for x in inputs if x is not None]
            message = f"{self.label}: its attributes don't suit its inputs, {given} ({error})"
            raise ModelError(message) from error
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
        outputs: Sequence[NodeArg],
    ) -> None:
        self.inputs, self.constants, self.nodes, self.outputs = inputs, constants, nodes, outputs
        # A value that is still held where a segment ends becomes one of its outputs, so each is
        # dropped after its last use.
        used = {x.name for x in outputs}
        self._last_uses: dict[Node, list[str]] = {}
        for node in reversed(nodes):
            names = dict.fromkeys((*filter(None, node.outputs), *node.reads()))
            self._last_uses[node] = [name for name in names if name not in used]
            used.update(names)
        self.captured = sorted(used.difference(inputs, constants, *(x.outputs for x in nodes)))

    def pruned(self, outputs: Sequence[NodeArg]) -> Graph:
        """The part of this graph that makes `outputs`."""
        needed, kept = {x.name for x in outputs}, []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.reads())
                kept.append(node)
        return Graph(self.inputs, self.constants, kept[::-1], outputs)

    def run(
        self,
        given: Mapping[str, Array],
        outer: Mapping[str, Array] = {},
        step: Callable[[Node, Mapping[str, Array]], Mapping[str, Array]] = Node.run,
    ) -> list[Array]:
        values = {**self.constants, **given}
        values.update({name: outer[name] for name in self.captured})
        for node in self.nodes:
            values.update(step(node, values))
            for name in self._last_uses[node]:
                del values[name]
        return [values[x.name] for x in self.outputs]


@dataclass(frozen=True)
class Subgraph:
    """A branch or a loop's body, with the values around it."""

    graph: Graph
    scope: Mapping[str, Array]

    def __call__(self, *inputs: Array) -> list[Array]:
        if len(inputs) != len(self.graph.inputs):
            raise ModelError(f"its graph takes {len(self.graph.inputs)} inputs, got {len(inputs)}")
        return self.graph.run(dict(zip(self.graph.inputs, inputs, strict=True)), self.scope)
