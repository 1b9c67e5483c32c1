"""Scatter-add of floats, with the sums in shared memory. Operands are (outer, middle, inner).

A short middle axis takes one dispatch. Along a long one, the updates are first partitioned by a
radix sort of their places' high bits.
"""

from typing import NamedTuple

from gcops.core.dims import typical, upper_bound
from gcops.core.dtypes import FLOAT32, HALVES, storage_code
from gcops.core.shapes import ceil_div, next_power_of_two, power_of_two_up_to
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import stand_in
from gcops.ops.creation import arange
from gcops.ops.indexing.kernels import OUT_OF_RANGE, is_sparse
from gcops.ops.reduction.reduce_kernel import Reducer, reduce
from gcops.ops.sorting.launch import INDEX, RADIX_BINS, WORKGROUP, Order, Search, ValuesAndIndices
from gcops.ops.sorting.radix import radix_sort
from gcops.ops.sorting.search import searchsorted

PLACE_BYTES = 12  # an exponent and a 64-bit sum
FEWEST_PLACES, MOST_PLACES = 1024, 4096  # in a workgroup
PLACES_PER_THREAD = 8
SHORTEST_PART, LONGEST_PART = 8192, 65536  # updates for a workgroup; more could overflow a sum
GROUPS_TO_FILL = 1024

# Each box along the middle axis reads all the indices, in rows of at least so many columns.
MOST_ROW_BOXES, FEWEST_COLUMNS = 4, 4
# Where the columns share their indices, sorting those costs little.
FEWEST_SHARING_COLUMNS = 16

BUCKET_KEYS = 1 << 16  # a key's high half is its bucket
MOST_BUCKETS = 1 << 15


def sum_in_shared_memory(plan: Plan, x: View, indices: View, values: View, target: View) -> bool:
    """Writes `x` plus the updates to `target`, or returns False if other kernels suit better."""
    operands = x, indices, values, target, stand_in(values.shape, FLOAT32)
    if x.dtype not in (FLOAT32, *HALVES) or not all(map(plan.fits, operands)):
        return False
    if box := _choose_box(plan, indices, x):
        _sum_in_boxes(plan, box, x, indices, values, target)
        return True
    if indices.size < values.size or is_sparse(values.size, x.size):
        return False
    dense_indices = stand_in(indices.shape, indices.dtype)  # they may be a broadcast
    if x.size > MOST_BUCKETS * _most_places(plan) or not plan.fits(dense_indices):
        return False
    _sum_in_buckets(plan, x, indices, values, target)
    return True


