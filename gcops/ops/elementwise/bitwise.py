"""Operators on the bits of integers, and on truth values."""

from collections.abc import Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.errors import DTypeError
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import Binary, Ufunc, fn

__all__ = [
    "BitwiseAnd",
    "BitwiseInvert",
    "BitwiseOr",
    "BitwiseRightShift",
    "BitwiseXor",
    "LogicalAnd",
    "LogicalNot",
    "LogicalOr",
    "LogicalXor",
    "ShiftLeft",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "shift_left",
]


MAX_BITS = 64


class BitwiseAnd(Binary):
    ufunc = np.bitwise_and
    kinds = "biu"


def bitwise_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 & x2`."""
    return BitwiseAnd.of(x1, x2)


class BitwiseOr(Binary):
    ufunc = np.bitwise_or
    kinds = "biu"


def bitwise_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 | x2`."""
    return BitwiseOr.of(x1, x2)


class BitwiseXor(Binary):
    ufunc = np.bitwise_xor
    kinds = "biu"


def bitwise_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ^ x2`."""
    return BitwiseXor.of(x1, x2)


class BitwiseInvert(Ufunc):
    ufunc = np.invert
    kinds = "biu"


def bitwise_invert(x: ArrayLike, /) -> Array:
    """`~x`."""
    return BitwiseInvert.of(x)


class ShiftLeft(Binary):
    ufunc = np.left_shift
    kinds = "iu"

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        # Unsigned operands need no sign extension, and a negative count still exceeds the width.
        unsigned = np.dtype(f"u{outputs[0].dtype.itemsize}")
        *operands, result = (x.seen_as(x.info.reinterpreted(unsigned)) for x in (*inputs, *outputs))
        super().lower(plan, operands, [result])


def shift_left(a: ArrayLike, counts: ArrayLike) -> Array:
    """`a << counts`, for integers of one dtype. A count outside the width gives 0."""
    return _shift(ShiftLeft, a, counts)


def bitwise_left_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The array API's name for `shift_left`."""
    return shift_left(x1, x2)


class BitwiseRightShift(Binary):
    ufunc = np.right_shift
    kinds = "iu"


def bitwise_right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 >> x2`, which keeps the sign. A count outside the width gives 0, or -1 if `x1 < 0`."""
    return _shift(BitwiseRightShift, x1, x2)


def _shift(op: type[Binary], x: ArrayLike, count: ArrayLike) -> Array:
    if type(x) is float or type(count) is float:
        raise DTypeError(f"{op.name}: needs integer inputs, got a Python float")
    if type(count) is int and not 0 <= count <= MAX_BITS:
        count = MAX_BITS  # also shifts every bit out, and fits every dtype
    return op.of(x, count)


class Logical(Binary):
    kinds = "b"


class LogicalAnd(Logical):
    ufunc = np.logical_and

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.bitwise_and(x1, x2)


def logical_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether both are true."""
    return LogicalAnd.of(x1, x2)


class LogicalOr(Logical):
    ufunc = np.logical_or

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.bitwise_or(x1, x2)


def logical_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether either is true."""
    return LogicalOr.of(x1, x2)


class LogicalXor(Logical):
    ufunc = np.logical_xor

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.bitwise_xor(x1, x2)


def logical_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether just one is true."""
    return LogicalXor.of(x1, x2)


class LogicalNot(Ufunc):
    ufunc = np.logical_not
    kinds = "b"

    def expression(self, x: Expression) -> Expression:
        return fn.bitwise_invert(x)


def logical_not(x: ArrayLike, /) -> Array:
    """Whether each element is false."""
    return LogicalNot.of(x)
