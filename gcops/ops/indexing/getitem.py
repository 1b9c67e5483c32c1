"""`x[key]`: NumPy's basic and advanced indexing."""

from typing import Any

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply, current
from gcops.ops.indexing.gather import Take
from gcops.ops.indexing.masked import is_leading_mask, masked
from gcops.ops.indexing.rows import TakeRows
from gcops.ops.indexing.selection import Selection, is_array_index
from gcops.ops.movement.views import Slice

__all__ = ["index"]


def index(x: ArrayLike, key: Any) -> Array:
    """`x[key]` as in NumPy: a view, or with arrays of integers or masks in the key, a copy."""
    x = operand(x)
    if is_leading_mask(key, x):
        return masked(x, key)
    parts = current().subscripts(key if isinstance(key, tuple) else (key,))
    if not any(map(is_array_index, parts)):
        return apply(Slice(parts), x)
    selection = Selection(x, parts)
    start, end = selection.axes
    op = Take(start) if end == start + 1 else TakeRows(start, end)
    result = apply(op, selection.view, selection.indices())
    current().note_take(result, x, [*filter(is_array_index, parts)])
    return result
