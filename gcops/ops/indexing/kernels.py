"""Launches gather.comp and linearize_indices.comp, on operands of any layout and size."""

import math

import numpy as np

from gcops.core.dims import divisible, hint
from gcops.core.dtypes import INT32, NumpyArray
from gcops.core.errors import ArgumentError, DTypeError, LimitError, ShapeError
from gcops.core.shapes import Shape, ceil_div, replaced
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.copy import in_vectors, merged, vector_width
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split, split_views

MAX_MERGED_RANK = 5
MAX_ROWS = 2**31 - 2  # shaders saturate an index at 2**31 - 1, which must stay out of range
OUT_OF_RANGE = "an index is out of range"


def check_indices(name: str, indices: TensorInfo, extents: Shape, used: bool) -> None:
    """The checks of indices into axes of these `extents` that need no values."""
    if indices.dtype.kind not in "iu":
        raise DTypeError(f"{name}: needs integer indices, got {indices.dtype}")
    if used and 0 in extents:
        raise ArgumentError(f"{name}: {OUT_OF_RANGE}, since the indexed axis is empty")
    if math.prod(extents) > MAX_ROWS:
        raise LimitError(f"{name}: indices reach {MAX_ROWS:,} places at most, got {extents}")


def check_other_axes(name: str, shape: Shape, indices: Shape, axis: int) -> None:
    """Refuses a tensor of indices that is larger than `shape` on any axis but `axis`."""
    pairs = zip(replaced(indices, axis), replaced(shape, axis), strict=False)
    if len(indices) != len(shape) or any(reach > extent for reach, extent in pairs):
        raise ShapeError(
            f"{name}: needs indices within shape {shape} on all axes but {axis}, got {indices}"
        )


def checked_indices(name: str, indices: NumpyArray, extent: int) -> NumpyArray:
    """For references: indices that NumPy takes, or the error that the shaders report."""
    if indices.size and not -extent <= int(indices.min()) <= int(indices.max()) < extent:
        raise ArgumentError(f"{name}: {OUT_OF_RANGE}")
    return indices.astype(np.intp)


def is_sparse(updates: int, places: int) -> bool:
    """Whether a scatter has so few updates that it should only copy the other places."""
    return hint(places) > 8 * hint(updates)


def reshapable(plan: Plan, output: View, shape: Shape) -> View:
    """`output` if it can be viewed as `shape`, else dense scratch for the caller to copy to it."""
    return output if output.info.reshaped(shape) else plan.allocate(output.info.dense())


def vector_on_axis(indices: View, axis: int, rank: int) -> View:
    """A vector as a view of `rank` axes, all of extent 1 but `axis`."""
    return indices.reshaped(*replaced((1,) * rank, axis, indices.size))


def gather(
    plan: Plan, table: View, axis: int, indices: View, target: View, default: View | None = None
) -> None:
    """`target = take_along_axis(table, indices, axis)`. Both inputs broadcast on the other axes.

    Given a `default` with the target's shape and strides, an index of -1 takes its element.
    """
    if not target.size:
        return
    rows = table.shape[axis]
    table = table.broadcast_to(replaced(target.shape, axis, rows))
    indices = indices.broadcast_to(target.shape)
    # The grid is the target's elements by the table's rows. A dispatch skips the indices that
    # point outside its rows.
    table_axes = [*(None if n == axis else n for n in range(target.ndim)), axis]

    def operands(part: Part) -> tuple[View, ...]:
        return part.of(table, table_axes), *(
            part.of(x) for x in (indices, target, default) if x is not None
        )

    for part in split(plan, (*target.shape, rows), operands):
        read, chosen, written, *_ = operands(part)
        kept = None if default is None else part.of(default)
        _dispatch_gather(plan, read, axis, chosen, written, rows, part.starts[-1], kept)


def _dispatch_gather(
    plan: Plan,
    table: View,
    axis: int,
    indices: View,
    target: View,
    rows: int,
    first_row: int,
    default: View | None,
) -> None:
    first_rows = table.sliced(axis, 0, 1).broadcast_to(target.shape)
    merged_table, merged_indices, merged_target = merged([first_rows, indices, target])
    if merged_target.ndim > MAX_MERGED_RANK:
        # Rare. Dispatch once for each slice of the shortest axis, which lowers the rank.
        others = (n for n, extent in enumerate(target.shape) if extent > 1 and n != axis)
        shortest = min(others, key=target.shape.__getitem__)
        for start in range(target.shape[shortest]):
            a, b, c = (x.sliced(shortest, start, 1) for x in (table, indices, target))
            kept = None if default is None else default.sliced(shortest, start, 1)
            _dispatch_gather(plan, a, axis, b, c, rows, first_row, kept)
        return

    width = 1
    if merged_indices.strides[-1] == 0:  # the elements of a vector share one index
        width = vector_width(merged_table, merged_target)
        starts = table.strides[axis], 0 if default is None else default.info.offset
        while not all(divisible(start, width) for start in starts):
            width //= 2
    _, table_strides = in_vectors(merged_table, width)
    shape, target_strides = in_vectors(merged_target, width)
    vectors = target.size // width
    per_thread = plan.tuning.copy_loads
    plan.dispatch(
        "indexing/gather",
        {"table": table, "indices": indices, "defaults": default, "target": target},
        threads=ceil_div(vectors, per_thread),
        constants={
            "RANK": merged_target.ndim,
            "WIDTH": width,
            "ITEMS": per_thread,
            "HAS_DEFAULT": default is not None,
        },
        push={
            "vectors": vectors,
            "rows": rows,
            "first_row": first_row,
            "bound_rows": table.shape[axis],
            "row_stride": table.strides[axis] // width if table.shape[axis] > 1 else 0,
            "shape": shape,
            "table_strides": table_strides,
            "indices_strides": merged_indices.strides[::-1],
            "target_strides": target_strides,
        },
        fault=OUT_OF_RANGE,
    )


def linear_indices(plan: Plan, indices: View, extents: Shape, shape: Shape) -> View:
    """The row-major int32 index of each tuple of indices into `extents`, viewed as `shape`."""
    count = math.prod(shape)
    tuples = plan.contiguous(indices).reshaped(count, len(extents))
    rows = plan.empty((count,), INT32)
    for part in split_views(plan, rows.shape, tuples, rows):
        plan.dispatch(
            "indexing/linearize_indices",
            {"indices": part.of(tuples), "target": part.of(rows)},
            threads=part.shape[0],
            constants={"COMPONENTS": len(extents)},
            push={"tuples": part.shape[0], "extents": extents},
            fault=OUT_OF_RANGE,
        )
    return rows.reshaped(*shape)


def row_indices(plan: Plan, indices: View, extents: Shape, shape: Shape) -> View:
    """Like `linear_indices`, but tuples of one index pass through: their consumer checks them."""
    if len(extents) == 1:
        return plan.reshape(indices, shape)
    return linear_indices(plan, indices, extents, shape)
