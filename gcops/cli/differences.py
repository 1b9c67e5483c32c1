"""How far results lie from their references."""

from collections.abc import Mapping

import numpy as np
import typer

from gcops.cli.terminal import show_table
from gcops.core.dtypes import NumpyArray, is_float, kind_of, real_dtype
from gcops.testing.compare import TOLERANCES, Tolerance, mismatch


def largest_difference(got: NumpyArray, want: NumpyArray) -> float:
    """Absolute, or relative where the reference is above 1. A NaN matches only a NaN."""
    if got.shape != want.shape:
        return np.inf
    unlike = (got != want) & ((got == got) | (want == want))
    # Python's integers keep the last bit of 64, which a float would round away.
    exact = {"f": float, "c": complex}.get(kind_of(want.dtype), object)
    ours, theirs = (np.asarray(x)[unlike].astype(exact) for x in (got, want))
    with np.errstate(all="ignore"):
        gaps = (abs(ours - theirs) / np.maximum(abs(theirs), 1)).astype(float)
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))


def check_outputs(
    results: Mapping[str, NumpyArray], references: list[NumpyArray], tolerance: float | None
) -> None:
    """Prints a row for each output, and exits with status 1 if any differs.

    Sums cancel, so on data of unknown scale a float may be off by `tolerance` times the largest
    finite magnitude in its reference.
    """
    rows = []
    for (name, got), want in zip(results.items(), references, strict=True):
        allowed = None
        if is_float(dtype := real_dtype(want.dtype)):
            fraction = TOLERANCES[dtype.name].relative if tolerance is None else tolerance
            allowed = Tolerance(0, fraction * float(abs(want[np.isfinite(want)]).max(initial=0)))
        verdict = "DIFFERS" if mismatch(got, want, allowed) else "ok"
        rows.append((name, got.dtype, got.shape, f"{largest_difference(got, want):.2g}", verdict))
    show_table(("output", "dtype", "shape", "largest difference", "result"), rows)
    if any(row[-1] != "ok" for row in rows):
        raise typer.Exit(1)
