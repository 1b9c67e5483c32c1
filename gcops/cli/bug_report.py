"""The file that `gcops verify --report` writes, to attach to a bug."""

import os
import platform
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from textwrap import indent

from gcops.cli.case_runs import CaseRun
from gcops.cli.terminal import printable
from gcops.core.capabilities import Capabilities
from gcops.core.files import replacing
from gcops.runtime.discovery import DeviceInfo, versions_of

# These change what runs, so the command that repeats a case has them.
DECISIVE_SETTINGS = "GCOPS_DEVICE", "GCOPS_DISABLE", "GCOPS_LOOP_BUDGET", "GCOPS_VALIDATE"


def write_report(
    path: Path,
    info: DeviceInfo,
    capabilities: Capabilities,
    seed: int,
    summary: str,
    runs: Sequence[CaseRun],
    warnings: Sequence[str],
) -> None:
    software = {
        "gcops": version("gcops"),
        "NumPy": version("numpy"),
        "Python": platform.python_version(),
        "system": platform.platform(),
    }
    device = {
        "name": info.name,
        "kind": info.kind,
        "driver": info.driver,
        **versions_of(info),
        "features offered": ", ".join(sorted(info.features)),
        "features in use": ", ".join(sorted(capabilities.features)),
        "cooperative matrices": sorted(capabilities.matrix_shapes),
        "tuning": capabilities.tuning,
    }
    settings = {name: value for name, value in os.environ.items() if name.startswith("GCOPS_")}
    refusals = Counter(x.verdict.detail for x in runs if x.verdict.refusal)
    sections = {
        "Result": [summary],
        "Software": _facts(software),
        "Device": _facts(device),
        "Limits": _facts(info.limits),
        "Settings": _facts({"seed": seed, **dict(sorted(settings.items()))}),
        "Failures and crashes": [_fault(x, seed) for x in runs if x.went_wrong],
        "Not run": [f"{count} case(s): {reason}" for reason, count in refusals.items()],
        "Warnings": warnings,
    }
    text = "\n\n".join(_section(*section) for section in sections.items())
    with replacing(path) as file:
        file.write(f"{printable(text)}\n".encode())


def repeating_command(run: CaseRun, seed: int) -> str:
    settings = [f"{x}={shlex.quote(os.environ[x])}" for x in DECISIVE_SETTINGS if x in os.environ]
    command = f"gcops verify {run.function} --case {run.number} --seed {seed}"
    return " ".join([*settings, command, *run.mode.flags])


def _fault(run: CaseRun, seed: int) -> str:
    kernels = _section("kernels, in order", run.kernels)
    return f"{run}\n  to repeat: {repeating_command(run, seed)}\n{indent(kernels, '  ')}\n"


def _facts(facts: Mapping[str, object]) -> list[str]:
    return [f"{name}: {value}" for name, value in facts.items()]


def _section(title: str, entries: Iterable[str]) -> str:
    return f"{title}:\n" + indent("\n".join(entries).rstrip() or "none", "  ")
