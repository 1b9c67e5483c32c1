"""`x[key]`: NumPy's basic indexing, and its advanced indexing with one array."""

from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply, current
from gcops.core.errors import ArgumentError
from gcops.ops.indexing.gather import take
from gcops.ops.movement.views import FULL_SLICE, Slice, expand_ellipsis, permute_dims

__all__ = ["index"]


def index(x: ArrayLike, key: Any) -> Array:
    """`x[key]` as in NumPy: integers, slices, None, Ellipsis and up to one array of integers."""
    x = operand(x)
    parts = current().subscripts(key if isinstance(key, tuple) else (key,))
    arrays = [n for n, part in enumerate(parts) if _is_array(part)]
    if not arrays:
        return apply(Slice(parts), x)
    if len(arrays) > 1:
        raise ArgumentError(f"index: takes one array at most, got {len(arrays)}; see gather_nd")

    array = parts[arrays[0]]
    indices = operand(np.empty(0, int) if isinstance(array, list) and not array else array)
    basic = expand_ellipsis(parts, x.shape)
    position = next(n for n, part in enumerate(basic) if part is array)
    axis = sum(map(_keeps_axis, basic[:position]))
    basic[position] = FULL_SLICE
    result = take(apply(Slice(tuple(basic)), x), indices, axis)
    current().note_take(result, x, array)

    # NumPy counts integers as advanced indices here. If a slice separates two advanced indices,
    # the array's axes go first.
    advanced = [n for n, part in enumerate(parts) if not _keeps_axis(part)]
    if advanced[-1] - advanced[0] < len(advanced):
        return result
    end = axis + indices.ndim
    return permute_dims(result, [*range(axis, end), *range(axis), *range(end, result.ndim)])


def _is_array(part: Any) -> bool:
    return isinstance(part, Array | np.ndarray | list)


def _keeps_axis(part: Any) -> bool:
    return part is None or part is Ellipsis or isinstance(part, slice)
