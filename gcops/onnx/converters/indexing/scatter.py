"""Operators that place elements by index."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

import gcops as gc
from gcops.core.array import Array, operand
from gcops.core.backend import apply
from gcops.core.dtypes import INT64, check_kind, compute_dtype, is_float
from gcops.core.errors import ShapeError
from gcops.core.shapes import as_axis, replaced
from gcops.onnx.converters.creation import positions_along
from gcops.onnx.converters.indexing.gather import gather_elements
from gcops.onnx.registry import converter
from gcops.ops.nn.cache import UpdatedCache

Reduction: TypeAlias = Literal["none", "add", "mul", "max", "min", "mean"]
Put: TypeAlias = Callable[[Array, Array, str | None], Array]

REDUCTIONS = {"none": None, "add": "add", "mul": "multiply", "max": "max", "min": "min"}


@converter("Scatter", "ScatterElements")
def scatter_elements(
    x: Array, indices: Array, updates: Array, *, axis: int, reduction: Reduction = "none"
) -> Array:
    def put(x: Array, values: Array, reduction: str | None) -> Array:
        return apply(gc.ops.PutAlongAxis(reduction, axis), x, indices, values)

    if reduction == "mean":
        return _mean(x, updates, put, lambda x: gather_elements(x, indices, axis=axis))
    return put(x, updates, REDUCTIONS[reduction])


@converter("ScatterND")
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: Reduction = "none") -> Array:
    def put(x: Array, values: Array, reduction: str | None) -> Array:
        return gc.scatter_nd(x, indices, values, reduction)

    if reduction == "mean":
        return _mean(x, updates, put, lambda x: gc.gather_nd(x, indices))
    return put(x, updates, REDUCTIONS[reduction])


def _mean(x: Array, updates: Array, put: Put, pick: Callable[[Array], Array]) -> Array:
    """Each term is divided before the sum, which then can't overflow."""
    check_kind("mean", x.dtype, "iuf")
    dtype = compute_dtype(x.dtype) if is_float(x.dtype) else np.dtype(f"{x.dtype.kind}8")
    counts = gc.astype(put(gc.ones(x.shape, INT64), gc.ones(updates.shape, INT64), "add"), dtype)
    first, others, divisors = gc.astype(x, dtype), gc.astype(updates, dtype), pick(counts)
    if is_float(x.dtype):
        return gc.astype(put(first / counts, others / divisors, "add"), x.dtype)
    whole = put(first // counts, others // divisors, "add")
    left_over = put(first % counts, others % divisors, "add")
    return gc.astype(whole + left_over // counts, x.dtype)


@converter("TensorScatter")
def tensor_scatter(
    cache: Array,
    update: Array,
    starts: Array | None = None,
    *,
    axis: int,
    mode: Literal["linear", "circular"],
) -> Array:
    axis = as_axis("tensor_scatter", axis, cache.ndim)
    if (
        axis == 0
        or update.ndim != cache.ndim
        or replaced(update.shape, axis) != replaced(cache.shape, axis)
        or update.shape[axis] > cache.shape[axis]
        or (starts is not None and starts.shape != cache.shape[:1])
    ):
        raise ShapeError(
            "needs an update that is shorter only along an axis after the first, and a start for "
            f"each sample; got cache {cache!r}, update {update!r}, starts {starts!r}, axis {axis}"
        )
    if starts is None or mode == "linear":
        return apply(UpdatedCache(axis), cache, update, operand(0) if starts is None else starts)
    offsets = positions_along(axis, cache.ndim, update.shape[axis])
    positions = gc.reshape(starts, replaced((1,) * cache.ndim, 0, starts.size)) + offsets
    return gc.put_along_axis(cache, positions % cache.shape[axis], update, axis)
