"""Copies within the host's memory. Large ones take several threads."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from gcops_native import vulkan

from gcops.core.constant import bytes_of
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import host_memory
from gcops.core.shapes import ceil_div

COPYING_THREADS = 4
THREADED_BYTES = 1 << 20  # fewer are copied in the time that it takes to wake a thread
THREADED_STRIDED_BYTES = 8 << 20  # those threads are Python's, and start anew
CACHE_LINE_BYTES = 64
STRIP = 16  # columns of a transpose that are copied at a time
MIN_STRIP_ROWS = 128  # a shorter strip costs more in Python than it saves


def copy_into(target: NumpyArray, source: NumpyArray) -> None:
    """`target[...] = source`, for a contiguous target of the same shape and dtype."""
    if not source.flags.c_contiguous:
        _copy_strided(target, source)
    elif source.nbytes < THREADED_BYTES:
        target[...] = source
    else:
        vulkan.copy_bytes(bytes_of(target), bytes_of(source))


def contiguous_copy(array: NumpyArray) -> NumpyArray:
    result = np.empty(array.shape, array.dtype)
    copy_into(result, array)
    return result


def _copy_strided(target: NumpyArray, source: NumpyArray) -> None:
    def copy_parts(parts: Iterable[tuple[slice, ...]]) -> None:
        for part in parts:
            target[part] = source[part]

    threads = COPYING_THREADS if source.nbytes > THREADED_STRIDED_BYTES else 1
    parts = _parts_of(source, threads)
    if threads == 1:
        copy_parts(parts)
        return
    share = ceil_div(len(parts), threads)
    with host_memory("upload"), ThreadPoolExecutor(threads) as pool:
        list(pool.map(copy_parts, (parts[n : n + share] for n in range(0, len(parts), share))))


def _parts_of(array: NumpyArray, fewest: int) -> list[tuple[slice, ...]]:
    """NumPy misses the cache at each element of a transpose. Strips are much faster."""
    is_tall = array.size >= MIN_STRIP_ROWS * max(array.shape[-1], MIN_STRIP_ROWS)
    if is_tall and abs(array.strides[-1]) >= CACHE_LINE_BYTES:
        axis, step = array.ndim - 1, STRIP
    else:
        axis, step = 0, ceil_div(len(array), fewest)
    starts = range(0, array.shape[axis], step)
    return [(*[slice(None)] * axis, slice(start, start + step)) for start in starts]
