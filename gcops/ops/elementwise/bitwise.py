"""Operators on the bits of integers, and on truth values."""

from collections.abc import Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, is_number, operands
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, INT8, DType
from gcops.core.errors import DTypeError
from gcops.core.promotion import map_number, promote_types
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import Binary, Predicate, Ufunc, fn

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
    bools_as = INT8

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        # Unsigned operands need no sign extension, and a negative count still exceeds the width.
        unsigned = np.dtype(f"u{outputs[0].dtype.itemsize}")
        *sources, result = (x.seen_as(x.info.reinterpreted(unsigned)) for x in (*inputs, *outputs))
        super().lower(plan, sources, [result])


_SHIFT_LEFT = ShiftLeft()


def shift_left(a: ArrayLike, counts: ArrayLike) -> Array:
    """`a << counts`, for integers of one dtype. A count outside the width gives 0."""
    return apply(_SHIFT_LEFT, *operands("shift_left", *_shift_inputs("shift_left", a, counts)))


def bitwise_left_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 << x2`: `shift_left`, on integers of any dtypes."""
    return ShiftLeft.of(*_shift_inputs("shift_left", x1, x2))


class BitwiseRightShift(Binary):
    ufunc = np.right_shift
    kinds = "iu"
    bools_as = INT8


def bitwise_right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 >> x2`, which keeps the sign. A count outside the width gives 0, or -1 if `x1 < 0`."""
    return BitwiseRightShift.of(*_shift_inputs("bitwise_right_shift", x1, x2))


def _shift_inputs(name: str, x: ArrayLike, count: ArrayLike) -> tuple[ArrayLike, ArrayLike]:
    if type(x) is float or type(count) is float:
        raise DTypeError(f"{name}: needs integer inputs, got a Python float")
    if type(count) is int and not 0 <= count <= MAX_BITS:
        count = MAX_BITS  # also shifts every bit out, and fits every dtype
    return x, count


class Logical(Predicate):
    """Its function also takes numbers, of which any but zero is true."""

    arity = 2
    kinds = "b"

    @classmethod
    def of(cls, *inputs: ArrayLike) -> Array:
        return super().of(*(map_number(bool, x) if is_number(x) else x for x in inputs))

    def promoted_dtype(self, dtypes: Sequence[DType]) -> DType:
        return promote_types(self.name, *dtypes)

    def expression_on(self, inputs: Sequence[Expression], dtypes: Sequence[DType]) -> Expression:
        return self.expression(*(x if dtypes[0] == BOOL else fn.not_equal(x, 0) for x in inputs))


class LogicalAnd(Logical):
    ufunc = np.logical_and

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.minimum(x1, x2)


def logical_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether both are true."""
    return LogicalAnd.of(x1, x2)


class LogicalOr(Logical):
    ufunc = np.logical_or

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.maximum(x1, x2)


def logical_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether either is true."""
    return LogicalOr.of(x1, x2)


class LogicalXor(Logical):
    ufunc = np.logical_xor

    def expression(self, x1: Expression, x2: Expression) -> Expression:
        return fn.not_equal(x1, x2)


def logical_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether just one is true."""
    return LogicalXor.of(x1, x2)


class LogicalNot(Logical):
    ufunc = np.logical_not
    arity = 1

    def expression(self, x: Expression) -> Expression:
        return fn.equal(x, 0)


def logical_not(x: ArrayLike, /) -> Array:
    """Whether each element is false."""
    return LogicalNot.of(x)
