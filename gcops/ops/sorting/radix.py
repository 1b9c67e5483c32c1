"""Radix sort and radix select of dense rows. No workgroup ever waits for another.

A pass over long rows is reduce-then-scan: each workgroup counts the digits of its part of a row,
and a prefix sum of the counts tells it where its elements go.
"""

from typing import NamedTuple

from gcops.core.dims import typical, upper_bound
from gcops.core.shapes import ceil_div, next_power_of_two
from gcops.lowering.ir import View
from gcops.ops.reduction.scan import prefix_sums
from gcops.ops.sorting.launch import (
    BUSY_THREADS,
    INDEX,
    MAX_THREADS,
    RADIX_BINS,
    WORKGROUP,
    Search,
    ValuesAndIndices,
)

WARP = 32  # the most threads that rank their elements together: a word has a bit for each
FEWEST_ITEMS = 4  # for each thread; small tiles cut the latency where there is little work

# A workgroup of radix select takes a part of many tiles.
SHORTEST_PART, LONGEST_PART = 4096, 65536
PARTS_TO_FILL = 1024  # over all rows; more would only make more counts


class Tile(NamedTuple):
    """The elements that a workgroup of radix_sort.comp holds."""

    threads: int
    items: int
    lanes: int

    @property
    def size(self) -> int:
        return self.threads * self.items

    @property
    def shared_bytes(self) -> int:
        histograms = self.threads // self.lanes * RADIX_BINS * 2  # counters and masks
        return INDEX.itemsize * (max(self.size, histograms) + RADIX_BINS + self.threads)


class Parts(NamedTuple):
    """How the rows are divided among workgroups. The fields are push constants."""

    rows: int
    extent: int
    parts: int
    part_length: int

    @staticmethod
    def for_select(x: View) -> "Parts":
        rows, extent = x.shape
        size = typical(x.size, SHORTEST_PART * PARTS_TO_FILL)
        length = next_power_of_two(ceil_div(size, PARTS_TO_FILL))
        length = min(max(length, SHORTEST_PART), LONGEST_PART)
        return Parts(rows, extent, ceil_div(extent, length), length)

    @property
    def groups(self) -> int:
        return self.rows * self.parts

    @property
    def counts_shape(self) -> tuple[int, int]:
        return self.rows * RADIX_BINS, self.parts


def radix_sort(
    search: Search, x: View, result: ValuesAndIndices, x_indices: View | None = None
) -> None:
    """Sorts each row, and keeps the first k. Indices travel along only if `result` has them."""
    plan, (rows, extent) = search.plan, x.shape
    places = search.order.places or range(x.dtype.itemsize)
    if extent <= _largest_tile(search, MAX_THREADS).size:
        whole = Parts(rows, extent, 1, extent)
        _sort_tiles(search, _row_tile(search, x), whole, x, x_indices, None, result, places)
        return
    tile = _largest_tile(search, WORKGROUP)
    if typical(x.size, BUSY_THREADS) <= BUSY_THREADS:
        tile = tile._replace(items=FEWEST_ITEMS)
    parts = Parts(rows, extent, ceil_div(extent, tile.size), tile.size)
    for place in places:
        sums = plan.empty(parts.counts_shape, INDEX)
        _count(search, parts, x, place, sums)
        if place == places[-1]:
            _sort_tiles(search, tile, parts, x, x_indices, sums, result, places[-1:])
            return
        values = plan.empty(x.shape, x.dtype)
        indices = None if result.indices is None else plan.empty(x.shape, INDEX)
        target = ValuesAndIndices(values, indices)
        _sort_tiles(search, tile, parts, x, x_indices, sums, target, range(place, place + 1))
        x, x_indices = values, indices


def radix_select(search: Search, x: View, result: ValuesAndIndices) -> None:
    """Finds each row's k-th best key, compacts the elements up to it, and sorts those."""
    plan, parts, k = search.plan, Parts.for_select(x), result.shape[1]
    places = x.dtype.itemsize
    sums = plan.empty((places, *parts.counts_shape), INDEX)
    for place in reversed(range(places)):
        _count(search, parts, x, place, sums.sliced(0, place, 1), sums, k)
    values, indices = plan.empty(result.shape, x.dtype), plan.empty(result.shape, INDEX)
    search.dispatch(
        "radix_filter",
        {"x": x, "sums": sums},
        ValuesAndIndices(values, indices),
        groups=parts.groups,
        constants=_streaming_constants(search, x),
        push={**parts._asdict(), "k": k},
    )
    radix_sort(search, values, result, indices)


def _count(
    search: Search,
    parts: Parts,
    x: View,
    place: int,
    sums: View,
    higher_sums: View | None = None,
    k: int = 0,
) -> None:
    """Fills `sums` for one place. With `higher_sums`, counts only the candidates for rank `k`."""
    counts = search.plan.empty(parts.counts_shape, INDEX)
    search.dispatch(
        "radix_count",
        {"x": x, "sums": higher_sums, "counts": counts},
        None,
        groups=parts.groups,
        constants={**_streaming_constants(search, x), "SELECTS": higher_sums is not None},
        push={**parts._asdict(), "place": place, "k": k},
    )
    prefix_sums(search.plan, counts, sums.reshaped(*counts.shape))


def _streaming_constants(search: Search, x: View) -> dict[str, int]:
    tuning = search.plan.tuning
    return {
        "THREADS": search.threads(tuning.reduction_threads),
        "LOADS": tuning.reduction_loads,
        "VECTORIZED": x.vectorizable(4),
    }


def _sort_tiles(
    search: Search,
    tile: Tile,
    parts: Parts,
    x: View,
    x_indices: View | None,
    sums: View | None,
    result: ValuesAndIndices,
    places: range,
) -> None:
    search.dispatch(
        "radix_sort",
        {"x": x, "x_indices": x_indices, "sums": sums},
        result,
        groups=parts.groups,
        loads=x.size * len(places) * 16,  # about what ranking an element costs
        constants={
            "THREADS": tile.threads,
            "ITEMS": tile.items,
            "LANES": tile.lanes,
            "WHOLE_ROWS": sums is None,
            "HAS_X_INDICES": x_indices is not None,
        },
        push={
            **parts._asdict(),
            "first_place": places.start,
            "places": len(places),
            "k": result.shape[1],
        },
    )


def _largest_tile(search: Search, threads: int) -> Tile:
    """With at most so many threads, and within the device's limits.

    A warp of fewer than 32 lanes is a subgroup, so the pipeline must be able to require those.
    """
    device = search.plan.capabilities
    size = device.subgroup_size
    lanes = min(size, WARP) if device.has_full_subgroups(size) else WARP
    threads = search.threads(min(threads, lanes * device.tuning.sort_warps))
    tile = Tile(threads, device.tuning.sort_items, lanes)
    while tile.shared_bytes > device.shared_bytes or (
        lanes < WARP and not device.has_full_subgroups(tile.threads)
    ):
        tile = tile._replace(threads=tile.threads // 2)
    return tile


def _row_tile(search: Search, x: View) -> Tile:
    """The tile for a whole row. With few rows, more threads cut the latency."""
    largest = _largest_tile(search, MAX_THREADS)
    size = min(next_power_of_two(upper_bound(x.shape[1])), largest.size)
    is_busy = typical(x.shape[0], 64) * size > BUSY_THREADS
    fewest = max(search.plan.capabilities.subgroup_size, largest.lanes)
    threads = max(size // (largest.items if is_busy else FEWEST_ITEMS), fewest)
    threads = min(threads, largest.threads)
    return Tile(threads, ceil_div(size, threads), largest.lanes)
