"""Between the (B, S, H * D) of a model's activations and the (B, H, S, D) of attention."""

import gcops as gc
from gcops.core.array import Array
from gcops.core.errors import ShapeError


def split_heads(x: Array, heads: int) -> Array:
    if x.ndim != 3 or heads < 1 or x.shape[2] % heads:
        raise ShapeError(f"needs (batch, length, a multiple of {heads} heads), got {x.shape}")
    return gc.permute_dims(gc.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), (0, 2, 1, 3))


def merge_heads(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return gc.reshape(gc.permute_dims(x, (0, 2, 1, 3)), (batch, length, heads * size))
