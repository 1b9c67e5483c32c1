"""The two shaders that read indices, on operands of any layout and size."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gcops.core.dtypes import INT32, NumpyArray
from gcops.core.errors import ArgumentError, DTypeError, LimitError, ShapeError
from gcops.core.shapes import Shape, ceil_div, replaced
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.copy import MAX_VECTOR_BYTES, merged
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import pieces
from gcops.ops.creation import fill

MAX_MERGED_RANK = 5
MAX_ROWS = 2**31 - 2  # larger indices all saturate to the next number
OUT_OF_RANGE = "an index is out of range"


def check_indices(name: str, indices: TensorInfo, extents: Shape, used: bool) -> None:
    """What descriptors alone can tell of indices into axes of these `extents`."""
    if indices.dtype.kind not in "iu":
        raise DTypeError(f"{name}: needs integer indices, got {indices.dtype}")
    if used and 0 in extents:
        raise ArgumentError(f"{name}: {OUT_OF_RANGE}, since the indexed axis is empty")
    if math.prod(extents) > MAX_ROWS:
        raise LimitError(f"{name}: indices reach {MAX_ROWS:,} places at most, got {extents}")


def check_corner(name: str, shape: Shape, indices: Shape, axis: int) -> None:
    """Refuses indices along `axis` that reach past `shape` on another."""
    pairs = zip(replaced(indices, axis), replaced(shape, axis), strict=False)
    if len(indices) != len(shape) or any(reach > extent for reach, extent in pairs):
        raise ShapeError(
            f"{name}: needs indices within shape {shape} on all axes but {axis}, got {indices}"
        )


def checked(name: str, indices: NumpyArray, extent: int) -> NumpyArray:
    """For references: indices that NumPy takes, or the error that the shaders report."""
    if indices.size and not -extent <= int(indices.min()) <= int(indices.max()) < extent:
        raise ArgumentError(f"{name}: {OUT_OF_RANGE}")
    return indices.astype(np.intp)


@contextmanager
def written_as(plan: Plan, output: View, *shape: int) -> Iterator[View]:
    """`output` in another shape, or where strides can't express that, scratch that reaches it."""
    target = output if output.info.reshaped(shape) else plan.allocate(output.info.dense())
    yield target.reshaped(*shape)
    if target is not output:
        plan.copy(target, output)


def along(indices: View, axis: int, rank: int) -> View:
    """A vector as one of `rank` axes."""
    return indices.reshaped(*replaced((1,) * rank, axis, indices.size))


def gather(
    plan: Plan, table: View, axis: int, indices: View, target: View, sparse: bool = False
) -> None:
    """`target = take_along_axis(table, indices, axis)`. Both inputs broadcast on the other axes.

    With `sparse`, an index of -1 leaves the target's element as it is.
    """
    rows = table.shape[axis]

    def in_parts(table: View, indices: View, target: View, first_row: int) -> None:
        large = next((x for x in (target, indices, table) if not plan.fits(x)), None)
        if large is None:
            _gather_bound(plan, table, axis, indices, target, rows, first_row, sparse)
            return
        cut = next(n for n in large.info.memory_order if large.shape[n] > 1)
        for start, count in pieces(plan, large, cut):
            if cut == axis and large is table:
                in_parts(table.sliced(cut, start, count), indices, target, first_row + start)
            else:
                part = table if cut == axis else table.sliced(cut, start, count)
                chosen, written = (x.sliced(cut, start, count) for x in (indices, target))
                in_parts(part, chosen, written, first_row)

    if target.size:
        table = table.broadcast_to(replaced(target.shape, axis, rows))
        in_parts(table, indices.broadcast_to(target.shape), target, 0)


