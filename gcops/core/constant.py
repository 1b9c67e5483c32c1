"""Constants: immutable host arrays with an identity, so that each is on a device only once."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from gcops.core.array import HostArray, compacted
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import host_memory
from gcops.core.tensor_info import TensorInfo

# A constant up to this size is cheap to compute and compare again, so it is found by its values.
SMALL_BYTES = 64 << 10


class Constant(HostArray):
    """Takes `values` without a copy, so nothing else may change them. See also `interned`."""

    __slots__ = ("_derived", "_extremes", "_interned", "_is_interned", "_sources", "_uploads")

    def __init__(self, values: ArrayLike) -> None:
        super().__init__(values)
        self.values = self.values.view()
        self.values.flags.writeable = False
        self.clear_caches()

    def clear_caches(self) -> None:
        self._interned: Constant | None = None  # an equal one that stands for it
        self._is_interned = False
        self._extremes: tuple[float, float] | None = None
        self._sources: Sequence[Constant] = ()
        self._derived: WeakValueDictionary[object, Constant] | None = None
        self._uploads: WeakKeyDictionary[object, Any] | None = None

    @property
    def stored_bytes(self) -> int:
        """What it takes on a device, where a broadcast is stored once."""
        return compacted(self.values).nbytes

    @property
    def extremes(self) -> tuple[float, float]:
        """Its least and greatest value. Every plan for a model asks this of every weight."""
        if self._extremes is None:
            stored = compacted(self.values)
            self._extremes = float(stored.min()), float(stored.max())
        return self._extremes

    def uploaded(self, device: object, upload: Callable[[NumpyArray], Any]) -> Any:
        """Its buffer on `device`, which `upload` makes the first time."""
        if self._uploads is None:
            self._uploads = WeakKeyDictionary()
        if device not in self._uploads:
            self._uploads[device] = upload(self.values)
        return self._uploads[device]

    def derive(
        self,
        key: object,
        info: TensorInfo,
        compute: Callable[[], NumpyArray],
        others: Sequence[Constant] = (),
    ) -> Constant:
        """The constant of `info` that `compute` makes of this one and `others`.

        It is cached while it is in use, so plans for several shapes share one copy of a folded or
        repacked weight.
        """
        with host_memory("folding constants"):
            return self.cached(
                (key, *map(id, others)),
                lambda: self.derived_from(info.dense(), compute, (self, *others)),
            )

    def cached(self, key: object, make: Callable[[], Constant]) -> Constant:
        if self._derived is None:
            self._derived = WeakValueDictionary()
        result = self._derived.get(key)
        if result is None:
            result = make()
            if result.nbytes > SMALL_BYTES:
                self._derived[key] = result
        return result

    def derived_from(
        self, info: TensorInfo, compute: Callable[[], NumpyArray], sources: Sequence[Constant]
    ) -> Constant:
        if info.nbytes <= SMALL_BYTES:
            return interned(compute())
        result = Constant(compute())
        result._sources = sources  # keeps the ids in its key from being reused
        return result

    def viewed(self, info: TensorInfo) -> Constant:
        """The elements that `info` selects from this constant, laid out in row-major order."""
        if info == self.info:
            return self
        return self.derive(info, info, lambda: strided(self.row_major().values, info))

    def within(self, alignment: int) -> tuple[Constant, TensorInfo]:
        """The constant that a plan binds for this one, and where in that it lies."""
        return self, self.info

    def row_major(self) -> Constant:
        if self.values.flags.c_contiguous:
            return self
        return self.derive("row major", self.info, lambda: np.array(self.values, order="C"))

    def compact(self) -> Constant:
        """This constant with its broadcast axes cut down to one element."""
        if self.nbytes <= SMALL_BYTES or self.stored_bytes == self.nbytes:
            return self
        stored = HostArray(compacted(self.values))
        return self.derive("compact", stored.info, stored.numpy)


def strided(values: NumpyArray, info: TensorInfo) -> NumpyArray:
    """The view that `info` describes, of `values` in row-major order."""
    size = info.dtype.itemsize
    strides = [stride * size for stride in info.strides]
    offset = info.offset * size if info.size else 0
    return np.ndarray(info.shape, info.dtype, bytes_of(values).data, offset, strides)


_interned: WeakValueDictionary[object, Constant] = WeakValueDictionary()


def interned(array: HostArray | ArrayLike) -> Constant:
    """A constant with the values that `array` has now. Equal arrays give the same one."""
    if not isinstance(array, Constant):
        return _find_or_add(array if isinstance(array, HostArray) else HostArray(array))
    if array._is_interned or array.nbytes > SMALL_BYTES:
        return array
    if array._interned is None:
        array._interned = _find_or_add(array)
    return array._interned


def _find_or_add(host: HostArray) -> Constant:
    with host_memory("copying a constant"):
        stored = host.values if host.nbytes <= SMALL_BYTES else compacted(host.values)
        data = bytes_of(stored)
        key = host.info, stored.shape, zlib.crc32(data.data)
        known = _interned.get(key)
        if known is not None and np.array_equal(data, bytes_of(known.compact().values)):
            return known
        copy = stored.copy()
        whole = copy if copy.shape == host.shape else np.broadcast_to(copy, host.shape)
        constant = _interned[key] = Constant(whole)
    constant._is_interned = True
    return constant


def bytes_of(values: NumpyArray) -> NumpyArray:
    """In row-major order. For a contiguous array, they are a view."""
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)
