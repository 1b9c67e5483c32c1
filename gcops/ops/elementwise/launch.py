"""Divides the elements of elementwise.comp among workgroups and threads: in order, or in tiles."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gcops.core.dims import divisible, hint, same
from gcops.core.dtypes import DType
from gcops.core.shapes import ceil_div, next_power_of_two
from gcops.lowering.builder import WORD_BYTES
from gcops.lowering.copy import MAX_VECTOR_BYTES, tile_shape
from gcops.lowering.ir import View, transposed
from gcops.lowering.plan import Plan

THREADS = 128  # in the shader's workgroup
MAX_ITEMS = 8
MIN_TILE_COLUMNS = 32  # with shorter rows, a subgroup covers a tile anyway
MIN_TILED_ELEMENTS = 2048  # of a matrix; the cache turns a smaller one faster
MIN_TILE_USE = 0.4  # the share of the tiles that a matrix must fill


class Launch(NamedTuple):
    views: list[View]  # with their axes in the order that the shader takes them
    groups: int
    constants: dict[str, int]


def launch(plan: Plan, views: list[View], dtype: DType) -> Launch:
    """For merged views, the result last, and an expression that works in `dtype`."""
    *inputs, result = views
    last = result.ndim - 1
    if plan.tuning.tiled_transpose and hint(result.shape[last]) >= MIN_TILE_COLUMNS:
        axis = next((n for x in inputs for n in range(last) if _runs_along(x, n)), None)
        if axis is not None:
            order = *(n for n in range(last) if n != axis), axis, last
            if tiled := _in_tiles([view.permuted(order) for view in views], dtype):
                return tiled
    return _in_order(plan, views)


def _in_order(plan: Plan, views: list[View]) -> Launch:
    shape, count = views[0].shape, views[0].size
    itemsize = max(view.dtype.itemsize for view in views)
    elements = max(plan.tuning.elementwise_bytes // itemsize, 4)  # for each thread
    width = _vector_width(views, min(elements, MAX_VECTOR_BYTES // itemsize))
    items = min(ceil_div(elements, width), MAX_ITEMS)
    has_tail = not divisible(count, width)
    constants = {
        "WIDTH": width,
        "ITEMS": items,
        "CROSSES_ROWS": len(shape) > 1 and not divisible(shape[-1], width),
        "HAS_TAIL": has_tail,
        "DENSE": _mask(map(_is_dense, views)),
        "VECTORIZED": _mask(_is_vectorized(view, width) for view in views),
        "BROADCAST": _mask(_is_broadcast(view, width) for view in views),
    }
    return Launch(views, ceil_div(count // width, THREADS * items) + has_tail, constants)


def _in_tiles(views: list[View], dtype: DType) -> Launch | None:
    """Of the last two axes. None for small matrices, and for tiles that would be mostly empty."""
    *outer, rows, columns = views[0].shape
    turned = [_runs_along(x, len(outer)) for x in views[:-1]] + [False]
    itemsize = max(view.dtype.itemsize for view in views)
    if dtype.itemsize > WORD_BYTES:  # shared memory holds such values, however narrow the operands
        itemsize = dtype.itemsize
    widest = max(n for n in (1, 4, 8, 16) if divisible(columns, n))
    by_rows = [x for x, is_turned in zip(views, turned, strict=True) if not is_turned]
    width = _vector_width(by_rows, min(widest, MAX_VECTOR_BYTES // itemsize))
    # With no vectors, a thread would need too many registers for the larger tile.
    tile_rows, tile_columns = tile_shape(rows, columns, itemsize < WORD_BYTES and width > 1)
    fewest_rows = THREADS * max(width, 4) // tile_columns  # each thread has a vector, and a vec4
    tile_rows = min(tile_rows, max(next_power_of_two(hint(rows)), fewest_rows))
    tiles = ceil_div(rows, tile_rows) * ceil_div(columns, tile_columns)
    covered = hint(tiles) * tile_rows * tile_columns
    if hint(rows * columns) < max(MIN_TILED_ELEMENTS, MIN_TILE_USE * covered):
        return None
    constants = {
        "WIDTH": width,
        "ITEMS": tile_rows * tile_columns // (THREADS * width),
        "TILE_ROWS": tile_rows,
        "TRANSPOSED": _mask(turned),
        "VECTORIZED": _mask(
            transposed(x).vectorizable(4) if is_turned else x.vectorizable(width)
            for x, is_turned in zip(views, turned, strict=True)
        ),
        "BROADCAST": _mask(_is_broadcast(view, width) for view in views),
    }
    return Launch(views, math.prod(outer) * tiles, constants)


def _runs_along(view: View, axis: int) -> bool:
    """Whether its neighbours in memory are along `axis`, and not along the last."""
    return abs(hint(view.strides[axis])) == 1 < abs(hint(view.strides[-1]))


def _is_dense(view: View) -> bool:
    """`is_dense` of a merged view, with no guard on a symbolic extent."""
    extents = (math.prod(view.shape[axis + 1 :]) for axis in range(view.ndim))
    return all(map(same, view.strides, extents))


def _is_vectorized(view: View, width: int) -> bool:
    """Whether each vector of `width` elements is contiguous and aligned."""
    return divisible(view.info.offset, width) if _is_dense(view) else view.vectorizable(width)


def _is_broadcast(view: View, width: int) -> bool:
    """Whether each vector of `width` elements repeats one."""
    repeats = [same(stride, 0) for stride in view.strides]
    return all(repeats) or (repeats[-1] and divisible(view.shape[-1], width))


def _vector_width(views: Sequence[View], widest: int) -> int:
    """The widest vector that takes one access in as many operands as a vec4 does."""
    if widest < 4 or not _is_vectorized(views[-1], 4):
        return 1  # a vec4 would take several accesses, and those don't coalesce

    def whole(width: int) -> list[bool]:
        return [_is_vectorized(view, width) or _is_broadcast(view, width) for view in views]

    return next((n for n in (16, 8) if n <= widest and whole(n) == whole(4)), 4)


def _mask(flags: Iterable[bool]) -> int:
    return sum(flag << n for n, flag in enumerate(flags))
