"""Comparisons, and choices between elements."""

from collections.abc import Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, operand, operands
from gcops.core.dtypes import BOOL, DType
from gcops.core.errors import DTypeError
from gcops.ops.elementwise.arithmetic import Positive
from gcops.ops.elementwise.expression import Expression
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


class Equal(Comparison):
    ufunc = np.equal


def equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 == x2`."""
    return Equal.of(x1, x2)


class NotEqual(Comparison):
    ufunc = np.not_equal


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


def isnan(x: ArrayLike, /) -> Array:
    """Whether each element is NaN."""
    return Isnan.of(x)


class Isinf(Predicate):
    ufunc = np.isinf


def isinf(x: ArrayLike, /) -> Array:
    """Whether each element is an infinity."""
    return Isinf.of(x)


class Isfinite(Predicate):
    ufunc = np.isfinite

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

    def expression(self, x: Expression, low: Expression, high: Expression) -> Expression:
        return fn.minimum(fn.maximum(x, low), high)


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """`x` held between `min` and `max`. None is no bound, and `max` wins where they cross."""
    if min is None:
        return Positive.of(x) if max is None else minimum(x, max)
    return maximum(x, min) if max is None else Clip.of(x, min, max)


class Where(Ufunc):
    ufunc = np.where
    arity = 3
    kinds = "biufV"
    takes_storage_dtypes = True

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        if dtypes[0] != BOOL:
            raise DTypeError(f"{self.name}: needs a bool condition, got {dtypes[0]}")
        return super().operand_dtype(dtypes[1:])


def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1` where `condition` holds, and `x2` elsewhere."""
    return Where.of(operand(condition), *operands("where", x1, x2))
