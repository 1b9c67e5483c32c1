"""Shows that `gcops tune` recovers from a deliberately bad cost model.

It stores a model that ranks the tiles backwards, tunes in a cache of its own, and times the
built-in, the bad and the recovered model's choices on shapes that none was fitted to. It fails
unless the recovered model beats the bad one, and comes close to the built-in one.
"""

import argparse
import os
import sys
import tempfile
import time
from dataclasses import replace

import gcops as gc
from gcops.autotune import tuner
from gcops.autotune.screening import Family, screen
from gcops.autotune.trials import Trials
from gcops.core import tuning
from gcops.core.gemm_model import BUILT_IN_MODEL, GemmModel, ReductionCost, TileCost
from gcops.runtime.discovery import stored_model

MIN_SHARE_OF_BUILT_IN = 0.9  # of its speed; on an H200 the built-in costs are already fitted
TEST_SEED = 2  # not that of the tuner's own shapes


def bad_model(families: list[Family]) -> GemmModel:
    """It believes that the costliest tiles are the cheapest, and that split-K is free."""
    costs = []
    for tile in (tile for family in families for tile in family.tiles):
        volume = tile.rows * tile.columns * tile.k
        per_multiply_add = tile.cost.compute / volume
        costs.append((tile.name, TileCost(volume / per_multiply_add**2, 0, 0)))
    return GemmModel(tuple(costs), reduction=ReductionCost(0, 0, 0), compute_units=4096)


def open_device() -> gc.Device:
    """With whatever model is stored. A CPU takes a small GPU's plans."""
    device = gc.Device()
    if device.info.kind == "CPU":
        policy = replace(tuning.INTEL, gemm_model=device.capabilities.tuning.gemm_model)
        device.capabilities = replace(device.capabilities, tuning=policy, shared_bytes=20480)
    return device


def main(seconds: float) -> bool:
    trials = Trials(open_device())
    families = screen(trials, deadline=0).families
    stored, bad = stored_model(trials.device.info), bad_model(families)
    stored.write(bad)

    start = time.monotonic()
    outcome = tuner.tune(open_device(), seconds)
    print(f"{trials.device.name}: tuned in {time.monotonic() - start:.0f} s")
    for name, reason in outcome.dropped.items():
        print(f"dropped {name}: {reason}")
    stored.write(outcome.model)
    recovered = open_device().capabilities.tuning.gemm_model

    problems = tuner.held_out_problems(families, TEST_SEED)
    over_bad, over_built_in = (
        tuner.speedup(tuner.compare(trials, problems, other, recovered))
        for other in (bad, BUILT_IN_MODEL)
    )
    print(f"on {len(problems)} shapes, with {recovered.compute_units} compute units, it is")
    print(f"{over_bad:.2f} times as fast as the bad model")
    print(f"{over_built_in:.2f} times as fast as the built-in one")
    return over_bad > 1 and over_built_in >= MIN_SHARE_OF_BUILT_IN


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="as for gcops tune")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GCOPS_CACHE_DIR"] = cache
        sys.exit(0 if main(parser.parse_args().seconds) else 1)
