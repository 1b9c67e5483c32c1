"""Expressions that convert the dtypes which are only stored. A shader sees those as bytes."""

from typing import Literal, TypeAlias

from ml_dtypes import finfo, iinfo

from gcops.core.dtypes import FLOAT8_E8M0, FLOAT8S, NIBBLES, DType, is_float
from gcops.core.nibbles import NIBBLE_MASK
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import fn

RoundMode: TypeAlias = Literal["up", "nearest", "down"]

# The least fraction that rounds up to the next power of two. An exact power never does.
ROUNDING_THRESHOLDS: dict[RoundMode, float] = {"up": 0, "nearest": 0.5, "down": 1}


def decoded(byte: Expression, dtype: DType, works_in: DType) -> Expression:
    """The number that an element of `dtype` stands for. Other dtypes convert as they load."""
    if dtype == FLOAT8_E8M0:
        return fn.from_e8m0(byte)
    if dtype in FLOAT8S:
        return fn.from_float8(byte, *_float8_format(dtype))
    if dtype not in NIBBLES:
        return byte
    lowest = iinfo(dtype).min
    if is_float(works_in):
        return fn.from_nibble(byte, lowest)
    return fn.subtract(fn.bitwise_and(fn.add(byte, -lowest), NIBBLE_MASK), -lowest)


def encoded(x: Expression, dtype: DType, works_in: DType) -> Expression:
    """The inverse of `decoded`. It rounds and overflows as ml_dtypes does."""
    if dtype == FLOAT8_E8M0:
        return to_e8m0(x, "nearest", saturate=False)
    if dtype in FLOAT8S:
        return fn.to_float8(x, *_float8_format(dtype))
    if dtype not in NIBBLES:
        return x
    if is_float(works_in):
        return fn.to_nibble(x, iinfo(dtype).min)
    return fn.bitwise_and(x, NIBBLE_MASK)


def to_e8m0(x: Expression, round_mode: RoundMode, saturate: bool) -> Expression:
    return fn.to_e8m0(x, ROUNDING_THRESHOLDS[round_mode], saturate)


def _float8_format(dtype: DType) -> tuple[int, bool]:
    return finfo(dtype).nmant, dtype.name.endswith("fnuz")
