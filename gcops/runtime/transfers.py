"""Bytes to and from the device, through pooled staging memory."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeAlias, TypeVar

import numpy as np
from gcops_native import vulkan

from gcops.core.constant import bytes_of
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import host_memory
from gcops.core.shapes import ceil_div, next_power_of_two
from gcops.core.tensor_info import TensorInfo
from gcops.runtime.device import Device
from gcops.runtime.host_copies import COPYING_THREADS, THREADED_BYTES, contiguous_copy, copy_into

T = TypeVar("T")

CHUNK_BYTES = 8 << 20
LARGE_UPLOAD_BYTES = 128 << 20
THREADED_UPLOAD_BYTES = 64 << 20
UNFLUSHED_BYTES = 64 << 10  # smaller uploads go in the submit that uses them

# Fills an array of bytes with those of its source from an offset on.
Reader: TypeAlias = Callable[[int, NumpyArray], None]


@lru_cache(maxsize=256)
def _transfer(source_offset: int, target_offset: int, nbytes: int) -> vulkan.Commands:
    source = vulkan.Operand(0, source_offset, nbytes, vulkan.Access.READ)
    target = vulkan.Operand(1, target_offset, nbytes, vulkan.Access.WRITE)
    return vulkan.Commands([vulkan.Transfer(source, target)])


def stage(device: Device, array: NumpyArray) -> vulkan.Buffer:
    """A host buffer that holds `array` in row-major order."""
    staging = device._allocate(array.nbytes, on_host=True)
    target = np.ndarray(array.shape, array.dtype, staging.host_bytes())
    copy_into(target, array)
    return staging


def unstage(staging: vulkan.Buffer, info: TensorInfo) -> NumpyArray:
    """A copy of the contiguous array in a host buffer."""
    staged = np.ndarray(info.shape, info.dtype, staging.host_bytes())
    if staged.nbytes <= UNFLUSHED_BYTES:  # the calls below would cost more than so small a copy
        return staged.copy()
    with host_memory("read-back"):
        return contiguous_copy(staged)


def upload(device: Device, array: NumpyArray) -> vulkan.Buffer:
    return stream(device, array.nbytes, reader_of(array))


def reader_of(array: NumpyArray) -> Reader:
    """Reads the bytes of `array` in row-major order."""
    if not array.flags.c_contiguous:
        with host_memory("upload"):
            array = contiguous_copy(array)
    data = bytes_of(array)
    return lambda start, target: copy_into(target, data[start : start + target.size])


def stream(device: Device, nbytes: int, read: Reader) -> vulkan.Buffer:
    """A buffer of `nbytes`, which are read straight into staging memory, a chunk at a time."""
    buffer = device._allocate(nbytes)
    for start in range(0, nbytes, CHUNK_BYTES):
        count = min(CHUNK_BYTES, nbytes - start)
        staging = device._allocate(next_power_of_two(count), on_host=True)  # few sizes, for reuse
        read(start, staging.host_bytes()[:count])
        flush = count > UNFLUSHED_BYTES
        if device._queue.run(_transfer(0, start, count), [staging, buffer], flush):
            device._queue.submit_deferred()  # deferred submits would pile up staging memory
    return buffer


def upload_each(upload_one: Callable[[T], object], items: Iterable[T], nbytes: int) -> None:
    """On several threads if the items have many bytes in all. For fewer, threads cost more."""
    if nbytes < THREADED_UPLOAD_BYTES:
        for item in items:
            upload_one(item)
        return
    with host_memory("upload"), ThreadPoolExecutor(COPYING_THREADS) as pool:
        list(pool.map(upload_one, items))


def release_staging(device: Device, uploaded_bytes: int) -> None:
    """Gives idle memory back after a large upload. For less, that takes longer than the upload."""
    if uploaded_bytes >= LARGE_UPLOAD_BYTES:
        device._queue.release_memory()


def clone(device: Device, buffer: vulkan.Buffer) -> vulkan.Buffer:
    copy = device._allocate(buffer.nbytes)
    if buffer.nbytes:
        device._queue.run(_transfer(0, 0, buffer.nbytes), [buffer, copy], False)
    return copy


def download(device: Device, buffer: vulkan.Buffer, begin: int, end: int) -> NumpyArray:
    """Bytes of `buffer`, once the work before this call has finished."""
    data = _download(device, buffer, begin, end, device.scheduler.sync)
    device.scheduler._errors.note_read(buffer)
    return data


def download_constant(device: Device, buffer: vulkan.Buffer, begin: int, end: int) -> NumpyArray:
    """Bytes of a buffer that no kernel writes. It raises none of the kernels' errors."""
    return _download(device, buffer, begin, end, device._queue.sync)


def _download(
    device: Device, buffer: vulkan.Buffer, begin: int, end: int, wait: Callable[[], None]
) -> NumpyArray:
    """The device sends each chunk while the host copies the one before."""
    nbytes = end - begin
    size = min(max(ceil_div(nbytes, 2), THREADED_BYTES), CHUNK_BYTES)

    def request(start: int) -> vulkan.Buffer:
        count = min(size, nbytes - start)
        staging = device._allocate(count, on_host=True)
        if device._queue.run(_transfer(begin + start, 0, count), [buffer, staging], True):
            device._queue.submit_deferred()
        return staging

    requests = map(request, range(0, nbytes, size))
    coming, start = next(requests, None), 0
    data = np.empty(nbytes, np.uint8)  # while the device works
    while coming:
        wait()
        arrived, coming = coming, next(requests, None)
        copy_into(data[start : start + size], arrived.host_bytes())
        start += size
    return data
