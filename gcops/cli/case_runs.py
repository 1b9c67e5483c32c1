"""Runs the cases of `gcops verify` in a worker, and judges each."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gcops.cli.differences import largest_difference
from gcops.cli.junit import Outcome, Result
from gcops.cli.verify_modes import Mode
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import DeviceError, GcopsError, LimitError, UnsupportedError
from gcops.runtime.device import Device
from gcops.runtime.worker import CrashError, Worker
from gcops.testing.cases import Case
from gcops.testing.compare import mismatch

# Why a case was not run.
UNSUPPORTED = "unsupported on this device"
PAST_A_LIMIT = "past a limit of this device"
NO_DEVICE = "the device did not open again"


class Numbered(NamedTuple):
    number: int  # among its function's cases in this mode, from 1
    case: Case
    mode: Mode


class Verdict(NamedTuple):
    outcome: Outcome
    detail: str = ""
    difference: float = 0
    refusal: str = ""  # one of the three above, for a case that was not run


class CaseRun(NamedTuple):
    function: str
    number: int
    name: str
    seconds: float
    verdict: Verdict
    kernels: Sequence[str]
    mode: Mode

    @property
    def went_wrong(self) -> bool:
        return self.verdict.outcome in ("failure", "error")

    def __str__(self) -> str:
        crashed = "CRASHED: " if self.verdict.outcome == "error" else ""
        return f"{self.name}: {crashed}{self.verdict.detail}"

    def as_result(self) -> Result:
        outcome, detail, *_ = self.verdict
        return Result(self.function, self.name, self.seconds, outcome, detail)


def numbered(cases: Iterable[Case], mode: Mode) -> Iterator[Numbered]:
    counts: Counter[str] = Counter()
    for case in cases:
        counts[case.function] += 1
        yield Numbered(counts[case.function], case, mode)


def capabilities_in(worker: Worker) -> Capabilities:
    return worker.call(_capabilities)


def run_cases(worker: Worker, own: Capabilities, cases: Iterable[Numbered]) -> Iterator[CaseRun]:
    gone: Verdict | None = None  # once the device is, each further try might wait for minutes
    for number, case, mode in cases:
        start = time.perf_counter()
        verdict = gone or _judge(worker, case, mode.capabilities(own))
        if verdict.refusal == NO_DEVICE:
            gone = verdict
        seconds = time.perf_counter() - start
        name = f"{case}{mode.remark}"
        yield CaseRun(case.function, number, name, seconds, verdict, worker.kernels, mode)


def _judge(worker: Worker, case: Case, capabilities: Capabilities) -> Verdict:
    try:
        results = worker.call(_run, case, capabilities)
    except UnsupportedError as error:
        return Verdict("skipped", str(error), refusal=UNSUPPORTED)
    except LimitError as error:
        return Verdict("skipped", str(error), refusal=PAST_A_LIMIT)
    except CrashError as error:
        return Verdict("error", str(error))
    except DeviceError as error:
        return Verdict("skipped", str(error), refusal=NO_DEVICE)
    except GcopsError as error:
        return Verdict("failure", str(error))
    pairs = list(zip(results, case.expected(), strict=True))
    gap = max(largest_difference(*pair) for pair in pairs)
    if reports := [report for pair in pairs if (report := mismatch(*pair, case.tolerance))]:
        return Verdict("failure", f"differs by {gap:.2g}: " + "\n".join(reports), gap)
    return Verdict("passed", difference=gap)


# These two run in the worker.


def _capabilities(device: Device) -> Capabilities:
    return device.capabilities


def _run(device: Device, case: Case, capabilities: Capabilities) -> list[NumpyArray]:
    device.capabilities = capabilities
    return case.run(device)
