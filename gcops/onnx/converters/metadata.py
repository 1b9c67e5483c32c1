"""Operators that read only a shape."""

import gcops as gc
from gcops.core.array import Array
from gcops.onnx.registry import converter


@converter("Shape")
def shape_(x: Array, *, start: int = 0, end: int | None = None) -> Array:
    return gc.shape(x) if (start, end) == (0, None) else gc.shape(x)[start:end]


@converter("Size")
def size(x: Array) -> Array:
    return gc.size(x)
