"""What functions take and return: a descriptor, Python's operators, and a way to the values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
import numpy.typing as npt

from gcops.core.dtypes import DType, NumpyArray, as_dtype, scalar_of
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.shapes import Shape
from gcops.core.tensor_info import Border, TensorInfo, dense_info

Unary: TypeAlias = "Callable[[Array], Array]"
Binary: TypeAlias = "Callable[[Array, Any], Array]"


class Array:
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

    def __repr__(self) -> str:
        return repr(self.info).replace("TensorInfo", type(self).__name__)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> NumpyArray:
        if copy is False:
            raise ArgumentError("a tensor reaches NumPy only as a copy")
        return np.asarray(self.numpy(), dtype)

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise ShapeError(f"only a tensor of one element is a number, got shape {self.shape}")
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise DTypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[n] for n in range(len(self)))

    __hash__ = object.__hash__

    # gcops/ops/python_operators.py defines these.
    __abs__: ClassVar[Unary]
    __neg__: ClassVar[Unary]
    __pos__: ClassVar[Unary]
    __invert__: ClassVar[Unary]
    __getitem__: ClassVar[Binary]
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


class HostArray(Array):
    """A NumPy array on its way to a device, a reference result, or a constant of a graph."""

    __slots__ = ("derived", "sources", "uploads", "values")

    def __init__(self, values: npt.ArrayLike) -> None:
        try:
            foreign = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
            array = np.from_dlpack(values) if foreign else np.asarray(values)  # type: ignore[arg-type]
        except ValueError as error:
            raise ShapeError(f"the input is not a regular array: {error}") from None
        except (BufferError, RuntimeError, TypeError) as error:
            raise ArgumentError(f"NumPy can't read this {type(values).__name__}: {error}") from None
        self.info = dense_info(array.shape, as_dtype(array.dtype))
        self.values: NumpyArray = array.astype(self.dtype, copy=False)
        # As a constant: its buffer on each device, what it was folded from, and what from it.
        self.sources: Sequence[HostArray] = ()
        self.uploads: dict[object, Any] = {}
        self.derived: WeakValueDictionary[object, HostArray] | None = None

    def numpy(self) -> NumpyArray:
        return self.values

    def derive(
        self, key: object, make: Callable[[], HostArray], sources: Sequence[HostArray]
    ) -> HostArray:
        """What `make` gives, remembered while any plan holds it.

        Plans for several shapes thus share one copy of a repacked weight. The result keeps its
        `sources` alive, so `key` may contain their ids.
        """
        if self.derived is None:
            self.derived = WeakValueDictionary()
        result = self.derived.get(key)
        if result is None:
            result = self.derived[key] = make()
            result.sources = sources
        return result

    def gathered(self, info: TensorInfo) -> HostArray:
        """The elements that a view of this array's row-major storage selects."""
        size = self.dtype.itemsize

        def make() -> HostArray:
            storage = np.ascontiguousarray(self.values).reshape(-1).view(np.uint8).data
            strides = [stride * size for stride in info.strides]
            return HostArray(
                np.ndarray(info.shape, info.dtype, storage, info.offset * size, strides)
            )

        return self.derive(info, make, [self])


def operand(x: ArrayLike) -> Array:
    """`x` with a descriptor. Nothing is uploaded yet."""
    return x if isinstance(x, Array) else HostArray(x)


def operands(name: str, *inputs: ArrayLike) -> list[Array]:
    """Like `operand`, but Python numbers take the dtype of the first input that has one."""
    arrays = [None if type(x) in (bool, int, float) else operand(x) for x in inputs]
    typed = [array.dtype for array in arrays if array is not None]
    if len(typed) == len(arrays):
        return arrays  # type: ignore[return-value]
    dtype = typed[0] if typed else operand(list(inputs)).dtype  # type: ignore[arg-type]
    return [
        HostArray(scalar_of(name, x, dtype)) if array is None else array
        for x, array in zip(inputs, arrays, strict=True)
    ]
