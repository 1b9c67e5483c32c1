"""OrtValue: an array on the host, or a Tensor on a device."""

from __future__ import annotations

import ctypes
import itertools
import math
from collections.abc import Sequence
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from onnx import helper

import gcops as gc
from gcops.core.backend import apply
from gcops.core.dtypes import NIBBLES, UINT8, DType, NumpyArray, as_dtype
from gcops.core.shapes import Shape
from gcops.lowering.copy import Assign
from gcops.onnx.tensor_data import stored_bytes
from gcops.onnx.tensors import DTYPES, tensor_type
from gcops.onnxruntime import errors
from gcops.onnxruntime.host_memory import PackedNibbles, from_capsule
from gcops.onnxruntime.providers import device_at
from gcops.runtime.tensor import DLPACK_HOST, Tensor

# Vulkan memory has no address, so `data_ptr` gives a handle. No process maps these numbers, and
# they lie so far apart that an offset from one is never another.
_handles = itertools.count(1 << 62, 1 << 36)
_by_handle: WeakValueDictionary[int, OrtValue] = WeakValueDictionary()


class OrtValue:
    """A tensor to feed or to fetch. On the host it shares the memory of its NumPy array.

    An array of int4 or uint4 is the exception: it is copied, two elements to a byte.
    """

    __slots__ = ("__weakref__", "_data", "_device_type", "_handle", "_is_pinned")

    def __init__(self, data: NumpyArray | PackedNibbles | Tensor, device_type: str = "cpu") -> None:
        if isinstance(data, np.ndarray) and data.dtype in NIBBLES:
            data = PackedNibbles.of(data)
        self._data, self._device_type = data, device_type
        self._handle: int | None = None
        self._is_pinned = False

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NumpyArray,
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        if not isinstance(numpy_obj, np.ndarray):
            raise errors.InvalidArgument(f"needs a NumPy array, got {type(numpy_obj).__name__}")
        element_dtype(numpy_obj.dtype)
        if device := device_at(device_type, device_id):
            return cls(_tensor(gc.asarray(numpy_obj, device)), device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NumpyArray, /, onnx_element_type: int
    ) -> Self:
        """The same bits as another type, such as bfloat16 from uint16.

        For 4-bit integers, bytes give the shape, and their first half holds the elements.
        """
        dtype = element_dtype(onnx_element_type)
        if data.itemsize != dtype.itemsize:
            raise errors.InvalidArgument(f"needs elements as wide as {dtype}, got {data.dtype}")
        if dtype in NIBBLES and data.dtype not in NIBBLES:
            return cls(PackedNibbles(np.asarray(data, order="C"), data.shape, dtype))
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: Any = None,
    ) -> Self:
        """Its elements are zero."""
        extents, dtype = _extents(shape), element_dtype(element_type)
        if memory_info is not None:
            on_host = memory_info.name == "Cpu"
            device_type, device_id = "cpu" if on_host else "vulkan", memory_info.device_id
        if device := device_at(device_type, device_id):
            return cls(_tensor(gc.zeros(extents, dtype, device)), device_type)
        return cls(np.zeros(extents, dtype))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        """From a gcops Tensor, or from what another library holds on the host, or its capsule."""
        if isinstance(data, Tensor):
            return cls(data, "vulkan")
        try:
            array = np.from_dlpack(data) if hasattr(data, "__dlpack__") else from_capsule(data)
        except (BufferError, RuntimeError, ValueError) as error:
            raise errors.InvalidArgument(f"needs a tensor on the host: {error}") from None
        return cls.ortvalue_from_numpy(array)

    def numpy(self) -> NumpyArray:
        """From a device, this waits and gives a copy."""
        return self._data.numpy() if isinstance(self._data, Tensor) else np.asarray(self._data)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumpyArray:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return (self._data if isinstance(self._data, Tensor) else self.numpy()).__dlpack__(
            **options
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_HOST

    def update_inplace(self, data: NumpyArray | OrtValue) -> None:
        target = self._data
        if target.dtype in NIBBLES and isinstance(data, np.ndarray) and data.dtype == UINT8:
            data = self.ortvalue_from_numpy_with_onnx_type(data, self.element_type())
        source = data._data if isinstance(data, OrtValue) else data
        if isinstance(source, PackedNibbles):
            source = np.asarray(source)
        if not isinstance(source, np.ndarray | Tensor):
            raise TypeError(f"needs a NumPy array or an OrtValue, got {type(data).__name__}")
        if (source.size, source.dtype) != (target.size, target.dtype):
            raise errors.InvalidArgument(
                f"needs {target.size} elements of {target.dtype}, "
                f"got {source.size} of {source.dtype}"
            )
        if isinstance(target, Tensor):
            apply(Assign(), target, gc.reshape(gc.asarray(source, target.device), target.shape))
        else:
            target[...] = np.asarray(data).reshape(target.shape)

    def data_ptr(self) -> int:
        """On a device, a handle that only an IOBinding takes."""
        if (memory := self._host_memory()) is not None:
            return memory.ctypes.data
        if self._handle is None:
            self._handle = next(_handles)
            _by_handle[self._handle] = self
        return self._handle

    def _get_c_value(self) -> Self:
        """Packages reach for onnxruntime's native value, which here is the same object."""
        return self

    _ortvalue = property(_get_c_value)

    def _host_memory(self) -> NumpyArray | None:
        if isinstance(self._data, Tensor):
            return None
        return self._data.packed if isinstance(self._data, PackedNibbles) else self._data

    def _pin_tensor(self) -> Tensor:
        """Its tensor, which from now on is never swapped for another."""
        self._is_pinned = True
        return _tensor(self._data)

    def _overwrite(self, result: Any) -> None:
        """Takes an output of the same shape and dtype, which lies where this value does."""
        if not isinstance(self._data, Tensor):
            self._data[...] = result
        elif not self._is_pinned:
            self._data = result  # nothing else knows the old memory, which saves a copy
        else:
            apply(Assign(), self._data, result)

    def device_name(self) -> str:
        return self._device_type

    def shape(self) -> list[int]:
        return list(self._data.shape)

    def element_type(self) -> int:
        return int(helper.np_dtype_to_tensor_dtype(self._data.dtype))

    def data_type(self) -> str:
        return tensor_type(self.element_type())

    def tensor_size_in_bytes(self) -> int:
        return stored_bytes(self._data.shape, self._data.dtype)

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    if len(src) != len(dst):
        raise errors.InvalidArgument(f"needs {len(src)} destination(s), got {len(dst)}")
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)


