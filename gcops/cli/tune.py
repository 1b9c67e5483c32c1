"""`gcops tune`."""

from typing import Annotated

import typer

import gcops as gc
from gcops.autotune import tuner
from gcops.autotune.fit import Sample
from gcops.cli.terminal import say, show_table
from gcops.runtime.discovery import stored_model

MAX_SECONDS = 3600


def tune(
    seconds: Annotated[int, typer.Option(help="About how long to measure.")] = 60,
    reset: Annotated[bool, typer.Option("--reset", help="Forget this device's tuning.")] = False,
) -> None:
    """Time and check the GEMM tiles on this device, so that later runs choose among them well."""
    if not 0 <= seconds <= MAX_SECONDS:
        raise gc.ArgumentError(f"tune: --seconds is from 0 to {MAX_SECONDS}, got {seconds}")
    device = gc.default_device()
    stored = stored_model(device.info)
    if reset:
        stored.remove()
        say(f"{device.name} takes the built-in costs")
        return
    if not device.capabilities.tuning.tiled_gemm:
        say(f"{device.name} has one GEMM kernel, so there is nothing to tune")
        return

    say(f"Tuning {device.name}, for about {seconds} s")
    outcome = tuner.tune(device, seconds)
    for name, reason in outcome.dropped.items():
        say(f"Dropped {name}: {reason}")
    if outcome.held_out:
        show_table(
            ("held-out M x N x K", "dtype", "before", "us", "after", "us"),
            [(*_problem(x), *_choice(x), *_choice(y)) for x, y in outcome.held_out],
        )
        say(f"The refitted costs are {tuner.speedup(outcome.held_out):.2f} times as fast")
    stored.write(outcome.model)
    say(f"Kept {'them' if outcome.refitted else 'the earlier costs'} in {stored.path}")
    if outcome.model.wrong:
        raise typer.Exit(1)


def _problem(sample: Sample) -> tuple[str, str]:
    problem = sample.problem
    return f"{problem.rows} x {problem.columns} x {problem.k}", problem.dtype.name


def _choice(sample: Sample) -> tuple[str, str]:
    split = f", K in {sample.splits}" if sample.splits > 1 else ""
    return sample.tile.name + split, f"{sample.time:,.1f}"
