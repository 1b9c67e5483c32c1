"""`gcops verify`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from gcops.cli.attributes import function_named
from gcops.cli.bug_report import repeating_command, write_report
from gcops.cli.case_runs import CaseRun, Numbered, capabilities_in, numbered, run_cases
from gcops.cli.junit import write_junit
from gcops.cli.models import is_model, verify_model
from gcops.cli.terminal import say, show_table, with_progress
from gcops.cli.verify_modes import Mode, modes_for
from gcops.core.capabilities import Capabilities
from gcops.core.errors import ArgumentError
from gcops.runtime.device import sanitizes_by_default, validates_by_default
from gcops.runtime.discovery import choose
from gcops.runtime.worker import TIMEOUT, Worker
from gcops.testing.cases import Case, all_cases
from gcops.testing.inputs import SEED
from gcops.testing.large_cases import large_cases
from gcops.testing.logs import collected_warnings
from gcops.testing.program_cases import COMPILE, program_cases

MAX_TIMEOUT = 86400


def verify(
    operators: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[OP]... | MODEL.onnx [INPUT]...",
            help=f"By default, all operators, and '{COMPILE}' for compiled programs.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the random inputs.")] = SEED,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
    precision: Annotated[str, typer.Option(help="For a model: fp32 or fp16.")] = "fp32",
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a report to attach to a bug.")
    ] = None,
    case: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Run only this case of one operator.")
    ] = None,
    timeout: Annotated[
        int,
        typer.Option(
            min=1, max=MAX_TIMEOUT, metavar="SECONDS", help="After this long, a case has hung."
        ),
    ] = TIMEOUT,
    sanitize: Annotated[
        bool, typer.Option("--sanitize", help="Look for races and other faults inside a dispatch.")
    ] = False,
    plans: Annotated[
        str | None,
        typer.Option(
            metavar="own|gpu|both",
            help="Choose kernels for this device, or as for a GPU. "
            "By default own, but both with --sanitize on a CPU.",
        ),
    ] = None,
) -> None:
    """Run operators, or a model, on the device and compare with the NumPy reference."""
    sanitize = sanitize or sanitizes_by_default()
    files = {"--junit": junit, "--report": report}
    if operators and is_model(operators[0]):
        for flag, given in {**files, "--case": case, "--timeout": timeout != TIMEOUT}.items():
            if given:
                raise ArgumentError(f"verify: {flag} is for operators, not for a model")
        for mode in modes_for(choose(None), sanitize, plans):
            verify_model(operators[0], operators[1:], seed, precision, mode)
        return
    if precision != "fp32":
        raise ArgumentError("verify: --precision is for a model, not for operators")
    for flag, file in files.items():
        if file and (file.is_dir() or not file.parent.is_dir()):
            raise ArgumentError(f"verify: {flag} needs a file in a folder that exists, got {file}")
    functions = set(operators or ())
    if case and len(functions) != 1:
        raise ArgumentError("verify: --case needs exactly one operator")
    small = _small_cases(functions, seed)

    info = choose(None)
    modes = modes_for(info, sanitize, plans)
    worker = Worker(info, validates_by_default(), timeout, sanitize)
    with collected_warnings() as warnings, closing(worker):
        capabilities = capabilities_in(worker)
        cases = _chosen(small, capabilities, modes, functions, seed, case)
        runs = list(run_cases(worker, capabilities, with_progress(cases, "Verifying")))

    summary = _summary(runs, info.name, seed, modes)
    _show(runs, seed)
    for warning in warnings:
        say(f"warning: {warning}")
    say(summary)
    if junit:
        title = f"gcops verify --seed {seed} on {info.name}"
        write_junit(junit, title, [run.as_result() for run in runs])
    if report:
        write_report(report, info, capabilities, seed, summary, runs, warnings)
    if any(run.went_wrong for run in runs):
        raise typer.Exit(1)


def _small_cases(functions: set[str], seed: int) -> list[Case]:
    """Those that are the same on every device. No `functions` stands for all."""
    for name in sorted(functions - {COMPILE}):
        function_named(name)
    every = *all_cases(seed), *program_cases(seed)
    cases = [case for case in every if not functions or case.function in functions]
    if bare := functions - {case.function for case in cases}:
        raise ArgumentError(f"verify: nothing to compare for {', '.join(sorted(bare))}")
    return cases


def _chosen(
    small: list[Case],
    device: Capabilities,
    modes: Sequence[Mode],
    functions: set[str],
    seed: int,
    number: int | None,
) -> list[Numbered]:
    cases: list[Numbered] = []
    for mode in modes:
        large = large_cases(mode.capabilities(device), seed, functions or None)
        cases += numbered([*small, *large], mode)
    if number is None:
        return cases
    if number > (count := max(x.number for x in cases)):
        name = small[0].function
        raise ArgumentError(f"verify: {name} has {count} case(s) here, got --case {number}")
    return [x for x in cases if x.number == number]


def _show(runs: Sequence[CaseRun], seed: int) -> None:
    by_function = defaultdict(list)
    for run in runs:
        by_function[run.function].append(run)
    show_table(
        ("operator", "cases", "largest difference", "result"),
        (_row(*entry) for entry in sorted(by_function.items())),
    )
    say("")
    for reason, count in Counter(x.verdict.detail for x in runs if x.verdict.refusal).items():
        say(f"{count} not run: {reason}")
    for run in runs:
        if run.went_wrong:
            say(f"{run}\n  to repeat: {repeating_command(run, seed)}")


def _row(function: str, runs: Sequence[CaseRun]) -> tuple[str, int, str, str]:
    verdicts = [run.verdict for run in runs]
    counts = Counter(x.outcome for x in verdicts)
    ran = len(runs) - counts["skipped"]
    faults = {"FAILED": counts["failure"], "CRASHED": counts["error"]}
    words = [f"{n} {word}" for word, n in faults.items() if n] or (["ok"] if ran else [])
    refusals = Counter(x.refusal for x in verdicts if x.refusal)
    words += [f"{n} not run: {refusal}" for refusal, n in refusals.items()]
    return function, ran, f"{max(x.difference for x in verdicts):.2g}", "; ".join(words)


def _summary(runs: Sequence[CaseRun], device: str, seed: int, modes: Sequence[Mode]) -> str:
    counts = Counter(run.verdict.outcome for run in runs)
    ran = len(runs) - counts["skipped"]
    others = {"failed": counts["failure"], "crashed": counts["error"], "not run": counts["skipped"]}
    matches = f"{counts['passed']} of {ran} cases match on {device}, with seed {seed}"
    if modes[0].sanitize:
        matches += ", sanitized"
    matches += ", under its own plans and a GPU's" if len(modes) > 1 else modes[0].remark
    return "; ".join([matches, *(f"{n} {word}" for word, n in others.items() if n)])
