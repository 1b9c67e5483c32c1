"""Weights: large constants that live on a device, and are read back when the host needs them.

Planning a model transposes, scales and narrows its weights. All that is lazy: a result is computed
when a plan binds it, and then takes the place of the weight that it is made from.
"""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, TypeAlias

import numpy as np
from gcops_native import vulkan

from gcops.core.constant import SMALL_BYTES, Constant, interned, strided
from gcops.core.dtypes import NIBBLES, NumpyArray
from gcops.core.errors import host_memory
from gcops.core.nibbles import pack_nibbles, unpack_nibbles
from gcops.core.shapes import merge_axes
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.runtime.device import Device
from gcops.runtime.transfers import COPYING_THREADS, Reader, download_constant, stream

Upload: TypeAlias = Callable[[NumpyArray], vulkan.Buffer]


class WeightStore:
    """Where one model's weights are kept: its device, and a file for those that no plan binds."""

    def __init__(self, device: Device) -> None:
        self.device, self.lock = device, threading.RLock()
        self._file: IO[bytes] | None = None

    def fill(self, readers: Mapping[Weight, Reader]) -> None:
        """Streams each weight to the device. A file is read faster by several threads."""
        if not readers:
            return
        with host_memory("reading weights"), ThreadPoolExecutor(COPYING_THREADS) as pool:
            list(pool.map(Weight.fill, readers, readers.values()))
        self.device._queue.release_memory()  # the staging buffers

    def spill(self, values: NumpyArray) -> Callable[[], NumpyArray]:
        """Writes `values` to a temporary file with no name, and returns what reads them again."""
        dtype, shape = values.dtype, values.shape
        if dtype in NIBBLES:
            packed = self.spill(pack_nibbles(values))
            return lambda: unpack_nibbles(packed(), shape, dtype)
        try:
            with self.lock:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="gcops-")  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                file, start = self._file, self._file.seek(0, 2)
                file.write(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
                file.flush()
        except OSError:  # the disk is full or read-only, and the model can run without it
            return lambda: values

        def mapped() -> NumpyArray:
            with self.lock:
                return np.asarray(np.memmap(file, dtype, "r", start, shape))

        return mapped


class _OnDevice(Constant):
    """A constant that holds no values. What is derived from it holds none either."""

    __slots__ = ("_store",)

    def __init__(self, store: WeightStore, info: TensorInfo) -> None:
        self.info, self._store = info, store
        self.clear_caches()

    @property
    def values(self) -> NumpyArray:  # type: ignore[override]
        with host_memory("reading a weight back"), self._store.lock:
            return self._read()

    def _read(self) -> NumpyArray:
        raise NotImplementedError

    def _bind(self, upload: Upload) -> vulkan.Buffer:
        raise NotImplementedError

    def _vacate(self) -> None:
        """Leaves the device, unless a plan binds it."""
        raise NotImplementedError

    def uploaded(self, device: object, upload: Upload) -> object:
        if device is not self._store.device:
            return super().uploaded(device, upload)
        with host_memory("folding constants"), self._store.lock:
            return self._bind(upload)

    def row_major(self) -> Constant:
        return self

    def derived_from(
        self, info: TensorInfo, compute: Callable[[], NumpyArray], sources: Sequence[Constant]
    ) -> Constant:
        if info.nbytes <= SMALL_BYTES:
            return interned(compute())
        return Weight(self._store, info, compute, sources)


class Weight(_OnDevice):
    """A weight of a model's file, or with `compute`, one that is made of `sources`."""

    __slots__ = ("_buffers", "_compute", "_is_bound")

    def __init__(
        self,
        store: WeightStore,
        info: TensorInfo,
        compute: Callable[[], NumpyArray] | None = None,
        sources: Sequence[Constant] = (),
    ) -> None:
        super().__init__(store, info)
        self._compute, self._sources = compute, sources
        # Each holds all its elements, in the order of a view.
        self._buffers: dict[TensorInfo, vulkan.Buffer] = {}
        self._is_bound = False

    def fill(self, reader: Reader) -> None:
        self._buffers[_merged(self.info)] = stream(self._store.device, self.nbytes, reader)

    def spill(self, values: NumpyArray) -> None:
        """Gives it its values, which are not to take room on the device before a plan binds it."""
        self._compute = self._store.spill(values)

    @property
    def stored_bytes(self) -> int:
        return self.nbytes

    def viewed(self, info: TensorInfo) -> Constant:
        if info == self.info:
            return self
        if info.nbytes <= SMALL_BYTES:
            return super().viewed(info)
        return self.cached(info, lambda: _WeightView(self, info))

    def _read(self) -> NumpyArray:
        if not self._buffers:
            assert self._compute is not None
            return self._compute()
        order, buffer = next(iter(self._buffers.items()))
        stored = download_constant(self._store.device, buffer).view(self.dtype)
        if order.is_dense:
            return stored.reshape(self.shape)
        values = np.empty(self.shape, self.dtype)
        strided(values, order)[...] = stored.reshape(order.shape)
        return values

    def _bind(self, upload: Upload, view: TensorInfo | None = None) -> vulkan.Buffer:
        """Its elements in the order of `view`, which has each of them once."""
        order = _merged((view or self.info).reinterpreted(self.dtype))
        if order not in self._buffers:
            self._vacate_sources()
            buffer = upload(strided(self._read(), order))
            if not self._is_bound:
                self._buffers.clear()
            self._buffers[order] = buffer
        self._is_bound = True
        return self._buffers[order]

    def _vacate(self) -> None:
        if self._buffers and not self._is_bound:
            self.spill(self._read())
            self._buffers.clear()
        self._vacate_sources()

    def _vacate_sources(self) -> None:
        for source in self._sources:
            if isinstance(source, _OnDevice):
                source._vacate()


class _WeightView(_OnDevice):
    """The elements of a weight that `view` selects."""

    __slots__ = ("_part", "_view", "_whole")

    def __init__(self, whole: Weight, view: TensorInfo) -> None:
        super().__init__(whole._store, view.dense())
        self._whole, self._view = whole, view
        self._part: vulkan.Buffer | None = None

    @property
    def _is_whole(self) -> bool:
        return self.size == self._whole.size and _is_permutation(self._view)

    @property
    def stored_bytes(self) -> int:
        return _compacted(self._view).nbytes

    @property
    def extremes(self) -> tuple[float, float]:
        same_values = self._is_whole and self.dtype == self._whole.dtype
        return self._whole.extremes if same_values else super().extremes

    def compact(self) -> Constant:
        if self.stored_bytes == self.nbytes:
            return self
        return self._whole.viewed(_compacted(self._view))

    def viewed(self, info: TensorInfo) -> Constant:
        """A view of the weight itself where strides allow, so that `w.T.T` is `w`."""
        if info == self.info:
            return self
        if self._view.is_dense:
            return self._whole.viewed(info.moved(self._view.offset))
        if info.size == self.size and _is_permutation(info):
            order = info.memory_order
            if (stored := self._view.reshaped(info.permuted(order).shape)) is not None:
                axes = [order.index(axis) for axis in range(info.ndim)]
                return self._whole.viewed(stored.permuted(axes).reinterpreted(info.dtype))
        return super().viewed(info)

    def _read(self) -> NumpyArray:
        return strided(self._whole.values, self._view)

    def _bind(self, upload: Upload) -> vulkan.Buffer:
        if self._is_whole:
            return self._whole._bind(upload, self._view)
        if self._part is None:
            self._vacate()
            self._part = upload(self._read())
        return self._part

    def _vacate(self) -> None:
        self._whole._vacate()


def _merged(view: TensorInfo) -> TensorInfo:
    """Equal for views that list the same elements in the same order."""
    shape, (strides,) = merge_axes(view.shape, [view.strides])
    return dense_info(shape, view.dtype).strided(shape, strides, view.offset)


def _is_permutation(view: TensorInfo) -> bool:
    """Whether `view` has each of the first `view.size` elements once."""
    return view.offset == 0 and view.permuted(view.memory_order).is_dense


def _compacted(view: TensorInfo) -> TensorInfo:
    shape = [n if stride else 1 for n, stride in zip(view.shape, view.strides, strict=True)]
    return view.strided(shape, view.strides)
