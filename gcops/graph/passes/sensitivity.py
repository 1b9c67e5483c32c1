"""Backward analysis for half precision: the values whose readers magnify a rounding error."""

from typing import NamedTuple

from gcops.core.dtypes import is_float
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.expressions import Fused
from gcops.graph.passes.operator_kinds import CONCATS, MOVES
from gcops.graph.passes.ranges import is_bounded
from gcops.ops.elementwise.expression import Input
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.norm_kernel import Normalization
from gcops.ops.nn.softmax import LogSoftmax, Softmax

_PERIODIC = "sin", "cos", "tan"
_STEEP = "exp", "log", "log2", "log10", "reciprocal"


class Sensitive(NamedTuple):
    # All that a sine or cosine derives from, back to a bounded value. An angle may be in the
    # thousands, and only its fraction of a turn counts, so not even a GEMM's operands may round.
    angles: set[Value]
    # Those, and logits, exponents, divisors and what a logarithm reads, back to the last GEMM or
    # reduction. They need absolute precision, or values that float16 takes for zero.
    stored_in_float32: set[Value]


def find_sensitive(graph: Graph) -> Sensitive:
    angles: set[Value] = set()
    stored: set[Value] = set()
    for node in reversed(graph.nodes):
        op = node.op
        passes_errors_on = not _bounds_its_result(node)
        if op.name in _PERIODIC or (passes_errors_on and not angles.isdisjoint(node.outputs)):
            angles.update(x for x in node.inputs if is_float(x.dtype))
        keeps_elements = passes_errors_on and isinstance(op, (Fused, *MOVES, *CONCATS))
        if keeps_elements and node.outputs[0] in stored:
            stored.update(node.inputs)
        else:
            stored.update(_magnified_inputs(node))
    return Sensitive(angles, angles | stored)


def _bounds_its_result(node: Node) -> bool:
    if isinstance(node.op, Fused):
        return is_bounded(node.op.body)
    return isinstance(node.op, Normalization | Attention) and not isinstance(node.op, LogSoftmax)


def _magnified_inputs(node: Node) -> list[Value]:
    op = node.op
    if isinstance(op, Softmax | LogSoftmax) or op.name in _STEEP:
        return node.inputs
    if isinstance(op, Fused) and op.name == "divide":
        _, divisor = op.body.instructions[0].operands
        return [node.inputs[divisor.index]] if isinstance(divisor, Input) else []
    return []
