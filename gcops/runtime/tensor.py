"""Tensors: a TensorInfo over device memory."""

from typing import Any

import numpy as np
from gcops_native import vulkan

from gcops.core.array import Array, HostArray, TensorLike
from gcops.core.backend import Backend, current
from gcops.core.capabilities import check_allocatable
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import host_memory
from gcops.core.tensor_info import NO_BORDER, Border, TensorInfo
from gcops.lowering.copy import Copy
from gcops.runtime.device import Device
from gcops.runtime.transfers import clone, download, upload

# A view is made contiguous on the device first if it spans more than this many times its bytes.
MAX_DOWNLOAD_WASTE = 4
SMALL_DOWNLOAD_BYTES = 1 << 20
DLPACK_HOST = 1, 0


class Tensor(TensorLike):
    """An array on a device. `gcops.asarray`, `gcops.empty` and every operator make them."""

    __slots__ = ("_buffer", "device")

    def __init__(self, device: Device, buffer: vulkan.Buffer, info: TensorInfo) -> None:
        self.device, self._buffer, self.info = device, buffer, info

    def __repr__(self) -> str:
        return super().__repr__() if self._is_readable else Array.__repr__(self)

    def __str__(self) -> str:
        return super().__str__() if self._is_readable else repr(self)

    @property
    def _is_readable(self) -> bool:
        return self.device.scheduler._thread.recorded is None

    def numpy(self, padded: bool = False) -> NumpyArray:
        """Waits, and returns a copy of the elements; with `padded`, of their padding too."""
        return current().read(self, padded, lambda: self._download(padded))

    @host_memory("read-back")
    def _download(self, padded: bool) -> NumpyArray:
        info = self.info.bordered(self.padding) if padded else self.info
        if info.size == 0:
            return np.empty(info.shape, info.dtype)
        begin, end = info.span
        if end - begin > max(MAX_DOWNLOAD_WASTE * info.nbytes, SMALL_DOWNLOAD_BYTES):
            return Backend.default.apply(Copy(), [self], None)[0].numpy()
        data = download(self.device, self._buffer, begin, end)
        size = info.dtype.itemsize
        strides = [stride * size for stride in info.strides]
        view = np.ndarray(info.shape, info.dtype, data.data, info.offset * size - begin, strides)
        return np.asarray(view, order="C")

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A copy on the host, for `torch.from_dlpack` and its like."""
        if copy is False:
            raise BufferError("a tensor leaves its device only as a copy")
        # NumPy before 2.1 knows only `stream`, so the others are passed only if they are given.
        options: dict[str, Any] = {"max_version": max_version, "dl_device": dl_device}
        given = {name: x for name, x in options.items() if x is not None}
        return self.numpy().__dlpack__(stream=stream, **given)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_HOST


def to_device(array: HostArray, device: Device, padding: Border = NO_BORDER) -> Tensor:
    """Padding starts as zeros."""
    device.capabilities.check_dtype("asarray", array.dtype)
    if not padding:
        return Tensor(device, upload(device, array.values), array.info)
    info = TensorInfo(array.shape, array.dtype, padding)
    check_allocatable(info)
    planes = [(padding.top, padding.bottom), (padding.left, padding.right)]
    with host_memory("upload"):
        padded = np.pad(array.values, [(0, 0)] * (array.ndim - 2) + planes)
    return Tensor(device, upload(device, padded), info)


def memory_id(tensor: Tensor) -> int:
    """Equal for views of one allocation, and unique for as long as one of them is alive."""
    return id(tensor._buffer)


def clone_memory(tensor: Tensor) -> Tensor:
    """The same view of a copy of the whole allocation."""
    return Tensor(tensor.device, clone(tensor.device, tensor._buffer), tensor.info)
