"""Type promotion: NumPy 2's table, but a result is 64-bit float only where an input is.

Many GPUs lack float64, or are slow in it. Operators take one dtype; their functions promote.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np

from gcops.core.array import (
    Argument,
    Array,
    ArrayLike,
    HostArray,
    WeakList,
    WeakScalar,
    is_number,
    operand,
    operand_of,
)
from gcops.core.dims import Dim
from gcops.core.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    common_dtype,
    complex_dtype,
    is_held,
    kind_of,
)

# A number gives the result its own kind only where that ranks above the arrays'.
_KIND_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3, "V": 9}
_DEFAULT_DTYPES = {"b": BOOL, "i": INT64, "f": FLOAT32}
DEFAULT_WIDTHS: dict[DType, DType] = {FLOAT64: FLOAT32, COMPLEX128: COMPLEX64}
_WEAK_SCALARS = np.float64, np.complex128

_is_strict = ContextVar("strict dtypes", default=False)


@contextmanager
def strict_dtypes() -> Iterator[None]:
    """Within it, functions promote nothing, as ONNX demands."""
    token = _is_strict.set(True)
    try:
        yield
    finally:
        _is_strict.reset(token)


def promotes() -> bool:
    return not _is_strict.get()


def promote_types(name: str, *dtypes: DType) -> DType:
    """The dtype in which arrays of `dtypes` are combined. Storage dtypes mix with no other."""
    distinct = frozenset(dtypes)
    if len(distinct) == 1 or not promotes() or any(kind_of(x) == "V" for x in distinct):
        return common_dtype(name, *dtypes)
    return _promoted(distinct)


@cache
def _promoted(dtypes: frozenset[DType]) -> DType:
    # bfloat16 holds the same integer dtypes as float16, and neither holds the other.
    result = np.result_type(*(FLOAT16 if x == BFLOAT16 else x for x in dtypes))
    if result == FLOAT16 and BFLOAT16 in dtypes:
        return FLOAT32 if FLOAT16 in dtypes else BFLOAT16
    if dtypes.isdisjoint((FLOAT64, COMPLEX128)):
        return DEFAULT_WIDTHS.get(result, result)
    return result


def is_weak(x: object) -> bool:
    """Whether `x` has a kind but no width: a Python number, or a float64 or complex128 scalar."""
    return x.is_weak if isinstance(x, Argument) else is_number(x) or type(x) in _WEAK_SCALARS


def as_number(x: Any) -> Any:
    """A weak NumPy scalar as the Python number that it counts as. Anything else stays as it is."""
    if isinstance(x, Argument):
        return x.as_number() if x.is_weak else x
    return x.item() if type(x) in _WEAK_SCALARS else x


def promotable(name: str, inputs: Sequence[ArrayLike]) -> list[Any]:
    """The inputs as `result_type` takes them: operands, and weak numbers as they are."""
    return _with_narrowed_lists(name, [x if is_weak(x) else operand(x) for x in inputs])


def _with_narrowed_lists(name: str, inputs: list[Any]) -> list[Any]:
    """Gives the lists of floats among operands and numbers the width of the arrays, if any."""
    if not any(issubclass(kind, WeakList) for kind in set(map(type, inputs))) or not promotes():
        return inputs
    dtypes = [x.dtype for x in inputs if not is_weak(x) and not isinstance(x, WeakList)]
    if not dtypes or any(kind_of(x) == "V" for x in dtypes):
        return inputs
    dtype = promote_types(name, *dtypes)
    by_kind = {"f": dtype if kind_of(dtype) in "fc" else FLOAT32, "c": complex_dtype(dtype)}
    return [x.narrowed(by_kind[x.dtype.kind]) if isinstance(x, WeakList) else x for x in inputs]


def integer_operand(x: ArrayLike) -> Array:
    """`operand` for indices or counts. An empty list is of int64, where NumPy makes it float64."""
    array = operand(x)
    is_empty_list = isinstance(array, WeakList) and array.size == 0
    return HostArray(np.empty(array.shape, INT64)) if is_empty_list else array


def result_type(name: str, *inputs: ArrayLike, absorbing: str = "") -> DType:
    """The dtype in which arrays and numbers are combined. Numbers alone have NumPy's dtypes.

    Arrays of one dtype, whose kind is among `absorbing`, keep it if it holds each Python number
    exactly: `integers * 2.0` is of integers.
    """
    dtypes = [operand(x).dtype for x in inputs if not is_weak(x)]
    if not dtypes:
        return np.result_type(*(operand(x).dtype for x in inputs))
    dtype = promote_types(name, *dtypes)
    kind = kind_of(dtype)
    higher = [x for x in inputs if is_weak(x) and _KIND_RANKS[_kind(x)] > _KIND_RANKS[kind]]
    if not higher or not promotes():
        return dtype
    if any(_kind(x) == "c" for x in higher):
        return complex_dtype(dtype)
    if kind in absorbing and len(set(dtypes)) == 1 and all(holds(dtype, x) for x in higher):
        return dtype
    return _DEFAULT_DTYPES[max(map(_kind, higher), key=_KIND_RANKS.__getitem__)]


def _kind(number: object) -> str:
    if isinstance(number, complex) or getattr(number, "dtype", None) is COMPLEX128:
        return "c"
    return "b" if isinstance(number, bool) else "i" if isinstance(number, int | Dim) else "f"


def holds(dtype: DType, number: Any) -> bool:
    """Whether `number` is a Python number that a bool or integer dtype holds exactly."""
    return is_number(number) and bool(map_number(is_held, number, dtype))


def map_number(function: Any, number: Any, *arguments: Any) -> Any:
    """`function(number, *arguments)`. A program repeats it in each call, with no new trace."""
    if isinstance(number, WeakScalar):
        return number.mapped(function, *arguments)
    return function(number, *arguments)


def typed_operands(name: str, inputs: Sequence[ArrayLike], dtype: DType) -> list[Array]:
    """The inputs as operands. Those that are weak take `dtype`, and the arrays keep theirs."""
    return [_typed(name, x, dtype) if is_weak(x) else operand(x) for x in inputs]


def array_operands(name: str, inputs: Sequence[ArrayLike]) -> list[Array]:
    """For a function that promotes arrays. Beside integers an int is an int64, which holds it."""
    values = promotable(name, inputs)
    dtype = result_type(name, *values)
    return (
        typed_operands(name, values, dtype) if kind_of(dtype) in "fc" else [*map(operand, values)]
    )


def float_operands(name: str, inputs: Sequence[ArrayLike]) -> tuple[DType, list[Array]]:
    """For a function of floats: its dtype, which for integers is float32, and its operands."""
    values = promotable(name, inputs)
    dtype = result_type(name, *values)
    if kind_of(dtype) in "biu" and promotes():
        dtype = FLOAT32
    return dtype, typed_operands(name, values, dtype)


def _typed(name: str, number: Any, dtype: DType) -> Array:
    if isinstance(number, Argument):
        return number.typed(name, dtype)
    return operand_of(name, as_number(number), dtype)
