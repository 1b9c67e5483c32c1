"""Finds the tiles that are worth timing on a device, and how large a GEMM it can time."""

import time
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from gcops.autotune.trials import Trials, matrix_problem
from gcops.core.dtypes import FLOAT16, FLOAT32, DType
from gcops.core.errors import DeviceError
from gcops.ops.linalg.blockings import Tile
from gcops.ops.linalg.tiles import MAX_GEMV_ROWS, Problem, runnable

MIN_EXTENT, MAX_EXTENT = 128, 4096  # of the GEMMs that measure a tile's speed
LONGEST_TIME = 10_000  # microseconds, for the best tile on any timed GEMM
MAX_SLOWDOWN = 10  # of a tile that is kept, beside the best of its family


class Family(NamedTuple):
    """Tiles that compete for the same GEMMs."""

    dtype: DType
    rows: int | None  # of a matrix-vector product
    tiles: list[Tile]
    column_major_b: bool = False
    max_work: float = 0  # in multiply-adds

    def problem(self, rows: int, columns: int, k: int) -> Problem:
        return matrix_problem(self.rows or rows, columns, k, self.dtype, self.column_major_b)


@dataclass
class Screening:
    families: list[Family] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)  # the reason, by the tile's name
    wrong: list[str] = field(default_factory=list)  # those that must never run


class _Trial(NamedTuple):
    tile: Tile
    speed: float  # multiply-adds in a microsecond
    spills: int


def screen(trials: Trials, deadline: float) -> Screening:
    """Tiles that are expected to spill are tried only until `deadline`, by `time.monotonic`."""
    found = Screening()
    budget = trials.device.capabilities.tuning.thread_registers
    for family in _families(trials):
        passed: list[_Trial] = []
        for tile in sorted(family.tiles, key=lambda tile: tile.registers):
            if tile.registers > budget and time.monotonic() > deadline:
                found.dropped[tile.name] = "not tried, for lack of time"
            elif isinstance(outcome := _try(trials, family, tile), str):
                found.dropped[tile.name] = outcome
                found.wrong.append(tile.name)
            else:
                passed.append(outcome)
        if passed:
            slow = _too_slow(passed)
            found.dropped |= slow
            kept = [x.tile for x in passed if x.tile.name not in slow]
            least_work = (family.rows or MIN_EXTENT) * MIN_EXTENT**2
            max_work = max(LONGEST_TIME * max(x.speed for x in passed), least_work)
            found.families.append(family._replace(tiles=kept, max_work=max_work))
    return found


def _families(trials: Trials) -> list[Family]:
    def tiles(rows: int, dtype: DType, by_columns: bool = False) -> tuple[list[Tile], list[Tile]]:
        problem = matrix_problem(rows, MAX_EXTENT, MAX_EXTENT, dtype, by_columns)
        return runnable(problem, trials.device.capabilities)

    on_matrix_units, general = tiles(MAX_EXTENT, FLOAT16)
    return [
        Family(FLOAT32, None, general),
        Family(FLOAT16, None, on_matrix_units),
        *(
            Family(FLOAT32, rows, tiles(rows, FLOAT32, by_columns)[0], by_columns)
            for rows, by_columns in product((1, MAX_GEMV_ROWS), (False, True))
        ),
    ]


def _try(trials: Trials, family: Family, tile: Tile) -> _Trial | str:
    """Its speed, or why it can't be used."""
    try:
        checks = trials.checks(tile, family.dtype, family.column_major_b)
    except DeviceError as error:
        return f"the driver can't build it ({error})"
    if not all(map(trials.passes, checks)):
        return "its results differ from NumPy's"
    spills = trials.spills(checks[-1])

    # Each step is at most 8 times the work, so no dispatch is long enough for a watchdog.
    extent = MIN_EXTENT
    while True:
        problem = family.problem(extent, extent, extent)
        taken = trials.time(problem, tile, 1, warm_up=extent == MIN_EXTENT).tile_time
        if extent == MAX_EXTENT or 4 * taken > LONGEST_TIME:
            return _Trial(tile, problem.rows * extent**2 / taken, spills)
        extent *= 2


def _too_slow(passed: list[_Trial]) -> dict[str, str]:
    best = max(x.speed for x in passed)
    best_unspilled = max((x.speed for x in passed if not x.spills), default=0)
    reasons = {}
    for tile, speed, spills in passed:
        slowdown = f"takes {best / speed:.1f} times as long as the best tile"
        if spills and speed < best_unspilled:
            reasons[tile.name] = f"it has {spills} spills, and {slowdown}"
        elif best > MAX_SLOWDOWN * speed:
            reasons[tile.name] = f"it {slowdown}"
    return reasons
