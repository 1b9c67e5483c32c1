"""`gcops verify`."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import typer

from gcops.cli.attributes import function_named
from gcops.cli.differences import largest_difference
from gcops.cli.junit import Outcome, Result, write_junit
from gcops.cli.models import is_model, verify_model
from gcops.cli.terminal import say, show_table, with_progress
from gcops.core.errors import ArgumentError, DeviceError, GcopsError, UnsupportedError
from gcops.runtime.device import Device, default_device
from gcops.testing.cases import Case, all_cases
from gcops.testing.compare import mismatch
from gcops.testing.inputs import SEED


@dataclass
class Tally:
    """What became of one operator's cases."""

    results: list[Result] = field(default_factory=list)
    difference: float = 0

    def add(self, case: Case, device: Device) -> None:
        start = time.perf_counter()
        outcome, detail = self._compare(case, device)
        seconds = time.perf_counter() - start
        self.results.append(Result(case.function, str(case), seconds, outcome, detail))

    def _compare(self, case: Case, device: Device) -> tuple[Outcome, str]:
        try:
            pairs = list(zip(case.run(device), case.expected(), strict=True))
        except UnsupportedError as error:
            return "skipped", str(error)
        except DeviceError:
            raise
        except GcopsError as error:
            return "failure", str(error)
        gap = max(largest_difference(*pair) for pair in pairs)
        self.difference = max(self.difference, gap)
        if reports := [report for pair in pairs if (report := mismatch(*pair, case.tolerance))]:
            return "failure", f"differs by {gap:.2g}: " + "\n".join(reports)
        return "passed", ""

    @property
    def ran(self) -> int:
        return sum(x.outcome != "skipped" for x in self.results)

    @property
    def failures(self) -> list[str]:
        return [f"{x.name}: {x.detail}" for x in self.results if x.outcome == "failure"]

    @property
    def verdict(self) -> str:
        words = [f"{len(self.failures)} FAILED" if self.failures else "ok"] if self.ran else []
        if unsupported := len(self.results) - self.ran:
            words.append(f"{unsupported} not run: the device lacks their dtype")
        return "; ".join(words)


def verify(
    operators: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[OP]... | MODEL.onnx [INPUT]...", help="By default, all operators."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the random inputs.")] = SEED,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
    precision: Annotated[str, typer.Option(help="For a model: fp32 or fp16.")] = "fp32",
) -> None:
    """Run operators, or a model, on the device and compare with the NumPy reference."""
    if operators and is_model(operators[0]):
        if junit:
            raise ArgumentError("verify: --junit is for operators, not for a model")
        verify_model(operators[0], operators[1:], seed, precision)
        return
    if precision != "fp32":
        raise ArgumentError("verify: --precision is for a model, not for operators")
    if junit and (junit.is_dir() or not junit.parent.is_dir()):
        raise ArgumentError(f"verify: --junit needs a file in a folder that exists, got {junit}")
    for name in operators or ():
        function_named(name)
    cases = [case for case in all_cases(seed) if not operators or case.function in operators]
    if bare := set(operators or ()) - {case.function for case in cases}:
        raise ArgumentError(f"verify: nothing to compare for {', '.join(sorted(bare))}")

    device = default_device()
    tallies: dict[str, Tally] = defaultdict(Tally)
    for case in with_progress(cases, "Verifying"):
        tallies[case.function].add(case, device)

    show_table(
        ("operator", "cases", "largest difference", "result"),
        ((name, x.ran, f"{x.difference:.2g}", x.verdict) for name, x in sorted(tallies.items())),
    )
    failures = [failure for tally in tallies.values() for failure in tally.failures]
    ran = sum(tally.ran for tally in tallies.values())
    summary = f"{ran - len(failures)} of {ran} cases match on {device.name}, with seed {seed}"
    say("\n".join(["", *failures, summary]))
    if junit:
        results = [result for tally in tallies.values() for result in tally.results]
        write_junit(junit, f"gcops verify --seed {seed} on {device.name}", results)
    if failures:
        raise typer.Exit(1)
