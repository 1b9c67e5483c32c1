"""Lowers a resize: nearest as a gather, linear and cubic through resample.comp."""

import math
from collections.abc import Mapping

import numpy as np

from gcops.core.dtypes import INT32, NumpyArray, compute_dtype, value_type
from gcops.core.shapes import MAX_RANK, replaced
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.image.resize_taps import Taps
from gcops.ops.movement.pad import gather_axes

MAX_UNROLLED_TAPS = 4


def resize_nearest(plan: Plan, x: View, tables: Mapping[int, NumpyArray], output: View) -> None:
    """Gathers by index tables. Upsampling by integer factors is a single broadcast copy."""
    factors = {axis: output.shape[axis] // x.shape[axis] for axis in tables}
    if x.ndim + len(tables) > MAX_RANK or not all(
        np.array_equal(table, np.arange(x.shape[axis]).repeat(factors[axis]))
        for axis, table in tables.items()
    ):
        gather_axes(plan, x, tables, output)
        return
    for axis in sorted(tables, reverse=True):
        output = output.reshaped(*replaced(output.shape, axis, x.shape[axis], factors[axis]))
        x = x.reshaped(*replaced(x.shape, axis, x.shape[axis], 1))
    plan.copy(x.broadcast_to(output.shape), output, plan.name)


def resize_filtered(plan: Plan, x: View, tables: Mapping[int, Taps], output: View) -> None:
    """One pass for each axis. Two axes share a pass if they are adjacent and have short filters."""
    order = output.info.memory_order
    x, output = plan.contiguous(x.permuted(order)), output.permuted(order)
    pending = {order.index(axis): taps for axis, taps in tables.items()}
    result = output if output.info.is_dense else plan.allocate(output.info.dense())
    while pending:
        axis = max(pending)
        columns, rows, first = pending.pop(axis), Taps.unchanged(1), axis
        if axis - 1 in pending and _is_short(columns) and _is_short(pending[axis - 1]):
            rows, first = pending.pop(axis - 1), axis - 1
        shape = x.shape[:first] + output.shape[first:]
        target = plan.empty(shape, compute_dtype(x.dtype)) if pending else result
        _resample(plan, _planes(x, first, axis), rows, columns, _planes(target, first, axis))
        x = target
    if result is not output:
        plan.copy(result, output)


def _is_short(taps: Taps) -> bool:
    return bool(taps.weights.shape[1] <= MAX_UNROLLED_TAPS)


def _planes(x: View, first: int, last: int) -> View:
    """As (outer, rows, columns, inner), with axis `last` as the columns."""
    outer, rows, inner = x.shape[:first], x.shape[first:last], x.shape[last + 1 :]
    return x.reshaped(math.prod(outer), math.prod(rows), x.shape[last], math.prod(inner))


def _resample(plan: Plan, source: View, rows: Taps, columns: Taps, target: View) -> None:
    starts = plan.constant(np.concatenate([columns.starts, rows.starts], dtype=INT32))
    weights = np.concatenate(
        [columns.weights, rows.weights], None, dtype=compute_dtype(source.dtype)
    )
    tables = {"starts": starts, "weights": plan.constant(weights)}
    column_taps, row_taps = columns.weights.shape[1], rows.weights.shape[1]
    for part in split_views(plan, target.shape[:1], source, target):
        written = part.of(target)
        plan.dispatch(
            "image/resample",
            {"source": part.of(source), **tables, "target": written},
            threads=written.size,
            variant={"VALUE": value_type(source.dtype)},
            constants={
                "COLUMN_TAPS": column_taps if _is_short(columns) else 0,
                "ROW_TAPS": row_taps if _is_short(rows) else 0,
            },
            push={
                "source_size": (source.shape[2], source.shape[1]),
                "target_size": (target.shape[2], target.shape[1]),
                "taps": (column_taps, row_taps),
                "count": written.size,
                "inner": target.shape[3],
            },
        )
