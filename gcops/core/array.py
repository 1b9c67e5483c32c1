"""What functions take and return: a tensor info, Python's operators, and a way to the values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, ClassVar, TypeAlias

import numpy as np
import numpy.typing as npt

from gcops.core.dims import Dim, is_live
from gcops.core.dtypes import (
    INT64,
    DType,
    NumpyArray,
    as_element_dtype,
    is_float,
    is_held,
    scalar_of,
)
from gcops.core.errors import ArgumentError, DTypeError, ShapeError, host_memory
from gcops.core.numpy_interface import NumpyInterface
from gcops.core.shapes import Shape
from gcops.core.tensor_info import Border, TensorInfo, dense_info

Unary: TypeAlias = "Callable[[Array], Array]"
Binary: TypeAlias = "Callable[[Array, Any], Array]"
NumberKey: TypeAlias = tuple[float, type, object]  # the number comes first


class Array(NumpyInterface["Array"]):
    """A Tensor on a device, a host array, or a stand-in for one while a function is traced."""

    __slots__ = ("__weakref__", "info")
    __array_priority__ = 100  # so that `ndarray + tensor` runs on the device too

    info: TensorInfo

    def numpy(self) -> NumpyArray:
        """The values. On a device this waits for them."""
        raise ArgumentError("values can't be read while an operator is being planned")

    @property
    def shape(self) -> Shape:
        return self.info.shape

    @property
    def dtype(self) -> DType:
        return self.info.dtype

    @property
    def padding(self) -> Border:
        return self.info.padding

    @property
    def ndim(self) -> int:
        return self.info.ndim

    @property
    def size(self) -> int:
        return self.info.size

    @property
    def nbytes(self) -> int:
        return self.info.nbytes

    @property
    def itemsize(self) -> int:
        return self.info.dtype.itemsize

    def __repr__(self) -> str:
        return repr(self.info).replace("TensorInfo", type(self).__name__)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> NumpyArray:
        if copy is False:
            raise ArgumentError("a tensor reaches NumPy only as a copy")
        return np.asarray(self.numpy(), dtype)

    def tolist(self) -> Any:
        """The values, as nested lists of Python numbers."""
        return self.numpy().tolist()

    def tobytes(self, order: str = "C") -> bytes:
        """The elements' bytes, by default in row-major order."""
        return (self if order == "C" else self.ravel(order)).numpy().tobytes()

    def item(self, *index: Any) -> Any:
        """The only element, or the one at a flat index or at coordinates, as a Python number."""
        if index:
            key = index[0] if len(index) == 1 else index
            return (self if isinstance(key, tuple) else self.reshape(-1))[key].item()
        if self.size != 1:
            raise ShapeError(f"only a tensor of one element is a number, got shape {self.shape}")
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._real_item("int"))

    def __float__(self) -> float:
        return float(self._real_item("float"))

    def _real_item(self, name: str) -> Any:
        if self.dtype.kind == "c":
            raise DTypeError(f"{name}: needs a real number, got {self.dtype}; take .real or abs()")
        return self.item()

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise DTypeError(f"only a 0-d tensor of integers is an index, got {self.info}")
        return int(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise DTypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[n] for n in range(len(self)))

    __hash__ = object.__hash__

    __array_namespace__: ClassVar[Callable[..., Any]]  # gcops/array_api defines it

    # gcops/ops/methods defines these.
    __abs__: ClassVar[Unary]
    __neg__: ClassVar[Unary]
    __pos__: ClassVar[Unary]
    __invert__: ClassVar[Unary]
    __getitem__: ClassVar[Binary]
    __setitem__: ClassVar[Callable[[Array, Any, Any], None]]
    __delitem__: ClassVar[Callable[[Array, Any], None]]
    __add__: ClassVar[Binary]
    __radd__: ClassVar[Binary]
    __sub__: ClassVar[Binary]
    __rsub__: ClassVar[Binary]
    __mul__: ClassVar[Binary]
    __rmul__: ClassVar[Binary]
    __truediv__: ClassVar[Binary]
    __rtruediv__: ClassVar[Binary]
    __floordiv__: ClassVar[Binary]
    __rfloordiv__: ClassVar[Binary]
    __mod__: ClassVar[Binary]
    __rmod__: ClassVar[Binary]
    __pow__: ClassVar[Binary]
    __rpow__: ClassVar[Binary]
    __matmul__: ClassVar[Binary]
    __rmatmul__: ClassVar[Binary]
    __and__: ClassVar[Binary]
    __rand__: ClassVar[Binary]
    __or__: ClassVar[Binary]
    __ror__: ClassVar[Binary]
    __xor__: ClassVar[Binary]
    __rxor__: ClassVar[Binary]
    __lshift__: ClassVar[Binary]
    __rlshift__: ClassVar[Binary]
    __rshift__: ClassVar[Binary]
    __rrshift__: ClassVar[Binary]
    __lt__: ClassVar[Binary]
    __le__: ClassVar[Binary]
    __gt__: ClassVar[Binary]
    __ge__: ClassVar[Binary]
    __eq__: ClassVar[Binary]  # type: ignore[assignment]
    __ne__: ClassVar[Binary]  # type: ignore[assignment]


