"""The steps that find the best k of each dense row. docs/selection.md explains them.

Nothing that sizes scratch memory depends on the device, so the workspace is the same on all.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from gcops.core.dtypes import DType
from gcops.core.shapes import Shape, ceil_div, next_power_of_two
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan

INDEX = np.dtype(np.uint32)
ALL_ONES = 0xFFFFFFFF

WORKGROUP = 256
ROW_LOADS, COLUMN_LOADS = 2, 4  # that a thread has in flight
ROW_SEGMENTS = 16384, 65536  # the fewest and the most elements that one workgroup searches
COLUMN_SEGMENTS = 32, 1024  # the same for one thread
BUSY_THREADS = 1 << 18  # enough to fill a large GPU

TABLE = 2048  # entries that fit in shared memory
SHORT_ROW = 64  # up to here, sorting many rows in one table beats a workgroup for each
FAN = 32
CANDIDATES = 4096, 16384  # that one workgroup holds in registers: with ease, and at most
MERGED_PER_THREAD = 4


class Order(NamedTuple):
    largest: bool
    nan_first: bool


class Found(NamedTuple):
    """Elements and their indices, in one shape. Either is None where nobody wants it."""

    values: View | None
    indices: View | None

    @staticmethod
    def scratch(plan: Plan, shape: Shape, dtype: DType) -> Found:
        return Found(plan.empty(shape, dtype), plan.empty(shape, INDEX))

    @property
    def shape(self) -> Shape:
        return next(view.shape for view in self if view is not None)

    def sliced(self, axis: int, start: int, count: int) -> Found:
        return Found(*(None if x is None else x.sliced(axis, start, count) for x in self))


@dataclass(frozen=True)
class Selector:
    """Every view is dense and fits a binding. Axis 1 is searched, and has k entries in `found`."""

    plan: Plan
    order: Order

    def select(self, x: View, found: Found, first_index: int = 0) -> None:
        """`x` is (rows, extent), or for k = 1 also (planes, extent, columns)."""
        extent, k = x.shape[1], found.shape[1]
        if k == 1:
            self._best(x, found, first_index)
        elif k <= TABLE and extent > max(SHORT_ROW, 2 * k):
            self._descend(x, found, first_index)
        else:
            self._sort(x, found, first_index)

    def merge(self, x: Found, y: Found, found: Found, skip: int = 0) -> None:
        """Merges two sorted rows, and keeps the entries from rank `skip` on."""
        self._merge_runs(x, y, found, max(x.shape[1], y.shape[1]), found.shape[1], skip)

    def _best(self, x: View, found: Found, first_index: int) -> None:
        """Searches segments, then their winners, until one is left."""
        in_segments = self._best_in_rows if x.ndim == 2 else self._best_in_columns
        origins = None
        while x.shape[1] > (segment := _segment(x)):
            shape = x.shape[0], ceil_div(x.shape[1], segment), *x.shape[2:]
            values, indices = self.plan.empty(shape, x.dtype), self.plan.empty(shape, INDEX)
            in_segments(x, origins, segment, Found(values, indices))
            x, origins = values, indices
        in_segments(x, origins, x.shape[1], found, first_index)

    def _best_in_rows(
        self, x: View, origins: View | None, segment: int, found: Found, first_index: int = 0
    ) -> None:
        (rows, extent), segments = x.shape, found.shape[1]
        quads = next_power_of_two(ceil_div(segment, 4))
        # Two neighbours' quads fill a 32-byte sector of a GPU's cache.
        team = min(max(quads // ROW_LOADS, 2), quads, WORKGROUP)
        if not self.plan.tuning.workgroup_reductions:
            team = min(ceil_div(quads, 64), 8)
        self._dispatch(
            "best_in_rows",
            {"x": x, "origins": origins},
            found,
            first_index,
            threads=rows * segments * team,
            constants={
                "TEAM": team,
                "LOADS": min(ROW_LOADS, quads // team),
                "ALIGNED": _has_whole_quads(x),
                "HAS_ORIGINS": origins is not None,
            },
            push={"rows": rows, "extent": extent, "segment": segment, "segments": segments},
        )

    def _best_in_columns(
        self, x: View, origins: View | None, segment: int, found: Found, first_index: int = 0
    ) -> None:
        (planes, extent, columns), segments = x.shape, found.shape[1]
        aligned = all(_has_whole_quads(view) for view in (x, *found) if view is not None)
        self._dispatch(
            "best_in_columns",
            {"x": x, "origins": origins},
            found,
            first_index,
            threads=planes * segments * columns // (4 if aligned else 1),
            constants={
                "LOADS": COLUMN_LOADS,
                "ALIGNED": aligned,
                "HAS_ORIGINS": origins is not None,
            },
            push={
                "planes": planes,
                "extent": extent,
                "columns": columns,
                "segment": segment,
                "segments": segments,
            },
        )

    def _descend(self, x: View, found: Found, first_index: int) -> None:
        """Builds a tree of each group's best, then follows the best k down from its top."""
        rows, k = found.shape
        easy, most = CANDIDATES
        fan = min(FAN, most // next_power_of_two(k))
        extents = [x.shape[1]]
        while extents[-1] > max(easy, fan * next_power_of_two(k)):
            extents.append(ceil_div(extents[-1], fan))

        starts = [0, *accumulate(rows * extent for extent in extents[1:])]
        tree = self.plan.empty((starts[-1],), x.dtype)
        levels = [x]
        for begin, end in pairwise(starts):
            levels.append(tree.sliced(0, begin, end - begin).reshaped(rows, (end - begin) // rows))
            self._best_in_rows(levels[-2], None, fan, Found(levels[-1], None))

        candidates = next_power_of_two(max(extents[-1], k * fan if tree.size else 0))
        # Few rows want the shortest wait, and many the least work.
        per_thread = 4 if rows * candidates <= BUSY_THREADS else 16
        threads = self._threads(max(candidates // per_thread, 32))
        self._dispatch(
            "descend",
            {"x": x, "tree": tree},
            found,
            first_index,
            groups=rows,
            constants={
                "THREADS": threads,
                "THREAD_QUADS": ceil_div(candidates, 4 * threads),
                "CAPACITY": max(next_power_of_two(k), 64),
                "ALIGNED": all(map(_has_whole_quads, levels)),
            },
            push={
                "rows": rows,
                "k": k,
                "fan_bits": fan.bit_length() - 1,
                "levels": len(levels),
                "level_starts": (0, *starts[:-1]),
                "level_extents": extents,
            },
        )

    def _sort(self, x: View, found: Found, first_index: int) -> None:
        """A merge sort, in which no run keeps more than k entries."""
        (rows, extent), k = x.shape, found.shape[1]

        def runs_of(run: int) -> Found:
            if run >= extent:
                return found
            kept = extent // run * min(run, k) + min(extent % run, k)
            return Found.scratch(self.plan, (rows, kept), x.dtype)

        run = min(next_power_of_two(extent), TABLE)
        runs = runs_of(run)
        self._dispatch(
            "sort_runs",
            {"x": x},
            runs,
            first_index,
            groups=ceil_div(rows * ceil_div(extent, run), TABLE // run),
            constants={"THREADS": self._threads(TABLE // 4), "CAPACITY": TABLE},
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
            self._merge_runs(runs, partners, longer, kept, min(2 * run, k))
            run, runs = 2 * run, longer

    def _merge_runs(
        self, x: Found, y: Found, found: Found, run: int, kept: int, skip: int = 0
    ) -> None:
        rows, extent = x.shape
        self._dispatch(
            "merge_runs",
            {"x": x.values, "x_indices": x.indices, "y": y.values, "y_indices": y.indices},
            found,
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
                "result_extent": found.shape[1],
            },
        )

    def _threads(self, wanted: int) -> int:
        limit = min(self.plan.capabilities.invocations, 1024)
        return min(wanted, 1 << limit.bit_length() - 1)

    def _dispatch(
        self,
        shader: str,
        inputs: dict[str, View | None],
        found: Found,
        first_index: int,
        constants: dict[str, Any],
        push: dict[str, Any],
        **size: Any,
    ) -> None:
        self.plan.dispatch(
            f"selection/{shader}",
            {**inputs, **found._asdict()},
            constants={
                **constants,
                "HAS_VALUES": found.values is not None,
                "HAS_INDICES": found.indices is not None,
            },
            push={
                **push,
                "flip": 0 if self.order.largest else ALL_ONES,
                "nan_key": ALL_ONES if self.order.nan_first else 0,
                "first_index": first_index,
            },
            **size,
        )


def _segment(x: View) -> int:
    """As long as leaves work for all of a GPU."""
    team, (fewest, most) = (WORKGROUP, ROW_SEGMENTS) if x.ndim == 2 else (1, COLUMN_SEGMENTS)
    return min(max(team * next_power_of_two(ceil_div(x.size, BUSY_THREADS)), fewest), most)


def _has_whole_quads(x: View) -> bool:
    return x.shape[-1] % 4 == x.info.offset % 4 == 0