def value_at(pointer: int, device_type: str, element_type: Any, shape: Sequence[int]) -> OrtValue:
    """A view of the host's memory, or of the start of the OrtValue that gave `pointer`."""
    extents, dtype = _extents(shape), element_dtype(element_type)
    size = math.prod(extents)
    if owner := _by_handle.get(pointer):
        whole = owner._pin_tensor()
        if (whole.shape, whole.dtype) == (extents, dtype):
            return owner
        if size > whole.size or dtype != whole.dtype:
            raise errors.InvalidArgument(f"{whole.info} can't be bound as {dtype} of {extents}")
        return OrtValue(_tensor(gc.reshape(gc.flatten(whole)[:size], extents)), device_type)
    if device_type != "cpu":
        raise errors.NotImplemented(
            f"gcops can't reach {device_type} memory at {pointer:#x}: bind the data_ptr() of an "
            "OrtValue that is still alive, or an array on the host"
        )
    if size == 0:
        return OrtValue(np.empty(extents, dtype))
    if not 0 < pointer < 1 << 62:
        raise errors.InvalidArgument(f"{pointer:#x} is no address on the host")
    buffer = (ctypes.c_char * stored_bytes(extents, dtype)).from_address(pointer)
    memory = np.frombuffer(memoryview(buffer), UINT8)
    if dtype in NIBBLES:
        return OrtValue(PackedNibbles(memory, extents, dtype))
    return OrtValue(memory.view(dtype).reshape(extents))


def element_dtype(element_type: Any) -> DType:
    """From a NumPy type, or from one of ONNX's codes."""
    try:
        is_code = isinstance(element_type, int)
        return DTYPES[tensor_type(element_type)] if is_code else as_dtype(element_type)
    except (KeyError, gc.DTypeError):
        raise errors.NotImplemented(f"gcops lacks the element type {element_type}") from None


def _extents(shape: Sequence[int]) -> Shape:
    if not all(isinstance(n, int | np.integer) and n >= 0 for n in shape):
        raise errors.InvalidArgument(f"a shape needs integers >= 0, got {list(shape)}")
    return tuple(map(int, shape))


def _tensor(array: object) -> Tensor:
    assert isinstance(array, Tensor)
    return array
