"""Numbers, lists and arrays in a given dtype, as NumPy converts them for an assignment."""

import math
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike, HostArray, is_number, operand, operand_of
from gcops.core.backend import Reference
from gcops.core.dtypes import BOOL, NIBBLES, DType
from gcops.core.errors import DTypeError
from gcops.core.promotion import as_number, is_weak, map_number, typed_operands
from gcops.ops.elementwise.cast import astype


def converted(name: str, value: ArrayLike, dtype: DType) -> Array:
    """`value` in `dtype`. The host converts its own values, since the device may lack float64."""
    value = as_number(value)
    if is_number(value) and (dtype.kind in "biu" or dtype in NIBBLES):
        return operand_of(name, map_number(bool if dtype == BOOL else _truncated, value), dtype)
    if is_weak(value):
        return typed_operands(name, [value], dtype)[0]
    array = operand(value)
    if array.dtype == dtype:
        return array
    if isinstance(value, list | tuple | range) and dtype.kind in "iu":
        return _integers(name, value, dtype)
    if not isinstance(array, HostArray):
        return astype(array, dtype)
    with Reference().active():
        return astype(array, dtype)


def _truncated(number: float) -> float:
    return int(number) if isinstance(number, float) and math.isfinite(number) else number


def _integers(name: str, numbers: Any, dtype: DType) -> HostArray:
    """Each is converted by itself, so none is rounded to a float64, and none wraps around."""
    try:
        return HostArray(np.array(numbers, dtype))
    except (OverflowError, TypeError, ValueError) as error:
        raise DTypeError(f"{name}: {dtype} can't hold these values: {error}") from None
