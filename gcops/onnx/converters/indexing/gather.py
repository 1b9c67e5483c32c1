"""Operators that pick elements by index."""

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import constant_of
from gcops.core.dims import is_dim
from gcops.core.errors import ShapeError
from gcops.core.shapes import as_axes, as_axis, replaced
from gcops.onnx.converters.creation import positions_along
from gcops.onnx.registry import converter, number
from gcops.ops.indexing.kernels import check_other_axes
from gcops.ops.indexing.nonzero import coordinates
from gcops.ops.movement.views import FULL_SLICE, slice_axis


@converter("Gather")
def gather(x: Array, indices: Array, *, axis: int) -> Array:
    if indices.ndim == 0 and constant_of(indices) is not None:
        return slice_axis(x, as_axis("gather", axis, x.ndim), indices.item())
    return gc.take(x, indices, axis)


@converter("GatherElements")
def gather_elements(x: Array, indices: Array, *, axis: int) -> Array:
    return gc.take_along_axis(corner(x, indices, axis), indices, axis)


def corner(x: Array, indices: Array, axis: int) -> Array:
    """The part of `x` that `indices` cover. ONNX lets them be smaller, and doesn't broadcast."""
    axis = as_axis("gather_elements", axis, x.ndim)
    check_other_axes("gather_elements", x.shape, indices.shape, axis)
    return gc.index(
        x, tuple(FULL_SLICE if n == axis else slice(k) for n, k in enumerate(indices.shape))
    )


@converter("GatherND")
def gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    return gc.gather_nd(x, indices, batch_dims)


@converter("OneHot")
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int) -> Array:
    axis, classes = as_axis("one_hot", axis, indices.ndim + 1), number(depth)
    classes = classes if is_dim(classes) else int(classes)
    if values.shape != (2,) or classes < 1:
        raise ShapeError(f"needs two values and a positive depth, got {values!r} and {classes}")
    labels = gc.expand_dims(gc.astype(indices, np.int64), axis)
    if indices.dtype.kind != "u":
        labels = gc.where(labels < 0, labels + classes, labels)
    class_ids = positions_along(axis, labels.ndim, classes)
    return gc.where(labels == class_ids, values[1], values[0])


@converter("ReverseSequence")
def reverse_sequence(x: Array, lengths: Array, *, batch_axis: int, time_axis: int) -> Array:
    batch, time = as_axes("reverse_sequence", (batch_axis, time_axis), x.ndim)
    if lengths.shape != (x.shape[batch],):
        raise ShapeError(
            f"needs a length for each index along axis {batch} of {x!r}, got {lengths!r}"
        )
    ones = (1,) * x.ndim
    times = positions_along(time, x.ndim, x.shape[time], lengths.dtype)
    mirrored = gc.reshape(lengths, replaced(ones, batch, x.shape[batch])) - (times + 1)
    return gc.take_along_axis(x, gc.where(mirrored >= 0, mirrored, times), time)


@converter("NonZero")
def non_zero(x: Array) -> Array:
    return coordinates(x) if x.ndim else coordinates(gc.reshape(x, 1))[:0]


@converter("Compress")
def compress(x: Array, condition: Array, *, axis: int | None = None) -> Array:
    if condition.ndim != 1:
        raise ShapeError(f"needs a vector as the condition, got {condition!r}")
    return gc.take(x, coordinates(condition)[0], axis)
