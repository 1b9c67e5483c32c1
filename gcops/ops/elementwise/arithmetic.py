"""Arithmetic. Integers wrap around, and give 0 where they are divided by zero."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.dtypes import BOOL, FLOAT32, INT8, DType, NumpyArray, kind_of, real_dtype
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import Analytic, Binary, FloatUfunc, Ufunc, fn, in_float64

__all__ = [
    "Abs",
    "AbsoluteDifference",
    "Add",
    "Divide",
    "FloorDivide",
    "Fmod",
    "Hypot",
    "Multiply",
    "Negative",
    "Positive",
    "Pow",
    "Reciprocal",
    "Remainder",
    "Sqrt",
    "Square",
    "Subtract",
    "abs",
    "absolute_difference",
    "add",
    "divide",
    "floor_divide",
    "fmod",
    "hypot",
    "multiply",
    "negative",
    "positive",
    "pow",
    "reciprocal",
    "remainder",
    "sqrt",
    "square",
    "subtract",
]


class Add(Binary):
    ufunc = np.add
    bools_as = BOOL
    kinds = "iufc"

    def expression_on(self, inputs: Sequence[Expression], dtypes: Sequence[DType]) -> Expression:
        return fn.maximum(*inputs) if dtypes[0] == BOOL else fn.add(*inputs)


def add(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 + x2`."""
    return Add.of(x1, x2)


class Subtract(Binary):
    ufunc = np.subtract
    kinds = "iufc"


def subtract(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 - x2`."""
    return Subtract.of(x1, x2)


class Multiply(Binary):
    ufunc = np.multiply
    bools_as = BOOL
    kinds = "iufc"


def multiply(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 * x2`."""
    return Multiply.of(x1, x2)


class Divide(Binary):
    ufunc = np.divide
    kinds = "fc"


def divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 / x2`. Integers give float32."""
    return Divide.of(x1, x2)


class FloorDivide(Binary):
    ufunc = np.floor_divide
    bools_as = INT8


def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 // x2`, rounded down. An integer divided by zero gives 0."""
    return FloorDivide.of(x1, x2)


class TruncateDivide(Binary):
    """Integer division as in C: rounded toward zero."""

    kinds = "iu"

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.divide(x1, x2)

    def reference(self, x1: NumpyArray, x2: NumpyArray) -> Any:
        return (x1 - np.fmod(x1, x2)) // x2


class Remainder(Binary):
    ufunc = np.remainder
    bools_as = INT8


def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 % x2`, which has the sign of `x2`."""
    return Remainder.of(x1, x2)


class Fmod(Binary):
    ufunc = np.fmod
    bools_as = INT8


def fmod(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The remainder that has the sign of `x1`, as in C."""
    return Fmod.of(x1, x2)


class Pow(Binary):
    bools_as = INT8
    kinds = "iufc"

    def reference(self, x1: NumpyArray, x2: NumpyArray) -> Any:
        if kind_of(x1.dtype) in "fc":
            return np.power(in_float64(x1), in_float64(x2))
        negative = x2 < 0
        return np.where(
            negative & (np.abs(x1) != 1), 0, np.power(x1, np.where(negative, x2 % 2, x2))
        )


def pow(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ** x2`. A negative power of an integer is rounded toward zero."""
    if type(x2) in (int, float) and x2 == 2 and getattr(x1, "dtype", None) is not BOOL:
        return Square.of(x1)
    return Pow.of(x1, x2)


class Square(Ufunc):
    ufunc = np.square
    bools_as = INT8
    kinds = "iufc"

    def expression(self, x: Expression) -> Expression:
        return fn.multiply(x, x)


def square(x: ArrayLike, /) -> Array:
    """`x * x`."""
    return Square.of(x)


class Sqrt(Analytic):
    ufunc = np.sqrt


def sqrt(x: ArrayLike, /) -> Array:
    """The square root."""
    return Sqrt.of(x)


class Hypot(Binary, FloatUfunc):
    ufunc = np.hypot


def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`sqrt(x1**2 + x2**2)`, with no overflow on the way."""
    return Hypot.of(x1, x2)


class Reciprocal(Analytic):
    ufunc = np.reciprocal
    least_float = FLOAT32

    def expression(self, x: Expression) -> Expression:
        return fn.divide(1, x)


def reciprocal(x: ArrayLike, /) -> Array:
    """`1 / x`. Integers give float32."""
    return Reciprocal.of(x)


class Negative(Ufunc):
    ufunc = np.negative
    kinds = "iufc"


def negative(x: ArrayLike, /) -> Array:
    """`-x`."""
    return Negative.of(x)


class Positive(Ufunc):
    ufunc = np.positive
    kinds = "iufc"

    def expression(self, x: Expression) -> Expression:
        return x


def positive(x: ArrayLike, /) -> Array:
    """`+x`: a copy."""
    return Positive.of(x)


class Abs(Ufunc):
    ufunc = np.abs
    bools_as = BOOL
    kinds = "iufc"

    def result_dtype(self, dtype: DType) -> DType:
        return real_dtype(dtype)


def abs(x: ArrayLike, /) -> Array:
    """The absolute value. That of a complex number is real."""
    return Abs.of(x)


class AbsoluteDifference(Binary):
    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.subtract(fn.maximum(x1, x2), fn.minimum(x1, x2))

    def reference(self, x1: NumpyArray, x2: NumpyArray) -> Any:
        return np.where(x1 > x2, x1 - x2, x2 - x1)


def absolute_difference(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`abs(x1 - x2)`, which is right for unsigned integers too."""
    return AbsoluteDifference.of(x1, x2)
