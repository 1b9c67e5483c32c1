"""The kernels of a resize: a broadcast copy, resample.comp, and tables for symbolic extents."""

import math
from collections.abc import Mapping

import numpy as np

from gcops.core.dims import hint, is_dim
from gcops.core.dtypes import (
    FLOAT32,
    INT32,
    DType,
    NumpyArray,
    bit_words,
    compute_dtype,
    value_type,
)
from gcops.core.shapes import ceil_div, replaced
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.image.resize_taps import AxisScale, Line, Taps

MODES = ("nearest", "linear", "cubic")  # in the order of resize_taps.comp
MAX_UNROLLED_TAPS = 4
MAX_DIVISOR = 2**30  # of a Line in resize_taps.comp
ONE_ROW = Taps(np.zeros(1, int), np.ones((1, 1)))


def taps_on_device(
    plan: Plan,
    scale: AxisScale,
    line: Line,
    mode: str = "nearest",
    dtype: DType = FLOAT32,
    antialias: bool = False,
    exclude_outside: bool = False,
    cubic_coefficient: float = 0,
) -> Taps:
    """The tables for symbolic extents, which every run computes. "nearest" has no weights."""
    taps = 0 if mode == "nearest" else scale.tap_count(mode, antialias)
    starts = plan.empty((scale.output_size,), INT32)
    weights = plan.empty((scale.output_size, taps), dtype)
    outputs, inputs = scale.fraction
    plan.dispatch(
        "image/resize_taps",
        {"starts": starts, "weights": weights},
        threads=scale.output_size,
        variant={"VALUE": value_type(dtype)},
        constants={"MODE": MODES.index(mode), "EXCLUDE_OUTSIDE": exclude_outside},
        push={
            "coefficient_bits": bit_words(np.array(cubic_coefficient, dtype)),
            "filter_scale": (outputs, inputs) if antialias and outputs < inputs else (1, 1),
            "first_whole": line.first // line.divisor,
            "step_whole": line.step // line.divisor,
            "first_remainder": line.first % line.divisor,
            "step_remainder": line.step % line.divisor,
            "divisor": line.divisor,
            "count": scale.output_size,
            "extent": scale.input_size,
            "taps": taps,
        },
        name=f"{plan.name}.taps",
    )
    return Taps(starts, weights)


def repeat_elements(plan: Plan, x: View, factors: Mapping[int, int], output: View) -> None:
    """Upsamples by an integer factor for each axis, in a single broadcast copy."""
    for axis in sorted(factors, reverse=True):
        output = output.reshaped(*replaced(output.shape, axis, x.shape[axis], factors[axis]))
        x = x.reshaped(*replaced(x.shape, axis, x.shape[axis], 1))
    plan.copy(x.broadcast_to(output.shape), output, plan.name)


def resize_filtered(plan: Plan, x: View, tables: Mapping[int, Taps], output: View) -> None:
    """One pass for each axis. Two axes share a pass if they are adjacent and have short filters."""
    # If their layouts differ, the smaller of the two is the one that is transposed. But an image
    # past one binding needs planes, by which the work is split.
    is_dense = x.permuted(x.info.memory_order).info.is_dense
    shrinks = hint(output.size) < hint(x.size) and is_dense and plan.fits(x)
    order = (x if shrinks else output).info.memory_order
    x, output = plan.contiguous(x.permuted(order)), output.permuted(order)
    pending = {order.index(axis): taps for axis, taps in tables.items()}
    result = output if output.info.is_dense else plan.allocate(output.info.dense())
    while pending:
        axis = max(pending)
        columns, rows, first = pending.pop(axis), ONE_ROW, axis
        if axis - 1 in pending and _is_short(columns) and _is_short(pending[axis - 1]):
            rows, first = pending.pop(axis - 1), axis - 1
        shape = x.shape[:first] + output.shape[first:]
        target = plan.empty(shape, compute_dtype(output.dtype)) if pending else result
        _resample(plan, _planes(x, first, axis), rows, columns, _planes(target, first, axis))
        x = target
    if result is not output:
        plan.copy(result, output)


def _is_short(taps: Taps) -> bool:
    count = taps.weights.shape[1]
    return not is_dim(count) and count <= MAX_UNROLLED_TAPS


def _planes(x: View, first: int, last: int) -> View:
    """As (outer, rows, columns, inner), with axis `last` as the columns."""
    outer, rows, inner = x.shape[:first], x.shape[first:last], x.shape[last + 1 :]
    return x.reshaped(math.prod(outer), math.prod(rows), x.shape[last], math.prod(inner))


def _joined(plan: Plan, first: NumpyArray | View, second: NumpyArray | View, dtype: DType) -> View:
    """Two tables, flat, one after the other."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return plan.constant(np.concatenate([first, second], None, dtype=dtype))
    joined = plan.empty((first.size + second.size,), dtype)
    for start, table in ((0, first), (first.size, second)):
        view = table if isinstance(table, View) else plan.constant(table.astype(dtype))
        plan.move(view.reshaped(view.size), joined.sliced(0, start, view.size))
    return joined


def _resample(plan: Plan, source: View, rows: Taps, columns: Taps, target: View) -> None:
    tables = {
        "starts": _joined(plan, columns.starts, rows.starts, INT32),
        "weights": _joined(plan, columns.weights, rows.weights, compute_dtype(target.dtype)),
    }
    column_taps, row_taps = columns.weights.shape[1], rows.weights.shape[1]
    for part in split_views(plan, target.shape[:1], source, target):
        read, written = part.of(source), part.of(target)
        planes, height, columns_out, inner = written.shape
        width = 4 if read.vectorizable(4) and written.vectorizable(4) else 1
        thread_rows = plan.items_to_fill(written.size // width, plan.tuning.resize_rows)
        if not _is_short(columns) or hint(planes * height) < thread_rows:
            thread_rows = 1
        plan.dispatch(
            "image/resample",
            {"source": read, **tables, "target": written},
            threads=ceil_div(planes * height, thread_rows) * columns_out * (inner // width),
            loads=written.size * column_taps * row_taps,
            variant={"VALUE": value_type(target.dtype)},
            constants={
                "COLUMN_TAPS": column_taps if _is_short(columns) else 0,
                "ROW_TAPS": row_taps if _is_short(rows) else 0,
                "ROWS": thread_rows,
                "WIDTH": width,
            },
            push={
                "source_size": (source.shape[2], source.shape[1]),
                "target_size": (columns_out, height),
                "taps": (column_taps, row_taps),
                "all_rows": planes * height,
                "inner": inner,
            },
        )