ArrayLike: TypeAlias = Array | npt.ArrayLike


class TensorLike(Array):
    """A Tensor, or its stand-in in a trace. It prints its values, and copies and pickles them."""

    __slots__ = ()

    @property
    def strides(self) -> Shape:
        """In bytes, as NumPy's are."""
        return tuple(stride * self.itemsize for stride in self.info.strides)


class HostArray(Array):
    """A NumPy array on its way to a device, or a result of the reference."""

    __slots__ = ("values",)

    def __init__(self, values: npt.ArrayLike) -> None:
        try:
            foreign = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
            array = np.from_dlpack(values) if foreign else np.asarray(values)  # type: ignore[arg-type]
        except ValueError as error:
            raise ShapeError(f"the input is not a regular array: {error}") from None
        except (BufferError, RuntimeError, TypeError) as error:
            raise ArgumentError(f"NumPy can't read this {type(values).__name__}: {error}") from None
        self.info = dense_info(array.shape, as_element_dtype(array.dtype))
        self.values: NumpyArray = array
        if array.dtype.kind == "b" or array.dtype != self.dtype:
            self.values = _canonical(array, self.dtype)

    def numpy(self) -> NumpyArray:
        return self.values


class SharedScalar(HostArray):
    """A number that many calls get as one object, which never changes.

    A repeated call knows it by its address, and so uploads nothing.
    """

    __slots__ = ()


class WeakList(Array):
    """A list or tuple of Python floats. It is 64-bit only where no array gives it a width."""

    __slots__ = ()

    def narrowed(self, dtype: DType) -> Array:
        """Converted on the host, since the device may lack float64."""
        raise NotImplementedError


class HostList(HostArray, WeakList):
    __slots__ = ()

    def narrowed(self, dtype: DType) -> HostArray:
        with np.errstate(over="ignore"):
            return HostArray(self.values.astype(dtype))


def host_array_of(x: Any) -> HostArray:
    array = HostArray(x)
    is_weak = isinstance(x, list | tuple | range) and array.dtype.char in "dD" and _has_no_arrays(x)
    return HostList(array.values) if is_weak else array


def _has_no_arrays(x: Any) -> bool:
    if isinstance(x, list | tuple | range):
        return set(map(type, x)) <= {int, float} or all(map(_has_no_arrays, x))
    if isinstance(x, Argument):
        return x.is_weak or isinstance(x.as_operand(), WeakList)
    return isinstance(x, int | float | complex | np.generic | Dim)


@host_memory("reading an array")
def _canonical(array: NumpyArray, dtype: DType) -> NumpyArray:
    """The bytes that shaders expect: this machine's byte order, and bools that are 0 or 1."""
    if dtype.kind != "b":
        return array.astype(dtype)
    # NumPy takes any nonzero byte for True, and Pillow's masks hold 255.
    stored = array.view(np.uint8)
    return np.asarray(stored != 0) if compacted(stored).max(initial=0) > 1 else array


