"""Constants, ranges and identity matrices."""

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import current
from gcops.core.constant import Constant
from gcops.core.dims import has_dims
from gcops.core.dtypes import INT32, INT64, DType, compute_dtype
from gcops.core.errors import ShapeError
from gcops.core.shapes import replaced
from gcops.onnx.registry import converter, ints, number
from gcops.ops.creation import range_count


def positions_along(axis: int, rank: int, count: int, dtype: DType = INT64) -> Array:
    """0, 1, 2 and so on along `axis`, ready to broadcast on the other axes."""
    return gc.reshape(gc.arange(count, dtype=dtype), replaced((1,) * rank, axis, count))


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
        return Constant(np.array(value_floats if value_float is None else value_float, np.float32))
    return Constant(np.array(value_ints if value_int is None else value_int, np.int64))


@converter("ConstantOfShape")
def constant_of_shape(shape: Array, *, value: Array | None = None) -> Array:
    if value is None:
        return gc.zeros(ints(shape), np.float32)
    return gc.full(ints(shape), number(value), value.dtype)


@converter("Range", ignores=["stash_type"])
def range_(start: Array, limit: Array, delta: Array) -> Array:
    # Only the count comes from values that are read back.
    count = range_count(*_bounds(start, limit, delta))
    dtype = compute_dtype(start.dtype)
    first, increment = (gc.astype(x, dtype) for x in (start, delta))
    values = gc.arange(count, dtype=dtype) * increment + first
    return gc.astype(gc.reshape(values, count), start.dtype)


def _bounds(*arrays: Array) -> list[float]:
    """Floats that were cast from a shape count as integers, which can be symbolic."""
    known = [items[0] for items in map(current().known_extents, arrays) if len(items) == 1]
    return [*(known if len(known) == len(arrays) and has_dims(known) else map(number, arrays))]


@converter("EyeLike")
def eye_like(x: Array, *, dtype: DType | None = None, k: int) -> Array:
    if x.ndim != 2:
        raise ShapeError(f"needs a matrix, got shape {x.shape}")
    rows, columns = (gc.arange(extent, dtype=INT32) for extent in x.shape)
    diagonal = min(max(k, -x.shape[0]), x.shape[1])
    return gc.astype(rows[:, None] + diagonal == columns, x.dtype if dtype is None else dtype)
