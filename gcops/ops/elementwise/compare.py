"""Comparisons, and choices between elements."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike, WeakScalar, is_number, operand
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, INT64, DType, kind_of
from gcops.core.errors import DTypeError
from gcops.core.promotion import as_number, holds, is_weak, map_number, promote_types, promotes
from gcops.ops.elementwise.arithmetic import Positive
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.integer_comparisons import (
    MIRRORED,
    MixedSignComparison,
    compare_with_number,
)
from gcops.ops.elementwise.promoted import Promoted, needs_no_promotion, promotion
from gcops.ops.elementwise.ufunc import Binary, Predicate, Ufunc, fn

__all__ = [
    "Clip",
    "Equal",
    "Greater",
    "GreaterEqual",
    "Isfinite",
    "Isinf",
    "Isnan",
    "Less",
    "LessEqual",
    "Maximum",
    "Minimum",
    "NotEqual",
    "Where",
    "clip",
    "equal",
    "greater",
    "greater_equal",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "maximum",
    "minimum",
    "not_equal",
    "where",
]


class Comparison(Predicate):
    arity = 2

    @classmethod
    def of(cls, *inputs: ArrayLike) -> Array:
        """Integers compare exactly with numbers and with each other, though no dtype holds both."""
        is_of_floats = needs_no_promotion(inputs[:1], "f")
        if is_of_floats or needs_no_promotion(inputs, cls.kinds) or not promotes():
            return super().of(*inputs)
        x1, x2 = (as_number(x) if is_weak(x) else operand(x) for x in inputs)
        if isinstance(x1, complex) or isinstance(x2, complex):
            return super().of(x1, x2)
        for x, other, name in ((x1, x2, cls.name), (x2, x1, MIRRORED[cls.name])):
            if _kind(x) in ("i", "u") and is_number(other) and _needs_range(operand(x), other):
                return compare_with_number(name, operand(x), other)
            if _kind(x) == "i" and _kind(other) == "u" and operand(other).dtype == np.uint64:
                return apply(MixedSignComparison(cls(), INT64), operand(x1), operand(x2))
        return super().of(x1, x2)


def _kind(x: Any) -> str:
    """That of an array, and nothing for a number."""
    return "" if is_weak(x) else kind_of(x.dtype)


def _needs_range(integers: Array, number: Any) -> bool:
    """A program's number may have any value in a later call."""
    return isinstance(number, WeakScalar) or not holds(integers.dtype, number)


class Equal(Comparison):
    ufunc = np.equal
    kinds = "biufc"


def equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 == x2`."""
    return Equal.of(x1, x2)


class NotEqual(Comparison):
    ufunc = np.not_equal
    kinds = "biufc"


def not_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 != x2`."""
    return NotEqual.of(x1, x2)


class Less(Comparison):
    ufunc = np.less


def less(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 < x2`."""
    return Less.of(x1, x2)


class LessEqual(Comparison):
    ufunc = np.less_equal


def less_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 <= x2`."""
    return LessEqual.of(x1, x2)


class Greater(Comparison):
    ufunc = np.greater

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.less(x2, x1)


def greater(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 > x2`."""
    return Greater.of(x1, x2)


class GreaterEqual(Comparison):
    ufunc = np.greater_equal

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.less_equal(x2, x1)


def greater_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 >= x2`."""
    return GreaterEqual.of(x1, x2)


class Isnan(Predicate):
    ufunc = np.isnan
    kinds = "biufc"


def isnan(x: ArrayLike, /) -> Array:
    """Whether each element is NaN."""
    return Isnan.of(x)


class Isinf(Predicate):
    ufunc = np.isinf
    kinds = "biufc"


def isinf(x: ArrayLike, /) -> Array:
    """Whether each element is an infinity."""
    return Isinf.of(x)


class Isfinite(Predicate):
    ufunc = np.isfinite
    kinds = "biufc"

    def expression(self, x: Expression) -> Expression:
        return fn.equal(fn.add(fn.isnan(x), fn.isinf(x)), 0)


def isfinite(x: ArrayLike, /) -> Array:
    """Whether each element is neither NaN nor an infinity."""
    return Isfinite.of(x)


class Maximum(Binary):
    ufunc = np.maximum
    kinds = "biuf"


def maximum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The greater of each pair. NaN wins."""
    return Maximum.of(x1, x2)


class Minimum(Binary):
    ufunc = np.minimum
    kinds = "biuf"


def minimum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The lesser of each pair. NaN wins."""
    return Minimum.of(x1, x2)


class Clip(Ufunc):
    ufunc = np.clip
    arity = 3
    bools_as = BOOL

    def expression(self, x: Expression, low: Expression, high: Expression) -> Expression:
        return fn.minimum(fn.maximum(x, low), high)


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """`x` held between `min` and `max`. None is no bound, and `max` wins where they cross."""
    x = x if is_weak(x) else operand(x)
    if _kind(x) in ("i", "u"):
        limits = np.iinfo(operand(x).dtype)
        min, max = _bounded(min, builtins.max, limits.min), _bounded(max, builtins.min, limits.max)
    if min is None:
        return Positive.of(x) if max is None else minimum(x, max)
    return maximum(x, min) if max is None else Clip.of(x, min, max)


def _bounded(bound: Any, nearer: Callable[[int, int], int], limit: int) -> Any:
    """A Python integer beyond a dtype's `limit` clips nothing, and so may be that limit."""
    return (
        map_number(nearer, bound, limit) if isinstance(bound, int) and is_number(bound) else bound
    )


class Where(Ufunc):
    ufunc = np.where
    arity = 3
    kinds = "biufcV"
    takes_storage_dtypes = True

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        if dtypes[0] != BOOL:
            raise DTypeError(f"{self.name}: needs a bool condition, got {dtypes[0]}")
        return super().operand_dtype(dtypes[1:])


_WHERE = Where()


def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1` where `condition` holds, and `x2` elsewhere."""
    mask, (op, dtype, values) = operand(condition), promotion(_WHERE, (x1, x2))
    if mask.dtype != BOOL and promotes():
        if promote_types("where", mask.dtype, dtype) == dtype:  # no nonzero value loads as zero
            return apply(Promoted(_WHERE, dtype), mask, *values)
        mask = astype(mask, BOOL)
    return apply(op, mask, *values)
