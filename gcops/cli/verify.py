"""`gcops verify`."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Annotated

import typer

from gcops.cli.attributes import function_named
from gcops.cli.differences import is_same, largest_difference
from gcops.cli.terminal import say, show_table, with_progress
from gcops.core.errors import ArgumentError, DeviceError, GcopsError, UnsupportedError
from gcops.runtime.device import Device, default_device
from gcops.testing.cases import Case, all_cases


@dataclass
class Tally:
    """What became of one operator's cases."""

    ran: int = 0
    unsupported: int = 0
    difference: float = 0
    failures: list[str] = field(default_factory=list)

    def add(self, case: Case, device: Device) -> None:
        try:
            pairs = list(zip(case.run(device), case.expected(), strict=True))
        except UnsupportedError:
            self.unsupported += 1
            return
        except DeviceError:
            raise
        except GcopsError as error:
            self.failures.append(f"{case}: {error}")
        else:
            gap = max(largest_difference(*pair) for pair in pairs)
            self.difference = max(self.difference, gap)
            if not all(is_same(*pair, case.tolerance) for pair in pairs):
                self.failures.append(f"{case}: differs by {gap:.2g}")
        self.ran += 1

    @property
    def verdict(self) -> str:
        words = [f"{len(self.failures)} FAILED" if self.failures else "ok"] if self.ran else []
        if self.unsupported:
            words.append(f"{self.unsupported} not run: the device lacks their dtype")
        return "; ".join(words)


def verify(
    operators: Annotated[
        list[str] | None, typer.Argument(metavar="[OP]...", help="By default, all of them.")
    ] = None,
) -> None:
    """Run operators on the device and compare them with their NumPy references."""
    for name in operators or ():
        function_named(name)
    cases = [case for case in all_cases() if not operators or case.function in operators]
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
    say("\n".join(["", *failures, f"{ran - len(failures)} of {ran} cases match on {device.name}"]))
    if failures:
        raise typer.Exit(1)
