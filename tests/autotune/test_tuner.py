"""The tuner's decisions, on a simulated GPU."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from gcops.autotune import tuner
from gcops.autotune.fit import Sample
from gcops.autotune.screening import LONGEST_TIME, MAX_SLOWDOWN
from gcops.core import tuning
from gcops.core.capabilities import Capabilities
from gcops.core.errors import DeviceError
from gcops.core.gemm_model import GemmModel, ReductionCost, TileCost
from gcops.ops.linalg import tiles
from gcops.ops.linalg.blockings import DIRECT_SHADER

LARGE, MEDIUM, SMALL = "tiled 128x64x16/128", "tiled 64x32x16/128", "tiled 32x32x8/64"
UNITS = 6


class SimulatedTrials:
    """A GPU on which a tile's time follows from its size. Faults are given by the tile's name."""

    def __init__(self, speed=1e5, policy=tuning.GPU, slowdowns=(), spills=(), wrong=(), refused=()):
        self.device = SimpleNamespace(
            capabilities=Capabilities(tuning=policy),
            info=SimpleNamespace(limits={"compute_units": UNITS}),
        )
        self.speed, self.slowdowns, self.spilling = speed, dict(slowdowns), dict(spills)
        self.wrong, self.refused, self.timed = wrong, refused, []

    def checks(self, tile, dtype, column_major_b):
        if tile.name in self.refused:
            raise DeviceError("out of registers")
        return [tile.name]

    def passes(self, check):
        return check not in self.wrong

    def spills(self, check):
        return self.spilling.get(check, 0)

    def time(self, problem, tile, splits, repeats=3, warm_up=False):
        k = min(tile.k, problem.k) if tile.shader == DIRECT_SHADER else tile.k  # idle threads leave
        work = (tile.rows + 16) * (tile.columns + 16) * k * self.slowdowns.get(tile.name, 1)
        cost = TileCost(work * UNITS / self.speed, 1, 3, 10)
        times = [np.dot(cost, tiles.tile_terms(problem, tile, splits, UNITS))]
        if splits > 1:
            times.append(np.dot((10, 1, 1e-3), tiles.reduction_terms(problem, splits, UNITS)))
        self.timed.append(Sample(problem, tile, splits, *times))
        return self.timed[-1]


@pytest.fixture
def tune(monkeypatch):
    monkeypatch.setattr(tuner, "MAX_SHAPES", 12)

    def run(trials, seconds=60):
        monkeypatch.setattr(tuner, "Trials", lambda device: trials)
        return tuner.tune(trials.device, seconds)

    return run


def test_it_recovers_from_a_bad_model(tune):
    bad = GemmModel(((SMALL, TileCost(1, 0, 0)),), (), ReductionCost(0, 0, 0), compute_units=4096)
    outcome = tune(SimulatedTrials(policy=replace(tuning.GPU, gemm_model=bad)))
    assert outcome.refitted
    assert tuner.speedup(outcome.held_out) > 2
    assert all(x.after.time <= x.before.time for x in outcome.held_out)


def test_a_refit_that_is_slower_is_not_kept(tune, monkeypatch):
    bad = GemmModel(((SMALL, TileCost(1, 0, 0)),), (), ReductionCost(0, 0, 0), compute_units=4096)
    monkeypatch.setattr(tuner, "fit_model", lambda *_: bad)
    outcome = tune(SimulatedTrials(wrong=[LARGE]))
    assert (outcome.refitted, outcome.model) == (False, GemmModel(wrong=(LARGE,)))


@pytest.mark.parametrize(
    ("fault", "reason", "is_wrong"),
    [
        ({"wrong": [LARGE]}, "differ from NumPy's", True),
        ({"refused": [LARGE]}, "can't build it (out of registers)", True),
        ({"spills": {LARGE: 200}, "slowdowns": {LARGE: 2}}, "200 spills", False),
        ({"slowdowns": {LARGE: 30}}, "times as long as the best", False),
    ],
)
def test_a_tile_is_dropped_and_named(fault, reason, is_wrong, tune):
    outcome = tune(SimulatedTrials(**fault))
    assert list(outcome.dropped) == [LARGE]
    assert reason in outcome.dropped[LARGE]
    assert outcome.model.wrong == (LARGE,) * is_wrong
    assert LARGE not in {x.after.tile.name for x in outcome.held_out}


def test_a_tile_that_spills_and_is_still_the_fastest_stays(tune):
    assert LARGE in dict(tune(SimulatedTrials(spills={LARGE: 3})).model.tiles)


def test_tiles_past_the_register_budget_are_tried_while_there_is_time(tune):
    assert tune(SimulatedTrials(policy=tuning.INTEL), seconds=60).dropped == {}
    hurried = tune(SimulatedTrials(policy=tuning.INTEL), seconds=-1)
    assert LARGE in hurried.dropped
    assert set(hurried.dropped.values()) == {"not tried, for lack of time"}
    assert MEDIUM in dict(hurried.model.tiles)


@pytest.mark.parametrize("speed", [1e3, 1e5, 1e7])  # multiply-adds in a microsecond
def test_the_shapes_follow_the_devices_speed(speed, tune):
    trials = SimulatedTrials(speed)
    tune(trials)
    assert LONGEST_TIME / 8 < max(x.time for x in trials.timed) < MAX_SLOWDOWN * LONGEST_TIME
