"""Fits the cost model of ops/linalg/tiles.py to measured times."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gcops.core.gemm_model import BUILT_IN_REDUCTION, GemmModel, ReductionCost, TileCost
from gcops.ops.linalg.blockings import Tile
from gcops.ops.linalg.tiles import Problem, reduction_terms, tile_terms

# The counts that are tried where the driver gives none.
COMPUTE_UNITS = (*range(1, 16), *range(16, 48, 2), *range(48, 160, 4), *range(160, 321, 8))
ROUNDING = 1e-9  # a smaller gain in the error is none


class Sample(NamedTuple):
    """One GEMM's microseconds, in its tiles and in split-K's reduction pass."""

    problem: Problem
    tile: Tile
    splits: int
    tile_time: float
    reduction_time: float = 0

    @property
    def time(self) -> float:
        return self.tile_time + self.reduction_time


class Fit(NamedTuple):
    costs: list[float]
    error: float  # the sum of the squared relative errors


def fit_model(samples: Sequence[Sample], compute_units: int = 0) -> GemmModel:
    """With no `compute_units`, it takes the count that explains the times best."""
    by_tile = defaultdict(list)
    for sample in samples:
        by_tile[sample.tile.name].append(sample)

    def error_with(units: int) -> float:
        return sum(_fit_tile(own, units).error for own in by_tile.values())

    units = compute_units or min(COMPUTE_UNITS, key=error_with)
    return GemmModel(
        tiles=tuple((name, TileCost(*_fit_tile(x, units).costs)) for name, x in by_tile.items()),
        reduction=_fit_reduction([x for x in samples if x.reduction_time], units),
        compute_units=units,
    )


def _fit_tile(samples: Sequence[Sample], units: int) -> Fit:
    terms = [tile_terms(x.problem, x.tile, x.splits, units) for x in samples]
    return fit_costs(terms, [x.tile_time for x in samples])


def _fit_reduction(samples: Sequence[Sample], units: int) -> ReductionCost:
    if not samples:
        return BUILT_IN_REDUCTION
    terms = [reduction_terms(x.problem, x.splits, units) for x in samples]
    return ReductionCost(*fit_costs(terms, [x.reduction_time for x in samples]).costs)


def fit_costs(terms: Sequence[Sequence[float]], times: Sequence[float]) -> Fit:
    """Non-negative least squares of the relative error, so that short times count as long ones do.

    The solution is the plain one for some subset of the terms, and there are few enough to try all.
    """
    matrix = np.array(terms, float) / np.array(times)[:, None]
    rows, columns = matrix.shape
    best = Fit([0.0] * columns, error=rows)
    for size in range(1, columns + 1):
        for subset in map(list, combinations(range(columns), size)):
            costs = np.zeros(columns)
            costs[subset] = np.linalg.lstsq(matrix[:, subset], np.ones(rows), rcond=None)[0]
            error = float(np.square(matrix @ costs - 1).sum())
            if costs.min() >= 0 and error < best.error - ROUNDING:
                best = Fit(costs.tolist(), error)
    return best
