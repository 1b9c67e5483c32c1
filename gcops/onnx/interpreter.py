"""A loaded ONNX graph: a function that walks its nodes and calls their converters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from gcops.core.array import Array
from gcops.core.errors import FaultError, GcopsError, ModelError, OutOfMemoryError, UnsupportedError
from gcops.core.promotion import strict_dtypes
from gcops.onnx.metadata import NodeArg

# Tells apart the runs of one node: for each loop, branch or function call around it, that node's
# outputs, and for a loop also its iteration as a 0-d array. It is empty in the main graph.
CallPath: TypeAlias = tuple[str | int | Array, ...]


@dataclass(eq=False, slots=True)
class Node:
    """An empty name stands for an input or output that is left out."""

    label: str
    function: Callable[..., Any]
    inputs: Sequence[str]
    outputs: Sequence[str]
    graphs: Mapping[str, Graph] = field(default_factory=dict)
    takes_call_path: bool = False

    def reads(self) -> list[str]:
        captured = (name for graph in self.graphs.values() for name in graph.captured)
        return [name for name in (*self.inputs, *captured) if name]

    def run(self, scope: Mapping[str, Array], call_path: CallPath = ()) -> dict[str, Array]:
        inputs = [scope[name] if name else None for name in self.inputs]
        keywords: dict[str, Any] = {
            name: Subgraph(graph, scope, (*call_path, *self.outputs))
            for name, graph in self.graphs.items()
        }
        if self.takes_call_path:
            keywords["call_path"] = call_path
        try:
            with strict_dtypes():
                results = self.function(*inputs, **keywords)
        except FaultError:
            raise  # this node only waited, and an earlier one may have caused it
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
        named = {name: result for name, result in zip(self.outputs, results, strict=False) if name}
        for name in (name for name, result in named.items() if result is None):
            raise UnsupportedError(f"{self.label}: gcops lacks its output {name!r}")
        return named


class Graph:
    def __init__(
        self,
        inputs: Sequence[str],
        constants: Mapping[str, Array],
        nodes: Sequence[Node],
        outputs: Sequence[NodeArg],
    ) -> None:
        self.inputs, self.constants, self.nodes, self.outputs = inputs, constants, nodes, outputs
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

    def without_repeats(self) -> Graph:
        """This graph, less the nodes that do just what an earlier one did.

        Exporters give each layer its own constants and arithmetic on shapes: half of the nodes.
        """
        subgraphs = (graph for node in self.nodes for graph in node.graphs.values())
        needed_by_name = {x.name for x in self.outputs}.union(*(x.captured for x in subgraphs))
        firsts: dict[object, Node] = {}
        renamed: dict[str, str] = {}
        kept = []
        for node in self.nodes:
            if not renamed.keys().isdisjoint(node.inputs):
                node = replace(node, inputs=[renamed.get(name, name) for name in node.inputs])
            key = node.function, tuple(node.inputs), *map(bool, node.outputs)
            first = firsts.setdefault(key, node)
            is_pure = not (node.graphs or node.takes_call_path)
            if first is not node and is_pure and needed_by_name.isdisjoint(node.outputs):
                renamed.update(zip(node.outputs, first.outputs, strict=True))
            else:
                kept.append(node)
        return Graph(self.inputs, self.constants, kept, self.outputs) if renamed else self

    def fed_with(self, names: Iterable[str]) -> Graph:
        """This graph with more inputs, in place of the nodes that made those values."""
        fed = dict.fromkeys(names)
        nodes = [node for node in self.nodes if fed.keys().isdisjoint(node.outputs)]
        return Graph([*self.inputs, *fed], self.constants, nodes, self.outputs).pruned(self.outputs)

    def prefix(self, count: int) -> Graph:
        """The first `count` nodes. Its outputs are their values that the rest still needs."""
        needed = {x.name for x in self.outputs}.union(*(x.reads() for x in self.nodes[count:]))
        live = [name for node in self.nodes[:count] for name in node.outputs if name in needed]
        outputs = [NodeArg(name, None, None) for name in live]
        return Graph(self.inputs, self.constants, self.nodes[:count], outputs)

    def walk(self, values: dict[str, Array]) -> Iterator[Node]:
        """Yields each node, for the caller to add its outputs to `values`.

        A value is dropped from there after its last use, which frees its memory.
        """
        for node in self.nodes:
            yield node
            for name in self._last_uses[node]:
                del values[name]

    def run(self, given: Mapping[str, Array], call_path: CallPath = ()) -> list[Array]:
        """`given` holds the inputs, and the values that the graph captures."""
        values = {**self.constants, **given}
        for node in self.walk(values):
            values.update(node.run(values, call_path))
        return [values[x.name] for x in self.outputs]


@dataclass
class Subgraph:
    """A branch, or the body of a loop or a local function, during one run of its node."""

    graph: Graph
    scope: Mapping[str, Array]
    call_path: CallPath

    def at(self, iteration: int | Array) -> Subgraph:
        """This graph in one of the several runs that its node makes."""
        return Subgraph(self.graph, self.scope, (*self.call_path, iteration))

    def __call__(self, *inputs: Array) -> list[Array]:
        if len(inputs) != len(self.graph.inputs):
            raise ModelError(f"its graph takes {len(self.graph.inputs)} inputs, got {len(inputs)}")
        given = {name: self.scope[name] for name in self.graph.captured}
        given.update(zip(self.graph.inputs, inputs, strict=True))
        return self.graph.run(given, self.call_path)
