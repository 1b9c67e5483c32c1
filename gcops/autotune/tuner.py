"""Tunes a device: screens the tiles, times them, fits the model, and tests it on other shapes."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from gcops.autotune.fit import Sample, fit_model
from gcops.autotune.screening import MAX_EXTENT, Family, screen
from gcops.autotune.trials import Trials
from gcops.core.capabilities import Capabilities
from gcops.core.gemm_model import GemmModel
from gcops.core.shapes import round_up
from gcops.ops.linalg import tiles
from gcops.ops.linalg.blockings import VECTOR_HALVES
from gcops.ops.linalg.tiles import Problem
from gcops.runtime.device import Device

SHORTEST_EXTENT = 32
MIN_SHAPES, MAX_SHAPES = 8, 200  # that each tile is timed on
HELD_OUT_SHAPES, HELD_OUT_GEMVS = 8, 2  # for each family
HELD_OUT_REPEATS = 9
SWEEP_SEED, HELD_OUT_SEED = 0, 1


class Comparison(NamedTuple):
    """One GEMM, as each of two models runs it."""

    before: Sample
    after: Sample


class Outcome(NamedTuple):
    model: GemmModel  # to keep: the refitted one, unless that was slower
    refitted: bool
    dropped: dict[str, str]  # the reason, by the tile's name
    held_out: list[Comparison]


def tune(device: Device, seconds: float) -> Outcome:
    """Takes about `seconds`, or as long as the driver needs to compile the tiles."""
    trials = Trials(device)
    screening = screen(trials, deadline=time.monotonic() + seconds / 2)
    wrong = tuple(screening.wrong)
    current = replace(device.capabilities.tuning.gemm_model, wrong=wrong)
    if not screening.families:
        return Outcome(current, False, screening.dropped, [])

    samples = list(_sweep(trials, screening.families, time.monotonic() + seconds / 3))
    fitted = replace(fit_model(samples, device.info.limits["compute_units"]), wrong=wrong)
    held_out = compare(trials, held_out_problems(screening.families), current, fitted)
    refitted = speedup(held_out) >= 1
    model = fitted if refitted else current
    return Outcome(model, refitted, screening.dropped, held_out)


def held_out_problems(families: Sequence[Family], seed: int = HELD_OUT_SEED) -> list[Problem]:
    rng = np.random.default_rng(seed)
    return [
        problem
        for family in families
        for problem in islice(
            _problems(family, rng), HELD_OUT_GEMVS if family.rows else HELD_OUT_SHAPES
        )
    ]


def compare(
    trials: Trials, problems: Sequence[Problem], before: GemmModel, after: GemmModel
) -> list[Comparison]:
    devices = [with_model(trials.device.capabilities, model) for model in (before, after)]
    comparisons: list[Comparison] = []
    for problem in problems:
        timed: dict[tuple[str, int], Sample] = {}  # a choice that both make is timed once
        pair = []
        for tile, splits in (tiles.choose(problem, device) for device in devices):
            key = tile.name, splits
            if key not in timed:
                is_first = not comparisons
                timed[key] = trials.time(problem, tile, splits, HELD_OUT_REPEATS, warm_up=is_first)
            pair.append(timed[key])
        comparisons.append(Comparison(*pair))
    return comparisons


def speedup(comparisons: Sequence[Comparison]) -> float:
    return geometric_mean(x.before.time / x.after.time for x in comparisons)


def with_model(capabilities: Capabilities, model: GemmModel) -> Capabilities:
    return replace(capabilities, tuning=replace(capabilities.tuning, gemm_model=model))


def _sweep(trials: Trials, families: Sequence[Family], deadline: float) -> Iterator[Sample]:
    """Tiles take turns on each shape, so that a drifting clock affects them all alike."""
    rng = np.random.default_rng(SWEEP_SEED)
    for shapes in range(MAX_SHAPES):
        if shapes >= MIN_SHAPES and time.monotonic() > deadline:
            return
        for family in families:
            problem = next(_problems(family, rng))
            for tile in family.tiles:
                yield trials.time(problem, tile, 1)
                options = tiles.split_options(problem, tile, trials.device.capabilities)
                if several := [n for n in options if n > 1 and n * tile.k <= problem.k]:
                    yield trials.time(problem, tile, int(rng.choice(several)))


def _problems(family: Family, rng: np.random.Generator) -> Iterator[Problem]:
    """Random shapes, with log-uniform extents and no more work than the device can time."""
    while True:
        drawn = np.exp(rng.uniform(math.log(SHORTEST_EXTENT), math.log(MAX_EXTENT), 3))
        problem = family.problem(*(round_up(int(extent), VECTOR_HALVES) for extent in drawn))
        if problem.rows * problem.columns * problem.k <= family.max_work:
            yield problem