def _gather_bound(
    plan: Plan,
    table: View,
    axis: int,
    indices: View,
    target: View,
    rows: int,
    first_row: int,
    sparse: bool,
) -> None:
    *walked, walked_target = views = merged(
        [table.sliced(axis, 0, 1).broadcast_to(target.shape), indices, target]
    )
    if walked_target.ndim > MAX_MERGED_RANK:
        # Rare, and each step along an axis then has one axis fewer.
        others = (n for n, extent in enumerate(target.shape) if extent > 1 and n != axis)
        cut = min(others, key=target.shape.__getitem__)
        for step in range(target.shape[cut]):
            a, b, c = (x.sliced(cut, step, 1) for x in (table, indices, target))
            _gather_bound(plan, a, axis, b, c, rows, first_row, sparse)
        return

    width = 1
    if [x.strides[-1] for x in views] == [1, 0, 1]:
        width = math.gcd(
            MAX_VECTOR_BYTES // table.dtype.itemsize,
            walked_target.shape[-1],
            table.strides[axis],
            *(n for x in (walked[0], walked_target) for n in (x.info.offset, *x.strides[:-1])),
        )

    def in_units(view: View) -> Shape:
        return view.strides[-1], *(stride // width for stride in view.strides[-2::-1])

    units = target.size // width
    per_thread = plan.tuning.copy_loads
    plan.dispatch(
        "indexing/gather",
        {"table": table, "indices": indices, "target": target},
        threads=ceil_div(units, per_thread),
        constants={
            "RANK": walked_target.ndim,
            "WIDTH": width,
            "ITEMS": per_thread,
            "SPARSE": sparse,
        },
        push={
            "units": units,
            "rows": rows,
            "first_row": first_row,
            "bound_rows": table.shape[axis],
            "row_stride": table.strides[axis] // width if table.shape[axis] > 1 else 0,
            "shape": (walked_target.shape[-1] // width, *walked_target.shape[-2::-1]),
            "table_strides": in_units(walked[0]),
            "indices_strides": walked[1].strides[::-1],
            "target_strides": in_units(walked_target),
        },
        fault=OUT_OF_RANGE,
    )


def row_numbers(plan: Plan, indices: View, extents: Shape, shape: Shape) -> View:
    """The row-major number, in int32 and in `shape`, of each tuple of indices into `extents`."""
    count = math.prod(shape)
    tuples, rows = (
        plan.contiguous(indices).reshaped(count, len(extents)),
        plan.empty((count,), INT32),
    )
    for part in pieces(plan, max(tuples, rows, key=lambda x: x.nbytes), 0):
        _resolve(plan, tuples.sliced(0, *part), extents, rows.sliced(0, *part))
    return rows.reshaped(*shape)


def single_indices(plan: Plan, indices: View, extents: Shape, shape: Shape) -> View:
    """Like `row_numbers`, but tuples of one index are left for their reader to check."""
    if len(extents) == 1:
        return plan.reshape(indices, shape)
    return row_numbers(plan, indices, extents, shape)


def last_claims(plan: Plan, indices: View, axis: int, rows: int) -> View:
    """For each of `rows` along `axis`, the last place of `indices` that names it, or -1."""
    claims = plan.empty(replaced(indices.shape, axis, rows), INT32)
    if max(claims.size, indices.size) > MAX_ROWS:
        raise LimitError(
            f"{plan.name}: takes {MAX_ROWS:,} separate indices and places at most, "
            f"got {indices.size:,} and {claims.size:,}"
        )
    fill(plan, claims, np.array(-1, INT32))
    tuples, places = (
        plan.contiguous(indices).reshaped(indices.size, 1),
        claims.reshaped(claims.size),
    )
    for part in pieces(plan, tuples, 0):
        for window in pieces(plan, places, 0):
            _resolve(
                plan,
                tuples.sliced(0, *part),
                (rows,),
                places.sliced(0, *window),
                first_tuple=part[0],
                first_place=window[0],
                steps=indices.shape[axis],
                inner=math.prod(indices.shape[axis + 1 :]),
            )
    return claims


def _resolve(plan: Plan, tuples: View, extents: Shape, target: View, **claim: int) -> None:
    plan.dispatch(
        "indexing/resolve",
        {"indices": tuples, "target": target},
        threads=tuples.shape[0],
        constants={"COMPONENTS": len(extents), "CLAIM": bool(claim)},
        push={
            **(claim or dict.fromkeys(("first_tuple", "first_place", "steps", "inner"), 0)),
            "tuples": tuples.shape[0],
            "places": target.size,
            "rows": math.prod(extents),
            "extents": extents,
        },
        fault=OUT_OF_RANGE,
    )
