"""Constants, and operators that read or change only a shape."""

import math

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.errors import ShapeError
from gcops.core.shapes import as_axes
from gcops.onnx.registry import Ints, converter, ints, number
from gcops.onnx.tensors import constant


@converter("Constant")
def constant_(
    *,
    value: Array | None = None,
    value_float: float | None = None,
    value_floats: tuple[float, ...] | None = None,
    value_int: int | None = None,
    value_ints: tuple[int, ...] | None = None,
) -> Array:
    if value is not None:
        return value
    if value_float is not None or value_floats is not None:
        return constant(np.array(value_floats if value_float is None else value_float, np.float32))
    return constant(np.array(value_ints if value_int is None else value_int, np.int64))


@converter("ConstantOfShape")
def constant_of_shape(shape: Array, *, value: Array | None = None) -> Array:
    if value is None:
        return gc.zeros(ints(shape), np.float32)
    return gc.full(ints(shape), number(value), value.dtype)


@converter("Identity")
def identity(x: Array) -> Array:
    return x


@converter("Reshape")
def reshape(x: Array, shape: Array, *, allowzero: bool = False) -> Array:
    extents = ints(shape)
    if not allowzero:
        if 0 in extents[x.ndim :]:
            raise ShapeError(f"a 0 in {extents} copies an extent that {x.shape} lacks")
        extents = tuple(extent or x.shape[axis] for axis, extent in enumerate(extents))
    return gc.reshape(x, extents)


@converter("Flatten")
def flatten(x: Array, *, axis: int) -> Array:
    if abs(axis) > x.ndim:
        raise ShapeError(f"axis {axis} is out of range for {x.ndim} dimensions")
    return gc.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@converter("Squeeze")
def squeeze(x: Array, axes: Ints | None = None) -> Array:
    ones = [axis for axis, extent in enumerate(x.shape) if extent == 1]
    dropped = ones if axes is None else as_axes("squeeze", ints(axes), x.ndim)
    if not set(dropped) <= set(ones):
        raise ShapeError(f"axes {dropped} of shape {x.shape} must have one element each")
    return gc.reshape(x, [extent for axis, extent in enumerate(x.shape) if axis not in dropped])


@converter("Unsqueeze")
def unsqueeze(x: Array, axes: Ints) -> Array:
    added, extents = ints(axes), list(x.shape)
    for axis in sorted(as_axes("unsqueeze", added, x.ndim + len(added))):
        extents.insert(axis, 1)
    return gc.reshape(x, extents)


@converter("Shape")
def shape_(x: Array, *, start: int = 0, end: int | None = None) -> Array:
    return gc.shape(x) if (start, end) == (0, None) else gc.shape(x)[start:end]


@converter("Size")
def size(x: Array) -> Array:
    return gc.size(x)