def _most_places(plan: Plan) -> int:
    return min(power_of_two_up_to(plan.capabilities.shared_bytes // PLACE_BYTES), MOST_PLACES)


def _sum_constants(plan: Plan, places: int) -> dict[str, int]:
    threads = min(max(places // PLACES_PER_THREAD, WORKGROUP), plan.capabilities.max_threads)
    return {"THREADS": threads, "PLACES": places, "LOADS": plan.tuning.copy_loads}


class Box(NamedTuple):
    """The places whose sums a workgroup holds."""

    planes: int
    rows: int
    columns: int
    capacity: int


def _choose_box(plan: Plan, indices: View, x: View) -> Box | None:
    """None if the middle axis is too long."""
    rows, inner = upper_bound(x.shape[1]), next_power_of_two(upper_bound(x.shape[2]))
    shares_indices = indices.shape[2] < x.shape[2]
    columns = min(inner, FEWEST_SHARING_COLUMNS if shares_indices else FEWEST_COLUMNS)
    most = _most_places(plan)
    row_boxes = ceil_div(rows * columns, most)
    if row_boxes > (1 if shares_indices else MOST_ROW_BOXES):
        return None
    rows = ceil_div(rows, row_boxes)
    # Twice the fewest columns fill a cache sector with float32. Any room left takes more.
    capacity = min(max(next_power_of_two(rows * min(inner, 2 * columns)), FEWEST_PLACES), most)
    columns = min(power_of_two_up_to(capacity // rows), inner)
    # A box of several planes has no more updates than a part should.
    per_plane = max(rows, upper_bound(indices.shape[1]) * capacity // SHORTEST_PART) * columns
    return Box(max(capacity // per_plane, 1), rows, columns, capacity)


def _sum_in_boxes(plan: Plan, box: Box, x: View, indices: View, values: View, target: View) -> None:
    """With too few boxes to fill the device, the updates are split, and the parts' sums added."""
    (outer, rows, inner), count = x.shape, values.shape[1]
    boxes = ceil_div(outer, box.planes) * ceil_div(rows, box.rows) * ceil_div(inner, box.columns)
    share = next_power_of_two(ceil_div(typical(count * boxes * box.columns), GROUPS_TO_FILL))
    length = min(max(share, SHORTEST_PART), LONGEST_PART) // box.columns
    # The parts' sums must be fewer than the updates, to fit a binding as those do.
    length = max(length, 2 * upper_bound(rows))
    parts = ceil_div(count, length)
    whole = target.reshaped(1, *x.shape)
    result = plan.empty((parts, *x.shape), FLOAT32) if parts > 1 else whole
    indices = indices.broadcast_to(values.shape)
    plan.dispatch(
        "indexing/sum_in_boxes",
        {"indices": indices, "values": values, "x": x, "result": result},
        groups=boxes * parts,
        loads=2 * values.size * ceil_div(rows, box.rows),
        constants={**_sum_constants(plan, box.capacity), "COLUMNS": box.columns},
        push={
            "shape": (*x.shape, parts),
            "indices_strides": indices.strides,
            "values_strides": values.strides,
            "x_strides": x.strides,
            "result_strides": (*result.strides[1:], result.strides[0]),
            "box_planes": box.planes,
            "box_rows": box.rows,
            "updates": count,
            "part_length": length,
        },
        fault=OUT_OF_RANGE,
    )
    if parts > 1:
        reduce(plan, Reducer("sum", FLOAT32), result, whole)


def _sum_in_buckets(plan: Plan, x: View, indices: View, values: View, target: View) -> None:
    # Larger buckets are slower, so they are taken only where they save a pass of the sort.
    size, most = upper_bound(x.size), _most_places(plan)
    most_buckets = RADIX_BINS if size <= RADIX_BINS * most else MOST_BUCKETS
    places = min(max(next_power_of_two(ceil_div(size, most_buckets)), FEWEST_PLACES), most)
    buckets, chunks = ceil_div(x.size, places), values.size // SHORTEST_PART
    keys, terms = _partition(plan, indices, values, x.shape[1], places, most_buckets)
    with plan.active():
        first_keys = arange(0, (buckets + 1) * BUCKET_KEYS, BUCKET_KEYS, INDEX)
        starts = plan.view_of(searchsorted(keys, first_keys))

    def dispatch(groups: int, tensors: dict[str, View]) -> None:
        plan.dispatch(
            "indexing/sum_in_buckets",
            {"keys": keys, "terms": terms, **tensors},
            groups=groups,
            constants={
                **_sum_constants(plan, places),
                "CHUNK": SHORTEST_PART,
                "SUMS_CHUNKS": "x" not in tensors,
                "x_DTYPE": storage_code(x.dtype),
            },
            push={"groups": groups, "size": x.size},
        )

    chunk_sums = plan.empty((chunks, places), FLOAT32)
    if chunks:
        dispatch(chunks, {"result": chunk_sums})
    result = target if target.info.is_dense else plan.allocate(target.info.dense())
    tensors = {"starts": starts, "chunk_sums": chunk_sums, "result": result}
    dispatch(buckets, {**tensors, "x": plan.contiguous(x)})
    plan.copy(result, target)


def _partition(
    plan: Plan, indices: View, values: View, rows: int, places: int, most_buckets: int
) -> tuple[View, View]:
    """Each update's key and the bits of its value, in the order of their buckets."""
    (_, updates, inner), count, per_thread = values.shape, values.size, plan.tuning.copy_loads
    unsorted, keys, terms = (plan.empty((1, count), INDEX) for _ in range(3))
    plan.dispatch(
        "indexing/locate_updates",
        {"indices": plan.contiguous(indices), "keys": unsorted},
        threads=ceil_div(count, per_thread),
        constants={"ITEMS": per_thread},
        push={
            "count": count,
            "updates": updates,
            "rows": rows,
            "inner": inner,
            "shift": (BUCKET_KEYS // places).bit_length() - 1,
        },
        fault=OUT_OF_RANGE,
    )
    # The values travel in the place of the sort's indices.
    bucket_bytes = range(2, 3 if most_buckets == RADIX_BINS else 4)
    search = Search(plan, Order(largest=False, nan_first=False, places=bucket_bytes))
    radix_sort(search, unsorted, ValuesAndIndices(keys, terms), plan.contiguous(values))
    return keys.reshaped(count), terms.reshaped(count)
