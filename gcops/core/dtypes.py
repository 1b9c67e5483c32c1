"""The dtypes, and how shaders store and compute them."""

from contextlib import suppress
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gcops.core.errors import DTypeError

DType: TypeAlias = np.dtype[Any]
NumpyArray: TypeAlias = NDArray[Any]

BOOL = np.dtype(np.bool_)
INT8, UINT8 = np.dtype(np.int8), np.dtype(np.uint8)
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)
FLOAT16, FLOAT32, FLOAT64 = FLOATS = tuple(np.dtype(f"f{size}") for size in (2, 4, 8))
INTEGERS = tuple(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))
NUMBERS: tuple[DType, ...] = (*INTEGERS, *FLOATS)
ALL: tuple[DType, ...] = (BOOL, *NUMBERS)

_CANONICAL = {dtype.newbyteorder(order): dtype for dtype in ALL for order in ("<", ">")}
_KIND_NAMES = {"b": "bool", "i": "signed integer", "u": "unsigned integer", "f": "float"}


def as_dtype(dtype: DTypeLike) -> DType:
    """The supported dtype that `dtype` names, in this machine's byte order."""
    try:
        return _CANONICAL[np.dtype(dtype)]
    except (KeyError, TypeError, ValueError, SyntaxError):
        raise DTypeError(
            f"gcops takes bool, 8- to 64-bit integers and 16- to 64-bit floats, got {dtype}"
        ) from None


def as_element_dtype(dtype: DTypeLike) -> DType:
    """Like `as_dtype`, but it also takes the structured dtypes of users' kernels."""
    try:
        return as_dtype(dtype)
    except DTypeError:
        with suppress(TypeError, ValueError, SyntaxError):
            record = np.dtype(dtype)
            if record.names and record.itemsize and _has_only_numbers(record):
                return record.newbyteorder("=")
        raise


def _has_only_numbers(dtype: DType) -> bool:
    """Raw bytes may stand between them, as padding."""
    if dtype.base.fields:
        return all(_has_only_numbers(field[0]) for field in dtype.base.fields.values())
    return dtype.base in _CANONICAL or dtype.base.kind == "V"


def check_kind(name: str, dtype: DType, kinds: str) -> None:
    """Refuses a dtype whose NumPy kind (b, i, u or f) is not among `kinds`."""
    if dtype.kind not in kinds:
        wanted = " or ".join(_KIND_NAMES[kind] for kind in kinds)
        raise DTypeError(f"{name}: needs {wanted} inputs, got {dtype}")


def common_dtype(name: str, *dtypes: DType) -> DType:
    """The one dtype that all share. There is no implicit promotion."""
    if len(set(dtypes)) > 1:
        distinct = " and ".join(map(str, dict.fromkeys(dtypes)))
        raise DTypeError(f"{name}: needs inputs of one dtype, got {distinct}")
    return dtypes[0]


def storage_code(dtype: DType) -> int:
    """The dtype code of shaders/include/storage.glsl: NumPy's kind letter, then the size."""
    return ord(dtype.kind) << 8 | dtype.itemsize


def value_type(dtype: DType) -> str:
    """The VALUE variant that computes on `dtype`. Narrow dtypes widen to 32 bits."""
    return f"{dtype.kind.replace('b', 'u').upper()}{max(dtype.itemsize, 4) * 8}"


@cache
def compute_dtype(dtype: DType) -> DType:
    """The dtype in which shaders compute on `dtype`: the same kind, and at least 32 bits."""
    return np.dtype(f"{dtype.kind.replace('b', 'u')}{max(dtype.itemsize, 4)}")


def scalar_of(name: str, value: Any, dtype: DType) -> NumpyArray:
    """`value` as a 0-d array. Floats round; an integer dtype must hold the value exactly."""
    try:
        array = np.array(value)
        if array.ndim == 0 and array.dtype.kind != "c" and value is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                scalar = array.astype(dtype)
            if dtype.kind == "f" or scalar.item() == value:
                return scalar
    except (OverflowError, TypeError, ValueError):
        pass
    raise DTypeError(f"{name}: {dtype} can't hold the value {value!r}")


def bit_words(scalar: NumpyArray) -> tuple[int, int]:
    """A scalar's bits as two 32-bit words, low first: a `uvec2` push constant."""
    high, low = divmod(int.from_bytes(scalar.tobytes(), "little"), 1 << 32)
    return low, high
