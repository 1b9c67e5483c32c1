"""Exact comparisons of integers with what no dtype of theirs holds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, DType, NumpyArray
from gcops.core.promotion import map_number, typed_operands
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.expression import Expression, literal
from gcops.ops.elementwise.promoted import Promoted
from gcops.ops.elementwise.ufunc import fn

# `a < b` is `b > a`.
MIRRORED = {
    "equal": "equal",
    "not_equal": "not_equal",
    "less": "greater",
    "less_equal": "greater_equal",
    "greater": "less",
    "greater_equal": "less_equal",
}


class MixedSignComparison(Promoted):
    """Compares signed integers with uint64. One from 2**63 on loads as negative, and is greater."""

    def expression_on(self, inputs: Sequence[Expression], dtypes: Sequence[DType]) -> Expression:
        is_unsigned = [dtype.kind == "u" for dtype in dtypes]
        if_huge = self.base.expression(*map(literal, is_unsigned))
        is_huge = fn.less(inputs[is_unsigned.index(True)], 0)
        return fn.where(is_huge, if_huge, self.base.expression(*inputs))

    def reference(self, *inputs: NumpyArray, **_: Any) -> Any:
        return self.base.reference(*inputs)


class InRange(Elementwise):
    """Whether `first <= x <= last`, or with `negated`, whether not."""

    negated: bool
    arity = 3
    kinds = "iu"

    def expression(self, x: Expression, first: Expression, last: Expression) -> Expression:
        inside = fn.minimum(fn.less_equal(first, x), fn.less_equal(x, last))
        return fn.equal(inside, 0) if self.negated else inside

    def result_dtype(self, dtype: DType) -> DType:
        return BOOL

    def reference(self, x: NumpyArray, first: NumpyArray, last: NumpyArray) -> Any:
        return ((first <= x) & (x <= last)) != self.negated


def compare_with_number(comparison: str, x: Array, number: Any) -> Array:
    """Integers against any number, such as 2.5 or 10**30: the host finds the range that passes."""
    ends = [map_number(_range_end, number, comparison, x.dtype, end) for end in (0, 1)]
    return apply(InRange(comparison == "not_equal"), x, *typed_operands(comparison, ends, x.dtype))


def _range_end(number: float, comparison: str, dtype: DType, end: int) -> int:
    empty = 1, 0
    if number != number:
        return empty[end]
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    near = min(max(number, low - 1), high + 1)
    below, above = math.floor(near), math.ceil(near)
    first, last = {
        "less": (low, above - 1),
        "less_equal": (low, below),
        "greater": (below + 1, high),
        "greater_equal": (above, high),
    }.get(comparison, (above, below))
    first, last = max(first, low), min(last, high)
    return ((first, last) if first <= last else empty)[end]
