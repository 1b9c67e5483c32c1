"""Times gcops beside its peers, in one run on one device, and prints the tables of the docs.

Needs torch, torchvision and transformers, but `everyday` and `sweep` can use a roofline instead.
The Vulkan peers are ncnn (with pnnx), onnxruntime-ep-webgpu, and llama.cpp (with gguf and psutil).
"""

import argparse
import sys
import tempfile
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import cliffs
import llama
import models
import shapes
import tables

import gcops as gc

PARTS = "operators", "host", "everyday", "sweep", "opening", "models", "batches", "shapes", "llama"

parser = argparse.ArgumentParser(prog="python tools/bench", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
parser.add_argument("--models", nargs="+", help="of architectures.py, or torchvision's names")
parser.add_argument(
    "--jobs", type=int, default=models.JOBS, help="models or trials that are prepared at once"
)
parser.add_argument("--runners", nargs="+", default=list(models.RUNNERS), choices=models.RUNNERS)
parser.add_argument("--folder", type=Path, help="keeps the exported models between runs")
parser.add_argument(
    "--chart", type=Path, help="draws the models' times beside the peers' into this SVG file"
)
parser.add_argument("--docs", type=Path, help="writes each part's tables and chart in this folder")
cliffs.add_options(parser)
shapes.add_options(parser)
llama.add_options(parser)
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part named {unknown.pop()}")


def draw_ratios(part: str, series: dict[str, dict[str, float]], peer: str) -> None:
    if options.docs and all(series.values()):
        label = f"{peer} time over that of gcops (higher is better)"
        import_module("chart").draw_ratios(series, label, options.docs / f"{part}.svg")


def run(part: str, folder: Path) -> None:
    """PyTorch and matplotlib are imported only by the parts that need them."""
    match part:
        case "operators":
            import_module("operators").report()
        case "host":
            import_module("operators").report_host()
        case "everyday":
            measured = cliffs.report_everyday(options.jobs)
            ratios = {str(x.trial): x.ratio for x in measured if x.rival_seconds}
            draw_ratios(part, {"": ratios}, "PyTorch's")
        case "sweep":
            cliffs.report_sweep(options)
        case "opening":  # before the models, while no pipeline is cached
            models.report_opening(folder, options.models or models.OPENING_MODELS, options.jobs)
        case "models":
            names = options.models or models.MODELS
            results = models.report(folder, names, options.runners, batch=1, jobs=options.jobs)
            series = {x: models.ratios(results, x) for x in ("fp32", "fp16")}
            draw_ratios(part, series, "The CUDA graph's")
            if options.chart:
                import_module("chart").draw_peers(results, options.chart)
        case "batches":
            runners = [x for x in options.runners if x in models.BATCH_RUNNERS]
            models.report(folder, models.BATCH_MODELS, runners, batch=32, jobs=options.jobs)
        case "shapes":
            shapes.report(folder, options)
        case "llama":
            llama.report(folder, options)


def preface(part: str) -> str:
    info = gc.default_device().info
    return (
        f"# Results of `tools/bench/run {part}`\n\n"
        f"Generated on {info.name}, {info.driver}. [Benchmarks](../benchmarks.md) has the method.\n"
    )


if options.docs:
    options.docs.mkdir(parents=True, exist_ok=True)
with tempfile.TemporaryDirectory() as scratch:
    for part in (x for x in PARTS if x in (options.parts or PARTS)):
        if part in ("operators", "host") and not cliffs.rivals():
            print(f"The part `{part}` needs PyTorch with CUDA, and is left out.", file=sys.stderr)
            continue
        with (
            tables.saved_as(options.docs / f"{part}.md", preface(part))
            if options.docs
            else nullcontext()
        ):
            run(part, (options.folder or Path(scratch)).resolve())
if tables.failures:
    sys.exit(f"Wrong or missing results: {len(tables.failures)}")
