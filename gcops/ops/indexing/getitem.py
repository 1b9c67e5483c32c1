"""What stands behind a tensor's square brackets."""

from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.errors import ArgumentError
from gcops.ops.indexing.gather import take
from gcops.ops.movement.views import WHOLE, Slice, permute_dims, spelled_out

__all__ = ["index"]


def index(x: ArrayLike, key: Any) -> Array:
    """`x[key]` as in NumPy: integers, slices, None, Ellipsis and up to one array of integers."""
    x = operand(x)
    parts = key if isinstance(key, tuple) else (key,)
    arrays = [n for n, part in enumerate(parts) if _is_array(part)]
    if not arrays:
        return apply(Slice(parts), x)
    if len(arrays) > 1:
        raise ArgumentError(f"index: takes one array at most, got {len(arrays)}; see gather_nd")

    chosen = parts[arrays[0]]
    indices = operand(np.empty(0, int) if isinstance(chosen, list) and not chosen else chosen)
    basic = spelled_out(parts, x.shape)
    place = next(n for n, part in enumerate(basic) if part is chosen)
    axis = sum(map(_keeps_axis, basic[:place]))
    basic[place] = WHOLE
    result = take(apply(Slice(tuple(basic)), x), indices, axis)

    # To NumPy, integers are arrays here too, and the axes of arrays that stand apart go first.
    picking = [n for n, part in enumerate(parts) if not _keeps_axis(part)]
    if picking[-1] - picking[0] < len(picking):
        return result
    end = axis + indices.ndim
    return permute_dims(result, [*range(axis, end), *range(axis), *range(end, result.ndim)])


def _is_array(part: Any) -> bool:
    return isinstance(part, Array | np.ndarray | list)


def _keeps_axis(part: Any) -> bool:
    return part is None or part is Ellipsis or isinstance(part, slice)
