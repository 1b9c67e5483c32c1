"""Rounding, signs and neighbours."""

from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.dtypes import BOOL, FLOAT16, NumpyArray, kind_of
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import Binary, Predicate, Ufunc, fn

__all__ = [
    "Ceil",
    "Copysign",
    "Floor",
    "Nextafter",
    "Round",
    "Sign",
    "Signbit",
    "Trunc",
    "ceil",
    "copysign",
    "floor",
    "nextafter",
    "round",
    "sign",
    "signbit",
    "trunc",
]


class Rounding(Ufunc):
    bools_as = BOOL

    def reference(self, x: NumpyArray) -> Any:
        return super().reference(x) if kind_of(x.dtype) in "fc" else x


class Floor(Rounding):
    ufunc = np.floor


def floor(x: ArrayLike, /) -> Array:
    """Rounds down."""
    return Floor.of(x)


class Ceil(Rounding):
    ufunc = np.ceil


def ceil(x: ArrayLike, /) -> Array:
    """Rounds up."""
    return Ceil.of(x)


class Trunc(Rounding):
    ufunc = np.trunc


def trunc(x: ArrayLike, /) -> Array:
    """Rounds toward zero."""
    return Trunc.of(x)


class Round(Rounding):
    ufunc = np.rint
    kinds = "iufc"


def round(x: ArrayLike, /) -> Array:
    """Rounds to the nearest whole number, and halves to the even one."""
    return Round.of(x)


class Sign(Ufunc):
    ufunc = np.sign
    kinds = "iufc"

    def reference(self, x: NumpyArray) -> Any:
        if kind_of(x.dtype) != "c":
            return np.sign(x)
        # NumPy lets an infinite part outweigh a NaN, and the array API does not.
        return np.where(np.isnan(x), complex(np.nan, np.nan), np.sign(x.astype(complex)))


def sign(x: ArrayLike, /) -> Array:
    """-1, 0 or 1, or for a complex number, `x / abs(x)`. NaN stays NaN."""
    return Sign.of(x)


class Signbit(Predicate):
    ufunc = np.signbit
    kinds = "f"
    least_float = FLOAT16

    def expression(self, x: Expression) -> Expression:
        return fn.less(fn.copysign(1, x), 0)


def signbit(x: ArrayLike, /) -> Array:
    """Whether a float's sign bit is set, as it is in -0.0."""
    return Signbit.of(x)


class Copysign(Binary):
    ufunc = np.copysign
    kinds = "f"
    least_float = FLOAT16


def copysign(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The magnitude of `x1` with the sign of `x2`."""
    return Copysign.of(x1, x2)


class Nextafter(Binary):
    ufunc = np.nextafter
    kinds = "f"
    least_float = FLOAT16


def nextafter(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The float next to `x1` in the direction of `x2`."""
    return Nextafter.of(x1, x2)
