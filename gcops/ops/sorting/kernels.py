"""Chooses the kernels for top-k of dense rows. docs/sorting.md explains them."""

from itertools import accumulate, pairwise

from gcops.core.dims import upper_bound
from gcops.core.dtypes import DType
from gcops.core.shapes import ceil_div, next_power_of_two, power_of_two_up_to
from gcops.lowering.ir import View
from gcops.ops.sorting.argmax import argmax_rows, find_best
from gcops.ops.sorting.launch import (
    BUSY_THREADS,
    INDEX,
    MAX_THREADS,
    RADIX_BINS,
    Search,
    ValuesAndIndices,
)
from gcops.ops.sorting.radix import SHORTEST_PART, radix_select, radix_sort

# Tree select holds its candidates in one workgroup's registers, and its result in shared memory.
USUAL_CANDIDATES, MAX_CANDIDATES = 4096, 16384
FAN_OUT = 32  # of the tree of maxima
MAX_SELECTED = 2048
FOUND_WORDS = 3  # in shared memory, as in tree_select.comp

SHORT_ROW = 64  # up to here, sorting many rows in one workgroup beats a selection for each
LONGEST_BITONIC_ROW = 128  # longer ones have a workgroup each, in a radix sort
BITONIC_CAPACITY = 1024  # (key, index) pairs in shared memory
MERGED_PER_THREAD = 4


def top_k_of_rows(search: Search, x: View, result: ValuesAndIndices) -> None:
    """`x` is (rows, extent), or for k = 1 also (planes, extent, columns)."""
    extent, k = x.shape[1], result.shape[1]
    if k == 1:
        find_best(search, x, result)
    elif extent > max(SHORT_ROW, 2 * k) and k <= _select_capacity(search, x.dtype):
        _tree_select(search, x, result)
    elif extent > max(SHORTEST_PART, 2 * k):
        radix_select(search, x, result)
    elif extent > LONGEST_BITONIC_ROW:
        radix_sort(search, x, result)
    else:
        _bitonic_sort(search, x, result)


def merge(
    search: Search,
    x: ValuesAndIndices,
    y: ValuesAndIndices,
    result: ValuesAndIndices,
    skip: int = 0,
) -> None:
    """Merges two sorted rows, and keeps the elements from rank `skip` on."""
    kept = result.shape[1]
    search.dispatch(
        "merge_path",
        {"x": x.values, "x_indices": x.indices, "y": y.values, "y_indices": y.indices},
        result,
        threads=ceil_div(kept, MERGED_PER_THREAD),
        constants={"ITEMS": MERGED_PER_THREAD},
        push={"x_count": x.shape[1], "y_count": y.shape[1], "skip": skip, "kept": kept},
    )


def _tree_select(search: Search, x: View, result: ValuesAndIndices) -> None:
    """Builds a tree of maxima, then selects the best k on each level, from the top down."""
    rows, k = result.shape
    capacity = min(next_power_of_two(upper_bound(k)), _select_capacity(search, x.dtype))
    fan_out = min(FAN_OUT, MAX_CANDIDATES // capacity)
    extents = [x.shape[1]]
    while extents[-1] > max(USUAL_CANDIDATES, fan_out * capacity):
        extents.append(ceil_div(extents[-1], fan_out))

    starts = [0, *accumulate(rows * extent for extent in extents[1:])]
    tree = search.plan.empty((starts[-1],), x.dtype)
    levels = [x]
    for begin, end in pairwise(starts):
        levels.append(tree.sliced(0, begin, end - begin).reshaped(rows, (end - begin) // rows))
        argmax_rows(search, levels[-2], None, fan_out, ValuesAndIndices(levels[-1], None))

    candidates = next_power_of_two(upper_bound(extents[-1]))
    if tree.size:
        candidates = max(candidates, capacity * fan_out)
    # With few rows, more threads cut the latency. With many, fewer threads do less work.
    per_thread = 4 if rows * candidates <= BUSY_THREADS else 16
    one_subgroup = max(search.plan.capabilities.subgroup_size, 32)
    threads = search.threads(max(candidates // per_thread, one_subgroup))
    search.dispatch(
        "tree_select",
        {"x": x, "tree": tree},
        result,
        groups=rows,
        loads=_bitonic_loads(rows * capacity, capacity),
        constants={
            "THREADS": threads,
            "THREAD_VECTORS": ceil_div(candidates, 4 * threads),
            "CAPACITY": max(capacity, 64),
            "VECTORIZED": all(level.vectorizable(4) for level in levels),
        },
        push={
            "rows": rows,
            "k": k,
            "fan_out_bits": fan_out.bit_length() - 1,
            "levels": len(levels),
            "level_starts": (0, *starts[:-1]),
            "level_extents": extents,
        },
    )


def _select_capacity(search: Search, dtype: DType) -> int:
    """The (key, index) pairs that fit in shared memory, beside tree select's counters."""
    counters = INDEX.itemsize * (RADIX_BINS + search.threads(MAX_THREADS) + FOUND_WORDS)
    pair_bytes = max(dtype.itemsize, 4) + INDEX.itemsize
    pairs = (search.plan.capabilities.shared_bytes - counters) // pair_bytes
    return min(power_of_two_up_to(pairs), MAX_SELECTED)


def _bitonic_sort(search: Search, x: View, result: ValuesAndIndices) -> None:
    (rows, extent), k = x.shape, result.shape[1]
    run = min(next_power_of_two(upper_bound(extent)), LONGEST_BITONIC_ROW)
    search.dispatch(
        "bitonic_sort",
        {"x": x},
        result,
        groups=ceil_div(rows, BITONIC_CAPACITY // run),
        loads=_bitonic_loads(x.size, run),
        constants={"THREADS": search.threads(BITONIC_CAPACITY // 4), "CAPACITY": BITONIC_CAPACITY},
        push={"rows": rows, "extent": extent, "run": run, "k": k},
    )


def _bitonic_loads(elements: int, run: int) -> int:
    return elements * (run.bit_length() ** 2 // 2)
