"""NumPy arrays among a compiled function's arguments.

Eagerly, each upload of one is a copy. A trace uploads it once, and copies it on write.
"""

from collections.abc import Callable
from typing import Any, cast

from gcops.core.array import Argument, Array, HostArray, HostList, WeakList, operand_of
from gcops.core.constant import Constant
from gcops.core.dtypes import COMPLEX128, FLOAT64, DType, is_complex, is_float
from gcops.graph.aliasing import Traced, TracedStorage
from gcops.graph.scalars import Register
from gcops.graph.shape_folding import MAX_ITEMS
from gcops.ops.elementwise.cast import astype
from gcops.ops.methods.operators import METHODS, REFLECTABLE_METHODS
from gcops.ops.methods.protocols import NUMPY_ATTRIBUTES


class TracedHostArray(Traced):
    """Stands for a HostArray, of which a view or `gcops.asarray` makes a copy."""

    __slots__ = ()

    def uploaded(self) -> Traced:
        # A program may write to it, as eager code can't. From then on it is a Tensor.
        storage = copy_on_write(self.storage) if self.storage.source else self.storage
        return Traced(self.tracer, storage, self.info)


class TracedList(TracedHostArray, WeakList):
    """Stands for a list of floats, or for a part of one."""

    __slots__ = ()

    def narrowed(self, dtype: DType) -> Array:
        source = self.storage.source
        if dtype == self.dtype or not source or not source.on_host:
            return astype(self, dtype)
        whole = self.tracer.host_array(
            _narrowed, "compile", Register(source.register), dtype, info=source.info.dense(dtype)
        )
        view = whole.info.strided(self.shape, self.info.strides, self.info.offset)
        return TracedHostArray(self.tracer, cast(Traced, whole).storage, view)


class TracedNumpy(TracedHostArray, Argument):
    """Stands for a NumPy array, a NumPy scalar, or a list of floats or a part of one."""

    __slots__ = ("is_list", "is_scalar")

    def __init__(
        self, array: Traced, storage: TracedStorage, is_scalar: bool, is_list: bool
    ) -> None:
        super().__init__(array.tracer, storage, array.info)
        self.is_scalar, self.is_list = is_scalar, is_list

    @property
    def is_weak(self) -> bool:
        return self.is_scalar and self.dtype in (FLOAT64, COMPLEX128)

    def as_operand(self) -> Array:
        kind = TracedList if self.is_list and self.ndim else TracedHostArray
        return kind(self.tracer, self.storage, self.info)

    def _register(self) -> Register | None:
        """Where the host has it, if it is a whole argument."""
        source = self.storage.source
        if source and source.on_host and source.info == self.info:
            return Register(source.register)
        return None

    def as_number(self) -> Argument:
        if register := self._register():
            return cast(Argument, self.tracer.host_scalar(Array.item, register))
        return self

    def typed(self, name: str, dtype: DType) -> Array:
        if self.is_list and (is_complex(dtype) or (is_float(dtype) and self.dtype == FLOAT64)):
            return TracedList(self.tracer, self.storage, self.info).narrowed(dtype)
        if dtype != self.dtype and (register := self._register()):
            # The host converts it, since the device may lack float64.
            return self.tracer.host_array(_converted, name, register, dtype)
        return astype(self.as_operand(), dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        # As a Tensor, whose views share its memory.
        Traced(self.tracer, self.storage, self.info)[key] = value

    def __index__(self) -> int:
        source = self.storage.source
        is_index = self.ndim == 0 and self.dtype.kind in "iu"
        if is_index and source and source.on_host and source.info.size <= MAX_ITEMS:
            # One extent of a shape, say. All of it can be read without waiting for the device.
            whole = Traced(self.tracer, source, source.info).numpy()
            return int(Constant(whole).viewed(self.info).item())
        return super().__index__()


def _converted(name: str, scalar: Array, dtype: DType) -> Any:
    return operand_of(name, scalar.item(), dtype)


def _narrowed(name: str, floats: Array, dtype: DType) -> HostArray:
    return HostList(floats.numpy()).narrowed(dtype)


def copy_on_write(storage: TracedStorage) -> TracedStorage:
    """A copy of `storage`, which nothing else may write."""
    if storage.constant is not None:
        return TracedStorage(storage.info, constant=storage.constant)
    return TracedStorage(storage.info, source=storage.source or storage)


def _staying_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    """Python's operators and NumPy's methods give a NumPy array where no operand is a Tensor."""

    def call(self: TracedNumpy, *others: Any, **keywords: Any) -> Any:
        result = function(self, *others, **keywords)
        source = self.storage.source
        is_new = isinstance(result, Traced) and not isinstance(result, TracedNumpy)
        if source is None or not is_new or any(map(_is_tensor, (*others, *keywords.values()))):
            return result
        is_view = source is (result.storage.source or result.storage)
        storage = self.storage if is_view else copy_on_write(result.storage)
        return TracedNumpy(
            result,
            storage,
            not result.ndim,
            is_list=self.is_list and is_view and result.dtype == self.dtype,
        )

    return call


def _is_tensor(x: Any) -> bool:
    return isinstance(x, Array) and not isinstance(x, Argument)


for _name in (*METHODS, *REFLECTABLE_METHODS, *(f"r{name}" for name in REFLECTABLE_METHODS)):
    setattr(TracedNumpy, f"__{_name}__", _staying_numpy(getattr(Array, f"__{_name}__")))
for _name, _attribute in NUMPY_ATTRIBUTES.items():
    if isinstance(_attribute, property):
        setattr(TracedNumpy, _name, _attribute.getter(_staying_numpy(_attribute.__get__)))
    else:
        setattr(TracedNumpy, _name, _staying_numpy(_attribute))
