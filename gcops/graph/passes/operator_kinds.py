"""Operators, grouped by what they do to the size of a value. The passes that choose dtypes ask."""

from gcops.core.operator import Operator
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
    is_exception = bool(op.writes) or isinstance(op, Bitcast | MaxPoolIndices)
    return isinstance(op, _SELECTIONS) and not is_exception
