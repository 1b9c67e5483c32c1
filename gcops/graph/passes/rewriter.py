"""Edits a graph in place, and keeps track of who makes and who reads each value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from gcops.core.operator import Operator
from gcops.graph.folding import fold_by_reference
from gcops.graph.ir import Graph, Inference, Node, Storage, Value
from gcops.graph.passes.dead_nodes import remove_dead_nodes

# A name, which binds any value, or an operator type with patterns for its inputs.
Pattern: TypeAlias = "str | tuple[Any, ...]"
Match: TypeAlias = dict[str, Value]

COMMUTATIVE = ("add", "multiply")


class Rewriter:
    """Iterating gives the nodes in order. The current one may be replaced, and nodes added before
    it. Those that are then no longer needed are removed at the end.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._producers: dict[Value, Node] = {}
        self._versions: dict[Storage, int] = {}  # of the storages that have been written so far
        self._done: list[Node] = []
        self._changed = False
        self._inference = Inference()

    # Most passes find nothing in most graphs, and then need neither of these.

    @cached_property
    def _readers(self) -> defaultdict[Value, list[Node | None]]:
        return self._graph.readers()

    @cached_property
    def _pinned(self) -> set[Storage]:
        return self._graph.pinned()

    def __iter__(self) -> Iterator[Node]:
        for node in self._graph.nodes:
            yield node
            self._append(node)
        self._graph.nodes = self._done
        if self._changed:
            remove_dead_nodes(self._graph)

    def _append(self, node: Node) -> None:
        self._done.append(node)
        if node.op.writes:
            self._versions.update((value.storage, value.version) for value in node.outputs)
        else:
            for value in node.outputs:
                self._producers[value] = node

    def producer(self, value: Value) -> Node | None:
        """The node that makes `value`, if its inputs can still be read at the current node."""
        node = self._producers.get(value)
        if node is not None and self._versions and any(map(self._is_overwritten, node.inputs)):
            return None
        return node

    def _is_overwritten(self, value: Value) -> bool:
        return self._versions.get(value.storage, 0) > value.version

    def private_producer(self, value: Value, *readers: Node) -> Node | None:
        """The producer of `value`, if nothing but `readers` needs it."""
        for other in self._readers[value]:
            if other not in readers:
                return None
        return None if value.storage in self._pinned else self.producer(value)

    def apply(self, op: Operator, *inputs: Value) -> Value:
        return self.apply_all(op, inputs)[0]

    def apply_all(self, op: Operator, inputs: Sequence[Value]) -> list[Value]:
        """Constants if `op` folds, else the outputs of a new node in front of the current one."""
        if folded := fold_by_reference(op, inputs):
            return [Value.of(constant) for constant in folded]
        node = Node.of(op, inputs, self._inference)
        for value in inputs:
            self._readers[value].append(node)
        self._append(node)
        self._changed = True
        return node.outputs

    def replace(self, node: Node, op: Operator, inputs: Sequence[Value]) -> None:
        for value in inputs:
            self._readers[value].append(node)
        dropped = [(value, node) for value in node.inputs]
        node.op, node.inputs, self._changed = op, list(inputs), True
        while dropped:
            value, reader = dropped.pop()
            self._readers[value].remove(reader)
            source = self._producers.get(value)
            if source and not any(map(self._is_needed, source.outputs)):
                dropped += [(x, source) for x in source.inputs]
                for output in source.outputs:
                    del self._producers[output]

    def _is_needed(self, value: Value) -> bool:
        return bool(self._readers[value]) or value.storage in self._pinned

    def match(self, node: Node | None, pattern: tuple[Any, ...]) -> Match | None:
        """The values that `pattern`'s names stand for, if `node` is its last operator."""
        return next(self.matches(node, pattern), None)

    def matches(
        self, node: Node | None, pattern: tuple[Any, ...], found: Match | None = None
    ) -> Iterator[Match]:
        found = found or {}
        kind, *arguments = pattern
        if node and type(node.op) is kind and len(node.inputs) == len(arguments):
            yield from self._match_all(node.inputs, arguments, found)
            if node.op.name in COMMUTATIVE:
                yield from self._match_all(node.inputs[::-1], arguments, found)

    def _match_all(
        self, values: Sequence[Value], patterns: Sequence[Pattern], found: Match
    ) -> Iterator[Match]:
        if not values:
            yield found
            return
        value, pattern = values[0], patterns[0]
        if not isinstance(pattern, str):
            for option in self.matches(self.producer(value), pattern, found):
                yield from self._match_all(values[1:], patterns[1:], option)
        elif found.get(pattern, value) is value:
            yield from self._match_all(values[1:], patterns[1:], {**found, pattern: value})


def number(value: Value) -> float | None:
    """The one element of a real constant."""
    if value.constant is None or value.info.size != 1 or value.dtype.kind == "c":
        return None
    return float(value.constant.values.item())
