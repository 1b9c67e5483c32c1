"""The dtypes, and how shaders store and compute them."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, TypeAlias

import ml_dtypes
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
COMPLEX64, COMPLEX128 = COMPLEX = np.dtype(np.complex64), np.dtype(np.complex128)

# Those above are NumPy's own. The rest come from ml_dtypes.
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
ALL_FLOATS: tuple[DType, ...] = (*FLOATS, BFLOAT16)
HALVES: tuple[DType, ...] = FLOAT16, BFLOAT16  # computed in float32
# These are only moved and converted. An element takes a byte, as it does in NumPy.
INT4, UINT4 = NIBBLES = np.dtype(ml_dtypes.int4), np.dtype(ml_dtypes.uint4)
FLOAT8_E8M0: DType = np.dtype(ml_dtypes.float8_e8m0fnu)
FLOAT8S: tuple[DType, ...] = (
    np.dtype(ml_dtypes.float8_e4m3fn),
    np.dtype(ml_dtypes.float8_e4m3fnuz),
    np.dtype(ml_dtypes.float8_e5m2),
    np.dtype(ml_dtypes.float8_e5m2fnuz),
    FLOAT8_E8M0,
)
STORAGE_ONLY: tuple[DType, ...] = (*NIBBLES, *FLOAT8S)
SUPPORTED: tuple[DType, ...] = (*ALL, BFLOAT16, *STORAGE_ONLY)  # all but COMPLEX

BFLOAT16_FLAG = 16  # in its storage code

_KINDS = {BFLOAT16: "f", **dict.fromkeys(STORAGE_ONLY, "V")}
_CANONICAL = {x.newbyteorder(order): x for x in (*SUPPORTED, *COMPLEX) for order in ("<", ">")}
_KIND_NAMES = {
    "b": "bool",
    "i": "signed integer",
    "u": "unsigned integer",
    "f": "float",
    "c": "complex",
}


def as_dtype(dtype: DTypeLike) -> DType:
    """The supported dtype that `dtype` names, in this machine's byte order."""
    try:
        return _CANONICAL[np.dtype(dtype)]
    except (KeyError, TypeError, ValueError, SyntaxError):
        raise DTypeError(
            "gcops takes bool, 4- to 64-bit integers, 16- to 64-bit floats, bfloat16, "
            f"ONNX's 8-bit floats, complex64 and complex128, got {dtype}"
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


def kind_of(dtype: DType) -> str:
    """NumPy's letter: b, i, u, f or c, and V for a dtype with no arithmetic.

    `dtype.kind` won't do for floats: it is V for bfloat16, and f for float8_e5m2.
    """
    return _KINDS.get(dtype, dtype.kind)


def is_float(dtype: DType) -> bool:
    """Whether it is a float that operators compute on, so one of 16 bits or more."""
    return kind_of(dtype) == "f"


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def real_dtype(dtype: DType) -> DType:
    """That of a complex number's parts. Any other dtype is its own."""
    return np.dtype(f"f{dtype.itemsize // 2}") if is_complex(dtype) else dtype


def complex_dtype(dtype: DType) -> DType:
    """complex128 for itself and float64, and complex64 for any other."""
    return COMPLEX128 if real_dtype(dtype) == FLOAT64 else COMPLEX64


def wider_float(a: DType, b: DType) -> DType:
    """The narrowest dtype that holds two floats' values, or a float's and a small integer's."""
    return a if a == b else max(a, b, FLOAT32, key=lambda dtype: dtype.itemsize)


def check_kind(name: str, dtype: DType, kinds: str) -> None:
    """Refuses a dtype whose kind is not among `kinds`."""
    if kind_of(dtype) not in kinds:
        check_has_arithmetic(name, dtype)
        wanted = " or ".join(_KIND_NAMES[kind] for kind in kinds)
        raise DTypeError(f"{name}: needs {wanted} inputs, got {dtype}")


def check_has_arithmetic(name: str, dtype: DType) -> None:
    if dtype in STORAGE_ONLY:
        raise DTypeError(
            f"{name}: {dtype} is only for storage; convert it with astype or dequantize_linear"
        )


def common_dtype(name: str, *dtypes: DType) -> DType:
    """The one dtype that all share, where nothing is promoted."""
    if len(set(dtypes)) > 1:
        distinct = " and ".join(map(str, dict.fromkeys(dtypes)))
        raise DTypeError(f"{name}: needs inputs of one dtype, got {distinct}")
    return dtypes[0]


@cache
def storage_code(dtype: DType) -> int:
    """The dtype code of shaders/include/storage.glsl: NumPy's kind letter, then the size.

    The size of a complex dtype is that of one part.
    """
    kind, size = kind_of(dtype).replace("V", "u"), real_dtype(dtype).itemsize
    return ord(kind) << 8 | size | (BFLOAT16_FLAG if dtype == BFLOAT16 else 0)


def value_type(dtype: DType, loaded: Iterable[DType] = ()) -> str:
    """The VALUE variant that computes on `dtype`, and converts `loaded` to it.

    Narrow dtypes widen to 32 bits.
    """
    computed = compute_dtype(real_dtype(dtype))
    if computed == FLOAT32 and any(x.kind in "iu" and x.itemsize == 8 for x in loaded):
        return "F32_OF_I64"
    return f"{computed.kind.upper()}{computed.itemsize * 8}"


@cache
def compute_dtype(dtype: DType) -> DType:
    """The dtype in which shaders compute on `dtype`: the same kind, and at least 32 bits.

    To them, a bool and a dtype that is only stored are bytes.
    """
    kind = kind_of(dtype)
    return np.dtype(f"{kind if kind in 'ifc' else 'u'}{max(dtype.itemsize, 4)}")


def is_held(number: Any, dtype: DType) -> bool:
    """Whether a bool or integer dtype holds a Python number, or a Dim, exactly."""
    if isinstance(number, complex):
        return False
    low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return bool(low <= number <= high) and (not isinstance(number, float) or number.is_integer())


def scalar_of(name: str, value: Any, dtype: DType) -> NumpyArray:
    """`value` as a 0-d array. Floats round; an integer dtype must hold the value exactly."""
    try:
        array = np.array(value)
        keeps_parts = is_complex(dtype) or not is_complex(array.dtype)
        if array.ndim == 0 and keeps_parts and value is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                scalar = array.astype(dtype)
            if kind_of(dtype) in "fc" or dtype in FLOAT8S or scalar.item() == value:
                return scalar
    except (OverflowError, TypeError, ValueError):
        pass
    raise DTypeError(f"{name}: {dtype} can't hold the value {value!r}")


def bit_words(scalar: NumpyArray) -> tuple[int, int]:
    """A scalar's bits as two 32-bit words, low first: a `uvec2` push constant."""
    high, low = divmod(int.from_bytes(scalar.tobytes(), "little"), 1 << 32)
    return low, high
