"""Top-k of dense rows, by argmax, radix select or merge sort. docs/sorting.md explains them.

The workspace is the same on all devices that have 32 KiB of shared memory.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from gcops.core.dims import typical, upper_bound
from gcops.core.dtypes import DType
from gcops.core.shapes import Shape, ceil_div, next_power_of_two
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan

INDEX = np.dtype(np.uint32)
ALL_ONES = 0xFFFFFFFF

WORKGROUP, MAX_THREADS = 256, 1024
BUSY_THREADS = 1 << 18  # enough to fill a large GPU

# Argmax splits the axis into segments. A workgroup searches a row's segment, a thread a column's.
SHORTEST_ROW_SEGMENT, LONGEST_ROW_SEGMENT = 16384, 65536
SHORTEST_COLUMN_SEGMENT, LONGEST_COLUMN_SEGMENT = 32, 1024
ROW_LOADS, COLUMN_LOADS = 2, 4  # that a thread has in flight

# Radix select holds its candidates in one workgroup's registers.
USUAL_CANDIDATES, MAX_CANDIDATES = 4096, 16384
FAN_OUT = 32  # of the tree of maxima
RADIX_BINS, FOUND_WORDS = 256, 3  # in shared memory, as in radix_select.comp

MAX_BITONIC_CAPACITY = 2048  # (key, index) pairs in shared memory
SHORT_ROW = 64  # up to here, sorting many rows in one workgroup beats a radix select for each
MERGED_PER_THREAD = 4


class Order(NamedTuple):
    largest: bool
    nan_first: bool


class ValuesAndIndices(NamedTuple):
    """Elements and their indices, in one shape. Either is None if it is not needed."""

    values: View | None
    indices: View | None

    @staticmethod
    def scratch(plan: Plan, shape: Shape, dtype: DType) -> ValuesAndIndices:
        return ValuesAndIndices(plan.empty(shape, dtype), plan.empty(shape, INDEX))

    @property
    def shape(self) -> Shape:
        return next(view.shape for view in self if view is not None)

    def sliced(self, axis: int, start: int, count: int) -> ValuesAndIndices:
        return ValuesAndIndices(
            *(None if x is None else x.sliced(axis, start, count) for x in self)
        )


@dataclass(frozen=True)
class TopKKernels:
    """Every view is dense and fits a binding. Axis 1 is searched, and has extent k in `result`."""

    plan: Plan
    order: Order

    def top_k(self, x: View, result: ValuesAndIndices, first_index: int = 0) -> None:
        """`x` is (rows, extent), or for k = 1 also (planes, extent, columns)."""
        extent, k = x.shape[1], result.shape[1]
        if k == 1:
            self._argmax(x, result, first_index)
        elif k <= self._bitonic_capacity(x.dtype) and extent > max(SHORT_ROW, 2 * k):
            self._radix_select(x, result, first_index)
        else:
            self._merge_sort(x, result, first_index)

    def merge(
        self, x: ValuesAndIndices, y: ValuesAndIndices, result: ValuesAndIndices, skip: int = 0
    ) -> None:
        """Merges two sorted rows, and keeps the elements from rank `skip` on."""
        self._merge_path(x, y, result, max(x.shape[1], y.shape[1]), result.shape[1], skip)

    def _argmax(self, x: View, result: ValuesAndIndices, first_index: int) -> None:
        """Reduces each segment to its best element, and repeats on those until one is left."""
        search = self._argmax_rows if x.ndim == 2 else self._argmax_columns
        x_indices = None
        while x.shape[1] > (segment := _segment_length(x)):
            shape = x.shape[0], ceil_div(x.shape[1], segment), *x.shape[2:]
            values, indices = self.plan.empty(shape, x.dtype), self.plan.empty(shape, INDEX)
            search(x, x_indices, segment, ValuesAndIndices(values, indices))
            x, x_indices = values, indices
        search(x, x_indices, x.shape[1], result, first_index)

    def _argmax_rows(
        self,
        x: View,
        x_indices: View | None,
        segment: int,
        result: ValuesAndIndices,
        first_index: int = 0,
    ) -> None:
        (rows, extent), segments = x.shape, result.shape[1]
        vectors = next_power_of_two(ceil_div(upper_bound(segment), 4))
        workgroup = self._threads(WORKGROUP)
        # Two neighbouring threads' vec4s fill a 32-byte sector of a GPU's cache.
        segment_threads = min(max(vectors // ROW_LOADS, 2), vectors, workgroup)
        if not self.plan.tuning.workgroup_reductions:
            segment_threads = min(ceil_div(vectors, 64), 8)
        self._dispatch(
            "argmax_rows",
            {"x": x, "x_indices": x_indices},
            result,
            first_index,
            threads=rows * segments * segment_threads,
            constants={
                "THREADS": workgroup,
                "SEGMENT_THREADS": segment_threads,
                "LOADS": min(ROW_LOADS, vectors // segment_threads),
                "VECTORIZED": x.vectorizable(4),
                "HAS_X_INDICES": x_indices is not None,
            },
            push={"rows": rows, "extent": extent, "segment": segment, "segments": segments},
        )

    def _argmax_columns(
        self,
        x: View,
        x_indices: View | None,
        segment: int,
        result: ValuesAndIndices,
        first_index: int = 0,
    ) -> None:
        (planes, extent, columns), segments = x.shape, result.shape[1]
        vectorized = all(view.vectorizable(4) for view in (x, *result) if view is not None)
        self._dispatch(
            "argmax_columns",
            {"x": x, "x_indices": x_indices},
            result,
            first_index,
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

    def _radix_select(self, x: View, result: ValuesAndIndices, first_index: int) -> None:
        """Builds a tree of maxima, then selects the best k on each level, from the top down."""
        rows, k = result.shape
        capacity = min(next_power_of_two(upper_bound(k)), self._bitonic_capacity(x.dtype))
        fan_out = min(FAN_OUT, MAX_CANDIDATES // capacity)
        extents = [x.shape[1]]
        while extents[-1] > max(USUAL_CANDIDATES, fan_out * capacity):
            extents.append(ceil_div(extents[-1], fan_out))

        starts = [0, *accumulate(rows * extent for extent in extents[1:])]
        tree = self.plan.empty((starts[-1],), x.dtype)
        levels = [x]
        for begin, end in pairwise(starts):
            levels.append(tree.sliced(0, begin, end - begin).reshaped(rows, (end - begin) // rows))
            self._argmax_rows(levels[-2], None, fan_out, ValuesAndIndices(levels[-1], None))

        candidates = next_power_of_two(upper_bound(extents[-1]))
        if tree.size:
            candidates = max(candidates, capacity * fan_out)
        # With few rows, more threads cut the latency. With many, fewer threads do less work.
        per_thread = 4 if rows * candidates <= BUSY_THREADS else 16
        one_subgroup = max(self.plan.capabilities.subgroup_size, 32)
        threads = self._threads(max(candidates // per_thread, one_subgroup))
        self._dispatch(
            "radix_select",
            {"x": x, "tree": tree},
            result,
            first_index,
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

    def _merge_sort(self, x: View, result: ValuesAndIndices, first_index: int) -> None:
        """A bitonic sort of short runs, then passes of merge path. No run keeps more than k."""
        (rows, extent), k = x.shape, result.shape[1]

        def runs_of(run: int) -> ValuesAndIndices:
            if run >= extent:
                return result
            kept = extent // run * min(run, k) + min(extent % run, k)
            return ValuesAndIndices.scratch(self.plan, (rows, kept), x.dtype)

        capacity = self._bitonic_capacity(x.dtype)
        run = min(next_power_of_two(upper_bound(extent)), capacity)
        runs = runs_of(run)
        self._dispatch(
            "bitonic_sort",
            {"x": x},
            runs,
            first_index,
            groups=ceil_div(rows * ceil_div(extent, run), capacity // run),
            loads=_bitonic_loads(x.size, run),
            constants={"THREADS": self._threads(capacity // 4), "CAPACITY": capacity},
            push={
                "rows": rows,
                "extent": extent,
                "run": run,
                "kept": min(run, k),
                "result_extent": runs.shape[1],
            },
        )
        while run < extent:
            kept, longer = min(run, k), runs_of(2 * run)
            partners = runs.sliced(1, kept, runs.shape[1] - kept)
            self._merge_path(runs, partners, longer, kept, min(2 * run, k))
            run, runs = 2 * run, longer

    def _merge_path(
        self,
        x: ValuesAndIndices,
        y: ValuesAndIndices,
        result: ValuesAndIndices,
        run: int,
        kept: int,
        skip: int = 0,
    ) -> None:
        rows, extent = x.shape
        self._dispatch(
            "merge_path",
            {"x": x.values, "x_indices": x.indices, "y": y.values, "y_indices": y.indices},
            result,
            first_index=0,
            threads=rows * ceil_div(extent, 2 * run) * ceil_div(kept, MERGED_PER_THREAD),
            constants={"ITEMS": MERGED_PER_THREAD},
            push={
                "rows": rows,
                "x_extent": extent,
                "y_extent": y.shape[1],
                "run": run,
                "skip": skip,
                "kept": kept,
                "result_extent": result.shape[1],
            },
        )

    def _threads(self, wanted: int) -> int:
        return min(wanted, MAX_THREADS, self.plan.capabilities.max_threads)

    def _bitonic_capacity(self, dtype: DType) -> int:
        """The (key, index) pairs that fit in shared memory, beside radix select's counters."""
        counters = INDEX.itemsize * (RADIX_BINS + self._threads(MAX_THREADS) + FOUND_WORDS)
        pair_bytes = max(dtype.itemsize, 4) + INDEX.itemsize
        pairs = (self.plan.capabilities.shared_bytes - counters) // pair_bytes
        return min(1 << (pairs.bit_length() - 1), MAX_BITONIC_CAPACITY)

    def _dispatch(
        self,
        shader: str,
        inputs: dict[str, View | None],
        result: ValuesAndIndices,
        first_index: int,
        constants: dict[str, Any],
        push: dict[str, Any],
        **size: Any,
    ) -> None:
        self.plan.dispatch(
            f"sorting/{shader}",
            {**inputs, **result._asdict()},
            constants={
                **constants,
                "HAS_VALUES": result.values is not None,
                "HAS_INDICES": result.indices is not None,
            },
            push={
                **push,
                "flip": 0 if self.order.largest else ALL_ONES,
                "nan_key": ALL_ONES if self.order.nan_first else 0,
                "first_index": first_index,
            },
            **size,
        )


def _bitonic_loads(elements: int, run: int) -> int:
    return elements * (run.bit_length() ** 2 // 2)


def _segment_length(x: View) -> int:
    """The longest segment that still gives every thread of a large GPU some work."""
    per_thread = next_power_of_two(ceil_div(typical(x.size, BUSY_THREADS), BUSY_THREADS))
    if x.ndim == 2:
        return min(max(WORKGROUP * per_thread, SHORTEST_ROW_SEGMENT), LONGEST_ROW_SEGMENT)
    return min(max(per_thread, SHORTEST_COLUMN_SEGMENT), LONGEST_COLUMN_SEGMENT)
