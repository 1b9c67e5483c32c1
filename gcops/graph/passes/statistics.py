"""Keeps the statistics of a float16 ONNX model in float32, however its norms are spelled.

The square of 256 overflows float16, and a variance cancels if its means are rounded. So float32
starts at a square, sum or mean that leads to a sum or a root. It ends where what follows the
root meets a float16 activation again, or at an operator such as a matmul.
bfloat16 is treated alike.
"""

import dataclasses
from enum import Enum, auto

from gcops.core.dtypes import FLOAT32, HALVES
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.dead_nodes import remove_dead_nodes
from gcops.graph.passes.expressions import Fused, cast_to
from gcops.graph.passes.operator_kinds import SUMS, selects
from gcops.ops.elementwise.expression import Literal


class _Place(Enum):
    BEFORE_ROOT = auto()
    AFTER_ROOT = auto()


def keep_statistics_in_float32(graph: Graph) -> None:
    written, needed = graph.written(), _leading_to_sums_or_roots(graph)
    places: dict[Value, _Place] = {}
    singles: dict[Value, Value] = {}  # the float32 form of each value in `places`
    nodes: list[Node] = []

    def in_float32(value: Value) -> Value:
        if value in singles or value.dtype not in HALVES:
            return singles.get(value, value)
        nodes.append(Node.of(cast_to(FLOAT32), [value]))
        return nodes[-1].outputs[0]

    for node in graph.nodes:
        op = node.op
        if not _is_arithmetic(node) or node.outputs[0].storage in written:
            nodes.append(node)
            continue
        (output,) = node.outputs
        place = _place(node, places, output in needed) if output.dtype in HALVES else None
        if isinstance(op, Fused):  # it converts its inputs as it loads them
            inputs = [singles.get(x, x) for x in node.inputs]
            if place is None:
                nodes.append(Node(op, inputs, [output]))
                continue
            single = Node.of(dataclasses.replace(op, dtype=FLOAT32, rounds=False), inputs)
        elif place is not None or any(x in singles for x in node.inputs):
            single = Node.of(op, [in_float32(x) for x in node.inputs])
        else:
            nodes.append(node)
            continue
        # The 16-bit value is still made, for any other reader. Most often it is dead.
        rounded = Node(cast_to(output.dtype, rounds=True), list(single.outputs), [output])
        nodes += [single, rounded if node.allocates else node]
        if place is not None:
            places[output], singles[output] = place, single.outputs[0]
    graph.nodes = nodes
    if singles:
        remove_dead_nodes(graph)


def _place(node: Node, places: dict[Value, _Place], is_needed: bool) -> _Place | None:
    """Where the node's result lies in a chain that is kept in float32, if it lies in one."""
    sources = {places.get(x) for x in node.inputs if x.constant is None}
    if _Place.AFTER_ROOT in sources:
        return None if None in sources else _Place.AFTER_ROOT
    if _Place.BEFORE_ROOT in sources and _is_root(node):
        return _Place.AFTER_ROOT
    continues = _Place.BEFORE_ROOT in sources
    starts = isinstance(node.op, SUMS) or _exponent(node) > 1
    return _Place.BEFORE_ROOT if is_needed and (starts or continues) else None


def _leading_to_sums_or_roots(graph: Graph) -> set[Value]:
    found: set[Value] = set()
    for node in filter(_is_arithmetic, reversed(graph.nodes)):
        if node.outputs[0] in found or isinstance(node.op, SUMS) or _is_root(node):
            found.update(node.inputs)
    return found


def _is_arithmetic(node: Node) -> bool:
    """Whether a chain can pass through the node. It ends at a GEMM, a norm or a lookup."""
    if isinstance(node.op, Fused):
        return node.op.works_in == FLOAT32
    return selects(node.op) or isinstance(node.op, SUMS)


def _is_root(node: Node) -> bool:
    return abs(_exponent(node)) < 1


def _exponent(node: Node) -> float:
    """The power to which the node raises its input, or 1 if it does something else."""
    if not isinstance(node.op, Fused) or len(node.op.body.instructions) != 1:
        return 1
    match node.op.body.instructions[0][:2]:
        case ("sqrt", _):
            return 0.5
        case ("multiply", (a, b)) if a == b:
            return 2
        case ("pow", (_, Literal(text))):
            return float(text)
    return 1
