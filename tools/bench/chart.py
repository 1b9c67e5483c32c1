"""The README's chart."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from models import Results

BARS = {
    "ncnn-fp32": ("ncnn Vulkan, fp32", "#c9ccd1"),
    "ncnn-fp16": ("ncnn Vulkan, fp16", "#a3a8b0"),
    "webgpu-fp32": ("ONNX Runtime WebGPU, fp32", "#6f7680"),
    "gcops-fp32": ("gcops, fp32", "#f0875a"),
    "gcops-fp16": ("gcops, fp16", "#c8401c"),
    "torch-fp16": ("PyTorch CUDA graph, fp16", "#76a8d8"),
}


def draw(results: Results, path: Path) -> None:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    axes = figure.subplots()
    width = 1 / (len(BARS) + 1)
    for n, (runner, (label, colour)) in enumerate(BARS.items()):
        times = [row.get(runner, {}).get("ms", np.nan) for row in results.values()]
        places = np.arange(len(results)) + (n - (len(BARS) - 1) / 2) * width
        bars = axes.bar(places, times, width, label=label, color=colour)
        axes.bar_label(bars, fmt="%.1f", fontsize=6.5)
    axes.set_xticks(range(len(results)), list(results))
    axes.set_ylabel("ms at batch 1 (lower is better)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2, loc="upper left")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
