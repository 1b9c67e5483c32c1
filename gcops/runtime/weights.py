"""Weights: large constants that live on a device, and are read back when the host needs them.

Planning a model transposes, scales and narrows its weights. All that is lazy: a result is computed
when a plan binds it, and then takes the place of the weight that it is made from.
"""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Literal, TypeAlias

import numpy as np
from gcops_native import vulkan

from gcops.core.constant import SMALL_BYTES, Constant, interned, strided
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import host_memory
from gcops.core.shapes import merge_axes
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.runtime.device import Device
from gcops.runtime.transfers import (
    Reader,
    download_constant,
    reader_of,
    release_staging,
    stream,
    upload,
    upload_each,
)

SPILL_CHUNK_BYTES = 1 << 20

Upload: TypeAlias = Callable[[NumpyArray], vulkan.Buffer]
# What plans will probably bind: a view with each element once, or only what is computed from it.
Forecast: TypeAlias = TensorInfo | Literal["folded"]


class WeightStore:
    """Where one model's weights are kept: its device, and a file for those that no plan binds."""

    def __init__(self, device: Device) -> None:
        self.device, self._lock = device, threading.Lock()
        self._file: IO[bytes] | None = None
        self._end = 0

    def fill(self, readers: Mapping[Weight, Reader], forecasts: Mapping[Weight, Forecast]) -> None:
        """Gives each weight its values."""
        nbytes = sum(x.nbytes for x in readers)
        with host_memory("reading weights"):
            upload_each(lambda x: x.fill(readers[x], forecasts.get(x)), readers, nbytes)
        release_staging(self.device, nbytes)

    def spill(self, nbytes: int, read: Reader) -> Reader:
        """Copies bytes to a temporary file with no name, and returns what reads them again."""
        try:
            file, offset = self._append(nbytes, read)
        except OSError:  # the disk is full or read-only, and the model can run without it
            return reader_of(_bytes_from(read, 0, nbytes))

        def read_again(start: int, target: NumpyArray) -> None:
            with self._lock:
                file.seek(offset + start)
                file.readinto(target.data)  # type: ignore[attr-defined]

        return read_again

    def _append(self, nbytes: int, read: Reader) -> tuple[IO[bytes], int]:
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="gcops-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            file, start = self._file, self._end
            self._end += nbytes
        chunk = np.empty(min(nbytes, SPILL_CHUNK_BYTES), np.uint8)
        for done in range(0, nbytes, chunk.size):
            read(done, part := chunk[: nbytes - done])
            with self._lock:
                file.seek(start + done)
                file.write(part.data)
                file.flush()
        return file, start


class _OnDevice(Constant):
    """A constant that holds no values. What is derived from it holds none either."""

    __slots__ = ("_lock", "_store")

    def __init__(self, store: WeightStore, info: TensorInfo) -> None:
        self.info, self._store = info, store
        self._lock = threading.RLock()  # taken before those of its sources, and never after
        self.clear_caches()

    @property
    def values(self) -> NumpyArray:  # type: ignore[override]
        with host_memory("reading a weight back"), self._lock:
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
        with host_memory("folding constants"), self._lock:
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

    __slots__ = ("_buffers", "_compute", "_is_bound", "_spilled")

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
        self._spilled: Reader | None = None
        self._is_bound = False

    def fill(self, read: Reader, forecast: Forecast | None = None) -> None:
        """A right `forecast` saves the first run from reading it back."""
        device = self._store.device
        if forecast is None:
            self._buffers[_merged(self.info)] = stream(device, self.nbytes, read)
        elif isinstance(forecast, TensorInfo):
            values = strided(_bytes_from(read, 0, self.nbytes), forecast)
            self._buffers[_merged(forecast)] = upload(device, values)
        else:
            self._spilled = self._store.spill(self.nbytes, read)

    @property
    def stored_bytes(self) -> int:
        return self.nbytes

    def viewed(self, info: TensorInfo) -> Constant:
        if info == self.info:
            return self
        if info.nbytes <= SMALL_BYTES:
            return self.derive(info, info, lambda: self._read_part(info))
        return self.cached(info, lambda: _WeightView(self, info))

    def _read_part(self, view: TensorInfo) -> NumpyArray:
        """A loop may take one row at a time, and must not wait for the whole weight each time."""
        begin, end = view.span
        with self._lock:
            if (buffer := self._buffers.get(_merged(self.info))) is not None:
                data = download_constant(self._store.device, buffer, begin, end)
            elif self._spilled:
                data = _bytes_from(self._spilled, begin, end)
            else:
                return strided(self._read(), view)
        return strided(data, view.moved(-begin // view.dtype.itemsize))

    def _read(self) -> NumpyArray:
        if self._spilled:
            return strided(_bytes_from(self._spilled, 0, self.nbytes), self.info)
        if not self._buffers:
            assert self._compute is not None
            return self._compute()
        order, buffer = next(iter(self._buffers.items()))
        stored = download_constant(self._store.device, buffer, 0, self.nbytes).view(self.dtype)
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
            values = self._read()
            if not self._is_bound:
                # Its memory is then free for the upload. If that fails, the values stay here.
                self._compute = lambda: values
                self._buffers.clear()
            self._buffers[order] = upload(strided(values, order))
        self._is_bound, self._compute, self._spilled = True, None, None
        return self._buffers[order]

    def _vacate(self) -> None:
        with self._lock:
            if self._buffers and not self._is_bound:
                self._spilled = self._store.spill(self.nbytes, reader_of(self._read()))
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

    def within(self, alignment: int) -> tuple[Constant, TensorInfo]:
        """A run of rows needs no copy, as the first positions of a table are for each length."""
        view = self._view
        if view.is_dense and view.span[0] % alignment == 0 and self.size < self._whole.size:
            return self._whole, self.info.moved(view.offset)
        return super().within(alignment)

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
        return self._whole._read_part(self._view)

    def _bind(self, upload: Upload) -> vulkan.Buffer:
        if self._is_whole:
            with self._whole._lock:
                return self._whole._bind(upload, self._view)
        if self._part is None:
            self._vacate()
            self._part = upload(self._read())
        return self._part

    def _vacate(self) -> None:
        self._whole._vacate()


def _bytes_from(read: Reader, begin: int, end: int) -> NumpyArray:
    data = np.empty(end - begin, np.uint8)
    read(begin, data)
    return data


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
