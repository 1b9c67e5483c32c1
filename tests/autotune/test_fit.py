"""The fit of the cost model, on times that a known model gives."""

from dataclasses import replace

import numpy as np
import pytest

from gcops.autotune.fit import Sample, fit_costs, fit_model
from gcops.autotune.trials import matrix_problem
from gcops.autotune.tuner import with_model
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import FLOAT32
from gcops.core.gemm_model import GemmModel, ReductionCost, TileCost
from gcops.ops.linalg import blockings, tiles

TILES = list(blockings.tiled(FLOAT32))[1:6:2]
COSTS = TileCost(30, 2, 9, 40), TileCost(11, 0, 25, 12), TileCost(4, 7, 3, 15)
TRUTH = GemmModel(
    tiles=tuple((tile.name, cost) for tile, cost in zip(TILES, COSTS, strict=True)),
    reduction=ReductionCost(20, 0.5, 1e-3),
    compute_units=20,
)


def problems(rng, count):
    extents = np.exp(rng.uniform(np.log(32), np.log(2048), (count, 3))).astype(int)
    return [matrix_problem(*shape, FLOAT32) for shape in extents.tolist()]


def samples(rng, noise):
    found = []
    for problem in problems(rng, 30):
        for tile, cost in zip(TILES, COSTS, strict=True):
            for splits in 1, int(rng.choice(tiles.SPLITS[1:8])):
                times = [np.dot(cost, tiles.tile_terms(problem, tile, splits, 20))]
                if splits > 1:
                    times += [np.dot(TRUTH.reduction, tiles.reduction_terms(problem, splits, 20))]
                noisy = times * rng.lognormal(0, noise, len(times))
                found.append(Sample(problem, tile, splits, *noisy))
    return found


def test_exact_times_give_back_the_costs_and_the_compute_units(rng):
    model = fit_model(samples(rng, noise=0))
    assert model.compute_units == 20
    assert model.reduction == pytest.approx(TRUTH.reduction)
    assert dict(model.tiles) == {name: pytest.approx(x, abs=1e-6) for name, x in TRUTH.tiles}


def test_the_drivers_count_of_compute_units_stands(rng):
    assert fit_model(samples(rng, noise=0), compute_units=7).compute_units == 7


def test_noisy_times_give_nearly_the_best_choices(rng):
    fitted = fit_model(samples(rng, noise=0.1))
    device = Capabilities(shared_bytes=49152)
    truth, unseen = with_model(device, TRUTH), problems(rng, 50)

    def true_time(problem, model):
        tile, splits = tiles.choose(problem, with_model(device, model))
        tile = replace(tile, cost=dict(TRUTH.tiles)[tile.name])
        return tiles.estimate(problem, truth, tile, splits)

    def regret(model):
        return np.mean([true_time(x, model) / true_time(x, TRUTH) for x in unseen])

    assert regret(fitted) < 1.03
    assert regret(GemmModel(tuple((tile.name, tile.cost) for tile in TILES))) > 1.3


def test_no_cost_is_negative():
    terms, times = [(1, 1), (1, 2), (1, 3)], [3, 2, 1]  # a plain fit gives 4 and -1
    costs, _ = fit_costs(terms, times)
    assert costs == pytest.approx([(1 / 3 + 1 / 2 + 1) / (1 / 9 + 1 / 4 + 1), 0])
