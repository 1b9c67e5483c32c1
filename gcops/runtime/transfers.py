"""Bytes to and from the device, through pooled staging memory."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeAlias, TypeVar

import numpy as np
from gcops_native import vulkan

from gcops.core.dtypes import NumpyArray
from gcops.core.errors import host_memory
from gcops.core.shapes import next_power_of_two
from gcops.core.tensor_info import TensorInfo
from gcops.runtime.device import Device

T = TypeVar("T")

CHUNK_BYTES = 8 << 20
DOWNLOAD_CHUNK_BYTES = 64 << 20  # each costs a wait
LARGE_UPLOAD_BYTES = 128 << 20
COPYING_THREADS = 4
THREADED_UPLOAD_BYTES = 64 << 20
CACHE_LINE_BYTES = 64
STRIP = 16  # columns of a transpose that are copied at a time
MIN_STRIP_ROWS = 128  # a shorter strip costs more in Python than it saves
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
    if array.nbytes > CHUNK_BYTES:
        # One core copies at a fifth of the rate of the bus.
        targets, sources = (np.array_split(x, COPYING_THREADS) for x in (target, array))
        with host_memory("upload"), ThreadPoolExecutor(COPYING_THREADS) as pool:
            list(pool.map(np.copyto, targets, sources))
    else:
        target[...] = array
    return staging


def unstage(staging: vulkan.Buffer, info: TensorInfo) -> NumpyArray:
    """A copy of the contiguous array in a host buffer."""
    staged = np.ndarray(info.shape, info.dtype, staging.host_bytes())
    if staged.nbytes <= UNFLUSHED_BYTES:  # host_memory() would cost more than so small a copy
        return staged.copy()
    with host_memory("read-back"):
        return staged.copy()


def upload(device: Device, array: NumpyArray) -> vulkan.Buffer:
    return stream(device, array.nbytes, reader_of(array))


def reader_of(array: NumpyArray) -> Reader:
    """Reads the bytes of `array` in row-major order."""
    if not array.flags.c_contiguous:
        with host_memory("upload"):
            array = _row_major(array)
    data = array.reshape(-1).view(np.uint8)
    return lambda start, target: np.copyto(target, data[start : start + target.size])


def _row_major(array: NumpyArray) -> NumpyArray:
    """NumPy misses the cache at each element of a transpose. Strips are much faster."""
    is_tall = array.size >= MIN_STRIP_ROWS * max(array.shape[-1], MIN_STRIP_ROWS)
    if not is_tall or abs(array.strides[-1]) < CACHE_LINE_BYTES:
        return np.ascontiguousarray(array)
    result = np.empty(array.shape, array.dtype)

    def copy_strips(starts: Iterable[int]) -> None:
        for start in starts:
            result[..., start : start + STRIP] = array[..., start : start + STRIP]

    starts = range(0, array.shape[-1], STRIP)
    if array.nbytes <= CHUNK_BYTES:
        copy_strips(starts)
    else:
        with ThreadPoolExecutor(COPYING_THREADS) as pool:
            list(pool.map(copy_strips, np.array_split(starts, COPYING_THREADS)))
    return result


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
    data = np.empty(end - begin, np.uint8)
    for start in range(0, data.size, DOWNLOAD_CHUNK_BYTES):
        chunk = data[start : start + DOWNLOAD_CHUNK_BYTES]
        staging = device._allocate(chunk.size, on_host=True)
        device._queue.run(_transfer(begin + start, 0, chunk.size), [buffer, staging], False)
        wait()
        chunk[:] = staging.host_bytes()
    return data
