"""Edits a graph in place, and keeps track of who makes and who reads each value."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from gcops.core.operator import Operator
from gcops.graph.folding import fold_by_reference
from gcops.graph.ir import Graph, Node, Value

# A name, which binds any value, or an operator type with patterns for its inputs.
Pattern: TypeAlias = "str | tuple[Any, ...]"
Found: TypeAlias = dict[str, Value]

COMMUTATIVE = ("add", "multiply")


class Rewriter:
    """Iterating gives the nodes in order. The current one may be replaced; what it no longer needs
    stops counting as a reader, and is left to dead-node removal.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._readers = graph.readers()
        self._producers: dict[
            Value, Node
        ] = {}  # since the last write in place, which none may pass
        self._done: list[Node] = []

    def __iter__(self) -> Iterator[Node]:
        for node in self._graph.nodes:
            yield node
            self._append(node)
            if node.op.writes:
                self._producers.clear()
        self._graph.nodes = self._done

    def _append(self, node: Node) -> None:
        self._done.append(node)
        self._producers.update(dict.fromkeys(node.outputs, node))

    def producer(self, value: Value) -> Node | None:
        return self._producers.get(value)

    def private_producer(self, value: Value, reader: Node) -> Node | None:
        """The producer of `value`, if nothing but `reader` needs it."""
        alone = all(other is reader for other in self._readers[value])
        return self.producer(value) if alone else None

    def apply(self, op: Operator, *inputs: Value) -> Value:
        """A constant if `op` folds, else the output of a new node in front of the current one."""
        if folded := fold_by_reference(op, inputs):
            return Value(folded[0].info, folded[0])
        node = Node(op, [], [Value(op.validate(*(x.info for x in inputs))[0])])
        self.replace(node, op, inputs)
        self._append(node)
        return node.outputs[0]

    def replace(self, node: Node, op: Operator, inputs: Sequence[Value]) -> None:
        for value in inputs:
            self._readers[value].append(node)
        dropped = [(value, node) for value in node.inputs]
        node.op, node.inputs = op, list(inputs)
        while dropped:
            value, reader = dropped.pop()
            self._readers[value].remove(reader)
            source = self._producers.get(value)
            if source and not any(self._readers[output] for output in source.outputs):
                dropped += [(x, source) for x in source.inputs]

    def match(self, node: Node, pattern: tuple[Any, ...]) -> Found | None:
        """The values that `pattern`'s names stand for, if `node` is its last operator."""
        return next(self._match_node(node, pattern, {}), None)

    def _match_node(
        self, node: Node | None, pattern: tuple[Any, ...], found: Found
    ) -> Iterator[Found]:
        kind, *arguments = pattern
        if node and type(node.op) is kind and len(node.inputs) == len(arguments):
            yield from self._match_all(node.inputs, arguments, found)
            if node.op.name in COMMUTATIVE:
                yield from self._match_all(node.inputs[::-1], arguments, found)

    def _match_all(
        self, values: Sequence[Value], patterns: Sequence[Pattern], found: Found
    ) -> Iterator[Found]:
        if not values:
            yield found
            return
        value, pattern = values[0], patterns[0]
        if isinstance(pattern, str):
            options = iter([{**found, pattern: value}] * (found.get(pattern, value) is value))
        else:
            options = self._match_node(self.producer(value), pattern, found)
        for option in options:
            yield from self._match_all(values[1:], patterns[1:], option)


def number(value: Value) -> float | None:
    """The one element of a constant."""
    if value.constant is None or value.info.size != 1:
        return None
    return float(value.constant.values.item())
