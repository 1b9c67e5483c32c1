"""Whole models beside the Vulkan peers and PyTorch."""

import itertools
import math
import os
import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from architectures import CLASSIFIERS, NAMES, architecture
from processes import Job, in_turns, script
from tables import print_failure, print_head, print_row

MODELS = NAMES
OPENING_MODELS = CLASSIFIERS
BATCH_MODELS = ("resnet50", "vit_b_16")
PORTABLE = {"GCOPS_DISABLE": "cooperative_matrix,cooperative_matrix2"}
# Each runner's library in runners.py, its precision, and its environment.
RUNNERS: dict[str, tuple[str, str, dict[str, str]]] = {
    "gcops-fp32": ("gcops", "fp32", {}),
    "gcops-fp16": ("gcops", "fp16", {}),
    "gcops-fp16-portable": ("gcops", "fp16", PORTABLE),
    "ncnn-fp32": ("ncnn", "fp32", {}),
    "ncnn-fp16": ("ncnn", "fp16", {}),
    "webgpu-fp32": ("webgpu", "fp32", {}),
    "torch-fp32": ("torch", "fp32", {}),
    "torch-fp16": ("torch", "fp16", {}),
}
BATCH_RUNNERS = ("gcops-fp16", "torch-fp16")
ERROR_FACTOR = 3  # a right result's error is at most so many times PyTorch's at that precision

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
JOBS = min(CORES + CORES // 4, 20)  # more than the cores, since each also waits for the GPU

# By model, then runner: "ms", "error" and "opening" in seconds. A runner that failed is absent.
Results = dict[str, dict[str, dict[str, float]]]


def export_all(
    folder: Path, models: Sequence[str], batch: int, for_ncnn: bool, jobs: int
) -> dict[str, Path]:
    """Returns the path of each model's files, without their endings."""
    folder.mkdir(parents=True, exist_ok=True)
    stems = {model: folder / f"{model}_batch{batch}" for model in models}

    def export(model: str) -> None:
        formats = ["ncnn"] if for_ncnn and architecture(model).is_classifier else []
        needed = [".npz", ".ncnn.bin"] if formats else [".npz"]
        if not all(Path(f"{stems[model]}{ending}").exists() for ending in needed):
            done = script("export.py", model, batch, stems[model], *formats)
            if done.returncode:
                print(f"can't export {model}:\n{done.stderr[-2000:]}", file=sys.stderr)

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(export, models))
    return stems


def measure(stems: dict[str, Path], runners: Sequence[str], jobs: int) -> Results:
    """A process has one model in one library, at each of its precisions."""
    groups: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for runner in runners:
        library, _, environment = RUNNERS[runner]
        groups[library, *environment.items()].append(runner)
    work = [(x, group) for x in stems for group in groups.values() if takes(group[0], x)]

    def job(model: str, group: list[str]) -> Job:
        library, _, environment = RUNNERS[group[0]]
        precisions = (RUNNERS[runner][1] for runner in group)
        return Job("runners.py", [library, model, stems[model], *precisions], environment)

    results: Results = {model: {} for model in stems}
    answers = in_turns([job(*x) for x in work], jobs)
    for (model, group), by_precision in zip(work, answers, strict=True):
        for runner in group:
            if figures := by_precision.get(RUNNERS[runner][1]):
                results[model][runner] = figures
    return results


def takes(runner: str, model: str) -> bool:
    return RUNNERS[runner][0] != "ncnn" or architecture(model).is_classifier


def report(
    folder: Path, models: Sequence[str], runners: Sequence[str], batch: int, jobs: int = JOBS
) -> Results:
    for_ncnn = any(runner.startswith("ncnn") for runner in runners)
    results = measure(export_all(folder, models, batch, for_ncnn, jobs), runners, jobs)

    def cell(model: str, runner: str) -> str:
        if figures := results[model].get(runner):
            return f"{figures['ms']:.2f} ({figures['error']:.1e})"
        return "failed" if takes(runner, model) else ""

    print_head(f"Batch {batch}, NumPy in to NumPy out: ms (relative error)", "model", *runners)
    for model in models:
        print_row([model, *(cell(model, runner) for runner in runners)])
    precisions = [x for x in ("fp32", "fp16") if {f"gcops-{x}", f"torch-{x}"} <= set(runners)]
    if precisions:
        report_ratios(results, precisions)
    report_failures(results, runners)
    return results


def ratios(results: Results, precision: str) -> dict[str, float]:
    """The CUDA graph's time over that of gcops, for each model that both ran, and gcops rightly."""
    ours, theirs = f"gcops-{precision}", f"torch-{precision}"
    return {
        model: x[theirs]["ms"] / x[ours]["ms"]
        for model, x in results.items()
        if ours in x and theirs in x and is_right(x, precision)
    }


def is_right(by_runner: dict[str, dict[str, float]], precision: str) -> bool:
    """Without PyTorch's error to go by, the result need only be nearer than zeros are."""
    rival = by_runner.get(f"torch-{precision}")
    most = ERROR_FACTOR * rival["error"] if rival else 1
    return by_runner[f"gcops-{precision}"]["error"] < most


def report_failures(results: Results, runners: Sequence[str]) -> None:
    for model, precision in itertools.product(results, ("fp32", "fp16")):
        runner = f"gcops-{precision}"
        if runner in runners and runner not in results[model]:
            print_failure(f"{model} **FAILED** in {runner}")
        elif runner in runners and not is_right(results[model], precision):
            print_failure(f"{model} is **WRONG** in {runner}")


def report_ratios(results: Results, precisions: Sequence[str]) -> None:
    columns = [ratios(results, precision) for precision in precisions]
    print_head("The CUDA graph's time over that of gcops", "model", *precisions)
    for model in results:
        print_row([model, *(f"{x[model]:.2f}" if model in x else "failed" for x in columns)])
    means = (statistics.geometric_mean(x.values()) if x else math.nan for x in columns)
    print_row(["geometric mean", *(f"{mean:.2f}" for mean in means)])


def report_opening(folder: Path, models: Sequence[str], jobs: int = JOBS) -> None:
    """One process at a time. The first column is cold only if no earlier run saw the model."""
    headings = "first result, s", "again, with a warm cache, s", "arena over live bytes"
    stems = export_all(folder, models, batch=1, for_ncnn=False, jobs=jobs)
    print_head("Opening a model in gcops, from the import on", "model", *headings)
    for model, stem in stems.items():
        first, warm = (measure({model: stem}, ["gcops-fp32"], jobs=1)[model] for _ in range(2))
        if first and warm:
            first, warm = first["gcops-fp32"], warm["gcops-fp32"]
            figures = first["opening"], warm["opening"], warm["arena"]
            print_row([model, *(f"{x:.2f}" for x in figures)])
