"""Bytes to and from the device, through pooled staging memory."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
from gcops_native import vulkan

from gcops.core.dtypes import NumpyArray
from gcops.core.errors import host_memory
from gcops.core.tensor_info import TensorInfo
from gcops.runtime.device import Device

CHUNK_BYTES = 8 << 20
DOWNLOAD_CHUNK_BYTES = 64 << 20  # each costs a wait
COPYING_THREADS = 4
UNFLUSHED_BYTES = 64 << 10  # smaller uploads go in the submit that uses them


@lru_cache(maxsize=256)
def _transfer(source_offset: int, target_offset: int, nbytes: int) -> vulkan.Commands:
    source = vulkan.Operand(0, source_offset, nbytes, vulkan.Access.READ)
    target = vulkan.Operand(1, target_offset, nbytes, vulkan.Access.WRITE)
    return vulkan.Commands([vulkan.Transfer(source, target)])


def stage(device: Device, array: NumpyArray) -> vulkan.Buffer:
    """A host buffer that holds `array` in row-major order."""
    staging = device._allocate(array.nbytes, on_host=True)
    target = np.ndarray(array.shape, array.dtype, staging.host_bytes().data)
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
    staged = np.ndarray(info.shape, info.dtype, staging.host_bytes().data)
    if staged.nbytes <= UNFLUSHED_BYTES:  # host_memory() would cost more than so small a copy
        return staged.copy()
    with host_memory("read-back"):
        return staged.copy()


def upload(device: Device, array: NumpyArray) -> vulkan.Buffer:
    buffer = device._allocate(array.nbytes)
    if not array.flags.c_contiguous:
        with host_memory("upload"):
            array = np.ascontiguousarray(array)
    data = array.reshape(-1).view(np.uint8)
    for start in range(0, data.size, CHUNK_BYTES):
        chunk = data[start : start + CHUNK_BYTES]
        commands = _transfer(0, start, chunk.size)
        flush = chunk.size > UNFLUSHED_BYTES
        if device._queue.run(commands, [stage(device, chunk), buffer], flush):
            device._queue.submit_deferred()  # deferred submits would pile up staging memory
    return buffer


def clone(device: Device, buffer: vulkan.Buffer) -> vulkan.Buffer:
    copy = device._allocate(buffer.nbytes)
    if buffer.nbytes:
        device._queue.run(_transfer(0, 0, buffer.nbytes), [buffer, copy], False)
    return copy


def download(device: Device, buffer: vulkan.Buffer, begin: int, end: int) -> NumpyArray:
    """Bytes of `buffer`, once the work before this call has finished."""
    data = np.empty(end - begin, np.uint8)
    for start in range(0, data.size, DOWNLOAD_CHUNK_BYTES):
        chunk = data[start : start + DOWNLOAD_CHUNK_BYTES]
        staging = device._allocate(chunk.size, on_host=True)
        device._queue.run(_transfer(begin + start, 0, chunk.size), [buffer, staging], False)
        device.scheduler.sync()
        chunk[:] = staging.host_bytes()
    device.scheduler._errors.note_read(buffer)
    return data
