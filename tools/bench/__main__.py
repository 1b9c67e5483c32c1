"""Times gcops beside its peers, in one run on one device, and prints the tables of the docs.

Needs torch, torchvision and transformers. The Vulkan peers are ncnn (with pnnx),
onnxruntime-ep-webgpu, and llama.cpp (with gguf and psutil).
"""

import argparse
import tempfile
from pathlib import Path

import llama
import models
import shapes

PARTS = ("operators", "models", "batches", "shapes", "llama")

parser = argparse.ArgumentParser(prog="python tools/bench", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
parser.add_argument("--models", nargs="+", default=models.MODELS, help="torchvision's names")
parser.add_argument("--runners", nargs="+", default=list(models.RUNNERS), choices=models.RUNNERS)
parser.add_argument("--folder", type=Path, help="keeps the exported models between runs")
parser.add_argument("--chart", type=Path, help="draws the models' times into this SVG file")
shapes.add_options(parser)
llama.add_options(parser)
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part named {unknown.pop()}")
parts = options.parts or PARTS

if "operators" in parts:
    import operators

    operators.report()

with tempfile.TemporaryDirectory() as scratch:
    folder = (options.folder or Path(scratch)).resolve()
    if "models" in parts:
        results = models.report(folder, options.models, options.runners, batch=1)
        if options.chart:
            import chart

            chart.draw(results, options.chart)
    if "batches" in parts:
        runners = [x for x in options.runners if x in models.BATCH_RUNNERS]
        models.report(folder, models.BATCH_MODELS, runners, batch=32)
    if "shapes" in parts:
        shapes.report(folder, options)
    if "llama" in parts:
        llama.report(folder, options)
