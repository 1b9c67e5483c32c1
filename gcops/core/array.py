"""What functions take and return: a descriptor, Python's operators, and a way to the values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
import numpy.typing as npt

from gcops.core.axes import Shape
from gcops.core.dtypes import DType, NumpyArray, as_dtype, scalar_of
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.info import Border, TensorInfo, dense_info

# The public functions by name. gcops.ops fills it, since it stands above this package.
FUNCTIONS: dict[str, Callable[..., Any]] = {}


def _unary(name: str) -> Callable[[Array], Array]:
    return lambda self: FUNCTIONS[name](self)


def _binary(name: str) -> Callable[[Array, Any], Array]:
    return lambda self, other: FUNCTIONS[name](self, other)


def _reflected(name: str) -> Callable[[Array, Any], Array]:
    return lambda self, other: FUNCTIONS[name](other, self)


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

    __getitem__ = _binary("index")
    __abs__, __neg__ = _unary("abs"), _unary("negative")
    __pos__, __invert__ = _unary("positive"), _unary("bitwise_invert")
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _binary("shift_left"), _reflected("shift_left")
    __rshift__, __rrshift__ = _binary("bitwise_right_shift"), _reflected("bitwise_right_shift")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__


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
