"""Operators, grouped by what they do to values."""

from gcops.core.operator import Operator
from gcops.graph.ir import Node
from gcops.lowering.copy import Copy
from gcops.ops.elementwise.cast import Bitcast
from gcops.ops.linalg.epilogue import EpilogueOperator
from gcops.ops.movement.concat import Concat
from gcops.ops.movement.depth_concat import DepthConcatenate
from gcops.ops.movement.reshape import Reshape
from gcops.ops.movement.views import Viewing
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.pool import AveragePool, MaxPool, MaxPoolIndices
from gcops.ops.reduction.reduce import Max, Mean, Min, Sum

GEMMS = EpilogueOperator, Attention
SUMS = Sum, Mean
MOVES = Viewing, Reshape, Copy
CONCATS = Concat, DepthConcatenate
_SELECTIONS = *MOVES, *CONCATS, AveragePool, MaxPool, Max, Mean, Min


def selects(op: Operator) -> bool:
    """Whether its result has its inputs' dtype, and lies within their range or is zero."""
    converts = isinstance(op, Mean) and op.dtype is not None
    is_exception = converts or bool(op.writes) or isinstance(op, Bitcast | MaxPoolIndices)
    return isinstance(op, _SELECTIONS) and not is_exception


def concat_axis(node: Node) -> int | None:
    """The axis along which a node joins its inputs, if that is all that it does."""
    shape = node.outputs[0].shape
    if isinstance(node.op, Concat):
        return node.op.axis % len(shape)
    if isinstance(node.op, DepthConcatenate) and all(
        x.shape[-2:] == shape[-2:] for x in node.inputs
    ):
        return len(shape) - 3
    return None