def compacted(array: NumpyArray) -> NumpyArray:
    """`array` with its broadcast axes cut down to one element."""
    return array[..., *(slice(None) if stride else slice(1) for stride in array.strides)]


class Argument(Array):
    """In a trace, stands for a NumPy array or a Python number, which `operand` converts."""

    __slots__ = ()

    @property
    def is_weak(self) -> bool:
        """Whether it takes the width of what it is combined with."""
        raise NotImplementedError

    def as_operand(self) -> Array:
        raise NotImplementedError

    def as_number(self) -> Argument:
        """For a weak one: the stand-in for a Python number, if the host has its value."""
        return self

    def typed(self, name: str, dtype: DType) -> Array:
        """A weak one as a 0-d array of `dtype`, for the operator `name`."""
        raise NotImplementedError


class WeakScalar(Argument):
    """A Python number that a compiled function gets at run time. It has no dtype of its own."""

    __slots__ = ()

    is_weak = True

    def as_operand(self) -> Array:
        return self.typed("compile", self.dtype)

    def mapped(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The number `function(self, *arguments)`, which the host computes in each call."""
        raise NotImplementedError


class DimArray(Array):
    """A small array of whole numbers, some of which are Dims: a shape, or arithmetic on one."""

    __slots__ = ("items",)

    def __init__(self, info: TensorInfo, items: Sequence[int]) -> None:
        self.info, self.items = info, tuple(items)

    def __repr__(self) -> str:
        return f"DimArray({self.info}, {self.items})"

    def with_values(self, items: Sequence[int]) -> HostArray:
        with np.errstate(over="ignore"):
            return HostArray(np.array(items, self.dtype).reshape(self.shape))

    def numpy(self) -> NumpyArray:
        return self.with_values([*map(int, self.items)]).values


def operand(x: ArrayLike) -> Array:
    """`x` as an Array. Nothing is uploaded yet."""
    if isinstance(x, Array):
        return x.as_operand() if isinstance(x, Argument) else x
    return DimArray(dense_info((), INT64), [x]) if is_live(x) else host_array_of(x)  # type: ignore[list-item]


def is_number(x: object) -> bool:
    """Whether `x` is a Python number, which takes the dtype of what it is combined with."""
    return type(x) in (bool, int, float, complex, Dim) or isinstance(x, WeakScalar)


def operand_of(name: str, x: ArrayLike, dtype: DType) -> Array:
    """Like `operand`, but a Python number takes `dtype`."""
    if (key := number_key(x)) is not None:
        return _shared_scalar(name, key, dtype)
    if isinstance(x, WeakScalar):
        return x.typed(name, dtype)
    if is_live(x) and (is_float(dtype) or (dtype.kind in "iu" and is_held(x, dtype))):
        return DimArray(dense_info((), dtype), [x])  # type: ignore[list-item]
    return HostArray(scalar_of(name, x, dtype)) if is_number(x) else operand(x)


def number_key(x: Any) -> NumberKey | None:
    """For a real Python number, a key that tells 1 from 1.0 and True, and 0.0 from -0.0."""
    kind = type(x)
    return (x, kind, not x and str(x)) if kind in (float, int, bool) else None


@lru_cache(maxsize=256)
def _shared_scalar(name: str, key: NumberKey, dtype: DType) -> SharedScalar:
    scalar = SharedScalar(scalar_of(name, key[0], dtype))
    scalar.values.flags.writeable = False
    return scalar


def operands(name: str, *inputs: ArrayLike) -> list[Array]:
    """Like `operand`, but Python numbers take the dtype of the first input that has one."""
    arrays = [None if is_number(x) else operand(x) for x in inputs]
    typed = [array.dtype for array in arrays if array is not None]
    if len(typed) == len(arrays):
        return arrays  # type: ignore[return-value]
    dtype = typed[0] if typed else np.result_type(*(operand(x).dtype for x in inputs))
    return [
        operand_of(name, x, dtype) if array is None else array
        for x, array in zip(inputs, arrays, strict=True)
    ]
