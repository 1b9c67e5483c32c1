"""Whole models beside the Vulkan peers and PyTorch."""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from processes import measured, script
from tables import print_head, print_row

MODELS = ("squeezenet1_1", "googlenet", "mobilenet_v2", "resnet50", "densenet121", "vit_b_16")
BATCH_MODELS = ("resnet50", "vit_b_16")
PORTABLE = {"GCOPS_DISABLE": "cooperative_matrix,cooperative_matrix2"}
# Each runner's entry in runners.py, and its environment.
RUNNERS: dict[str, tuple[str, dict[str, str]]] = {
    "gcops-fp32": ("gcops-fp32", {}),
    "gcops-fp16": ("gcops-fp16", {}),
    "gcops-fp16-portable": ("gcops-fp16", PORTABLE),
    "ncnn-fp32": ("ncnn-fp32", {}),
    "ncnn-fp16": ("ncnn-fp16", {}),
    "webgpu-fp32": ("webgpu-fp32", {}),
    "torch-fp32": ("torch-fp32", {}),
    "torch-fp16": ("torch-fp16", {}),
}
BATCH_RUNNERS = ("gcops-fp16", "torch-fp16")

# By model, then runner. A runner that failed is absent.
Results = dict[str, dict[str, dict[str, float]]]


def export(stem: Path, model: str, batch: int, for_ncnn: bool) -> None:
    needed = [".npz", ".ncnn.bin"] if for_ncnn else [".npz"]
    if not all(Path(f"{stem}{ending}").exists() for ending in needed):
        done = script("export.py", model, batch, stem, *["ncnn"] * for_ncnn)
        if done.returncode:
            sys.exit(f"can't export {model}:\n{done.stderr[-2000:]}")


def measure(runner: str, stem: Path) -> dict[str, float] | None:
    entry, environment = RUNNERS[runner]
    return measured("runners.py", entry, stem, environment=environment)


def report(folder: Path, models: Sequence[str], runners: Sequence[str], batch: int) -> Results:
    folder.mkdir(parents=True, exist_ok=True)
    stems = {model: folder / f"{model}_batch{batch}" for model in models}
    for_ncnn = any(runner.startswith("ncnn") for runner in runners)
    with ThreadPoolExecutor(max((os.cpu_count() or 1) // 2, 1)) as pool:
        list(pool.map(lambda model: export(stems[model], model, batch, for_ncnn), models))

    results: Results = {}
    print_head(f"Batch {batch}, NumPy in to NumPy out: ms (relative error)", "model", *runners)
    for model, stem in stems.items():
        times = {runner: measure(runner, stem) for runner in runners}
        results[model] = {runner: x for runner, x in times.items() if x}
        cells = (f"{x['ms']:.2f} ({x['error']:.1e})" if x else "failed" for x in times.values())
        print_row([model, *cells])

    if batch == 1 and "gcops-fp32" in runners:
        headings = "first result, s", "again, with a warm cache, s", "arena over live bytes"
        print_head("Opening a model in gcops, from the import on", "model", *headings)
        for model, stem in stems.items():
            if (first := results[model].get("gcops-fp32")) and (
                warm := measure("gcops-fp32", stem)
            ):
                print_row(
                    [
                        model,
                        *(f"{x:.2f}" for x in (first["opening"], warm["opening"], warm["arena"])),
                    ]
                )
    return results
