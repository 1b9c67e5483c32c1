"""The standard's dtypes, and its functions of dtypes."""

import builtins
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from gcops.core import promotion
from gcops.core.array import Array
from gcops.core.dtypes import DType, as_dtype, kind_of
from gcops.core.errors import ArgumentError, DTypeError
from gcops.runtime.tensor import Tensor

# These are `np.dtype`s, as a Tensor's is, so that either finds the other in a dict.
bool = np.dtype(np.bool)
int8, int16, int32, int64 = map(np.dtype, (np.int8, np.int16, np.int32, np.int64))
uint8, uint16, uint32, uint64 = map(np.dtype, (np.uint8, np.uint16, np.uint32, np.uint64))
float32, float64 = map(np.dtype, (np.float32, np.float64))
complex64, complex128 = map(np.dtype, (np.complex64, np.complex128))

STANDARD_DTYPES: tuple[DType, ...] = (
    *(bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64),
    *(float32, float64, complex64, complex128),
)

Kind: TypeAlias = "str | DTypeLike | tuple[str | DTypeLike, ...]"

_KIND_LETTERS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(x: Array | DTypeLike) -> DType:
    return as_dtype(x.dtype if isinstance(x, Array | np.ndarray | np.generic) else x)


def finfo(type: Array | DTypeLike, /) -> FloatInfo:
    """The limits of a float dtype, or of a complex one's parts, as Python numbers."""
    dtype = _dtype_of(type)
    if kind_of(dtype) not in "fc":
        raise DTypeError(f"finfo: needs a float or complex dtype, got {dtype}")
    limits = ml_dtypes.finfo(dtype)
    numbers = map(float, (limits.eps, limits.max, limits.min, limits.smallest_normal))
    return FloatInfo._make([limits.bits, *numbers, limits.dtype])


def iinfo(type: Array | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if kind_of(dtype) not in "iu":
        raise DTypeError(f"iinfo: needs an integer dtype, got {dtype}")
    limits = np.iinfo(dtype)
    return IntegerInfo(limits.bits, limits.max, limits.min, dtype)


def isdtype(dtype: DTypeLike, kind: Kind) -> builtins.bool:
    """Whether `dtype` is of a kind such as "integral", is a given dtype, or is any of several."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) == as_dtype(kind)
    if kind not in _KIND_LETTERS:
        raise ArgumentError(f"isdtype: kind is a dtype or one of {(*_KIND_LETTERS,)}, got {kind!r}")
    return kind_of(as_dtype(dtype)) in _KIND_LETTERS[kind]


def can_cast(from_: Array | DTypeLike, to: DTypeLike, /) -> builtins.bool:
    """Whether NumPy counts the conversion as safe, and a Tensor's device has the dtype."""
    target = as_dtype(to)
    is_there = not isinstance(from_, Tensor) or from_.device.capabilities.has_dtype(target)
    return is_there and np.can_cast(_dtype_of(from_), target)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype in which arrays, dtypes and Python numbers are combined."""
    if all(map(promotion.is_weak, arrays_and_dtypes)):
        raise ArgumentError(f"result_type: needs an array or a dtype, got {arrays_and_dtypes}")
    inputs = (x if promotion.is_weak(x) else np.empty(0, _dtype_of(x)) for x in arrays_and_dtypes)
    return promotion.result_type("result_type", *inputs)
