"""Argmax of rows, or of dense columns: top-k for k = 1."""

from gcops.core.dims import typical, upper_bound
from gcops.core.shapes import ceil_div, next_power_of_two
from gcops.lowering.ir import View
from gcops.ops.sorting.launch import (
    BUSY_THREADS,
    INDEX,
    MAX_THREADS,
    WORKGROUP,
    Search,
    ValuesAndIndices,
)

# The axis is split into segments. A workgroup searches a row's segment, a thread a column's.
SHORTEST_ROW_SEGMENT, LONGEST_ROW_SEGMENT = 16384, 65536
SHORTEST_COLUMN_SEGMENT, LONGEST_COLUMN_SEGMENT = 32, 1024
ROW_LOADS, COLUMN_LOADS = 2, 4  # that a thread has in flight
FEW_SEGMENTS = 256


def find_best(search: Search, x: View, result: ValuesAndIndices) -> None:
    """Reduces each segment to its best element, and repeats on those until one is left."""
    reduce_segments = argmax_rows if x.ndim == 2 else _argmax_columns
    x_indices = None
    while x.shape[1] > (segment := _segment_length(x)):
        shape = x.shape[0], ceil_div(x.shape[1], segment), *x.shape[2:]
        values, indices = search.plan.empty(shape, x.dtype), search.plan.empty(shape, INDEX)
        reduce_segments(search, x, x_indices, segment, ValuesAndIndices(values, indices))
        x, x_indices = values, indices
    reduce_segments(search, x, x_indices, x.shape[1], result)


def argmax_rows(
    search: Search, x: View, x_indices: View | None, segment: int, result: ValuesAndIndices
) -> None:
    (rows, extent), segments = x.shape, result.shape[1]
    vectors = next_power_of_two(ceil_div(upper_bound(segment), 4))
    workgroup, loads = search.threads(WORKGROUP), ROW_LOADS
    is_long = 4 * vectors > SHORTEST_ROW_SEGMENT
    if is_long and typical(rows * segments, FEW_SEGMENTS) <= FEW_SEGMENTS:
        # Too few workgroups to hide the latency, so each needs more loads in flight.
        workgroup, loads = search.threads(MAX_THREADS), 2 * ROW_LOADS
    # Two neighbouring threads' vec4s fill a 32-byte sector of a GPU's cache.
    segment_threads = min(max(vectors // loads, 2), vectors, workgroup)
    if not search.plan.tuning.workgroup_reductions:
        segment_threads = min(ceil_div(vectors, 64), 8)
    search.dispatch(
        "argmax_rows",
        {"x": x, "x_indices": x_indices},
        result,
        threads=rows * segments * segment_threads,
        constants={
            "THREADS": workgroup,
            "SEGMENT_THREADS": segment_threads,
            "LOADS": min(loads, vectors // segment_threads),
            "VECTORIZED": x.vectorizable(4),
            "HAS_X_INDICES": x_indices is not None,
        },
        push={
            "rows": rows,
            "extent": extent,
            "segment": segment,
            "segments": segments,
            "row_stride": x.strides[0] if rows > 1 else 0,
        },
    )


def _argmax_columns(
    search: Search, x: View, x_indices: View | None, segment: int, result: ValuesAndIndices
) -> None:
    (planes, extent, columns), segments = x.shape, result.shape[1]
    vectorized = all(view.vectorizable(4) for view in (x, *result) if view is not None)
    search.dispatch(
        "argmax_columns",
        {"x": x, "x_indices": x_indices},
        result,
        threads=planes * segments * columns // (4 if vectorized else 1),
        constants={
            "LOADS": COLUMN_LOADS,
            "VECTORIZED": vectorized,
            "HAS_X_INDICES": x_indices is not None,
        },
        push={
            "planes": planes,
            "extent": extent,
            "columns": columns,
            "segment": segment,
            "segments": segments,
        },
    )


def _segment_length(x: View) -> int:
    """The longest segment that still gives every thread of a large GPU some work."""
    if x.ndim == 2 and x.shape[1] <= LONGEST_ROW_SEGMENT:
        return LONGEST_ROW_SEGMENT  # a second dispatch would cost more than it gains
    per_thread = next_power_of_two(ceil_div(typical(x.size, BUSY_THREADS), BUSY_THREADS))
    if x.ndim == 2:
        return min(max(WORKGROUP * per_thread, SHORTEST_ROW_SEGMENT), LONGEST_ROW_SEGMENT)
    return min(max(per_thread, SHORTEST_COLUMN_SEGMENT), LONGEST_COLUMN_SEGMENT)
