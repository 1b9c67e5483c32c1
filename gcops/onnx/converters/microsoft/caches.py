"""The forms of GroupQueryAttention's caches that save memory: quantized, and sliding."""

from typing import NamedTuple

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import FLOAT32, INT8, INT32, UINT8, DType
from gcops.core.errors import ModelError

NIBBLE_ZERO = 8


class Quantization(NamedTuple):
    """With no scale there is none. Elements of 4 bits share bytes, the first in the low half."""

    scale: Array | None
    bits: int

    @staticmethod
    def of(kind: str, scale: Array | None, bits: int, heads: int) -> "Quantization":
        if kind == "NONE":
            return Quantization(None, bits)
        if scale is None:
            raise ModelError(f"a cache that is quantized {kind} needs its scale")
        return Quantization(gc.reshape(scale, () if scale.size == 1 else (heads, 1, -1)), bits)

    def stored(self, rows: Array) -> Array:
        if self.scale is None:
            return rows
        levels = gc.round(gc.astype(rows, FLOAT32) / gc.astype(self.scale, FLOAT32))
        if self.bits != 4:
            return gc.astype(gc.clip(levels, -128, 127), INT8)
        nibbles = gc.clip(levels + NIBBLE_ZERO, 0, 15)
        return gc.astype(nibbles[..., ::2] + 16 * nibbles[..., 1::2], UINT8)

    def loaded(self, cache: Array, dtype: DType) -> Array:
        if self.scale is None:
            return cache
        levels = gc.astype(cache, FLOAT32)
        if self.bits == 4:
            high = gc.floor(levels / 16)
            pairs = gc.stack([levels - 16 * high, high], -1) - NIBBLE_ZERO
            levels = gc.reshape(pairs, (*cache.shape[:3], 2 * cache.shape[3]))
        return gc.astype(levels * gc.astype(self.scale, FLOAT32), dtype)


def evicted(tokens: Array, capacity: int, window: int | None) -> Array:
    """How many of a sample's first `tokens` have left a sliding cache. They go in whole strides."""
    if window is None or capacity < window:
        raise ModelError(f"a sliding cache needs a window within its {capacity} rows, got {window}")
    stride = capacity - window + 1
    return gc.maximum(tokens - window, 0) // stride * stride


def shifted(x: Array, first: Array, count: int, axis: int) -> Array:
    """`count` places along an axis of `x`, from each sample's `first` on. The last one repeats."""
    places = gc.minimum(first[:, None] + gc.arange(count, dtype=INT32), x.shape[axis] - 1)
    places = places[:, None, :, None] if axis == 2 else places[:, None, None]
    x = gc.broadcast_to(x, (*first.shape, *x.shape[1:]))
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    return gc.take_along_axis(x, gc.broadcast_to(places, shape), axis)
