"""The charts of the docs."""

from pathlib import Path

import numpy as np
from architectures import architecture
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from models import Results

BARS = {
    "ncnn-fp32": ("ncnn Vulkan, fp32", "#c9ccd1"),
    "ncnn-fp16": ("ncnn Vulkan, fp16", "#a3a8b0"),
    "webgpu-fp32": ("ONNX Runtime WebGPU, fp32", "#6f7680"),
    "gcops-fp32": ("gcops, fp32", "#f0875a"),
    "gcops-fp16": ("gcops, fp16", "#c8401c"),
    "torch-fp16": ("PyTorch CUDA graph, fp16", "#76a8d8"),
}
RATIO_COLOURS = "#f0875a", "#c8401c"
RATIO_TICKS = 0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64


def draw_peers(results: Results, path: Path) -> None:
    """Of the models that every peer can run."""
    results = {name: row for name, row in results.items() if architecture(name).is_classifier}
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
    _save(figure, path)


def draw_ratios(series: dict[str, dict[str, float]], label: str, path: Path) -> None:
    """A row for each name, with a bar from 1 to its ratio in each series."""
    names = list(next(iter(series.values())))
    figure = Figure(figsize=(10, 0.9 + 0.16 * len(names) * len(series)), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(series)
    for n, (title, ratios) in enumerate(series.items()):
        values = np.array([ratios.get(name, np.nan) for name in names])
        places = np.arange(len(names)) + (n - (len(series) - 1) / 2) * height
        bars = axes.barh(places, values - 1, height, left=1, label=title, color=RATIO_COLOURS[n])
        axes.bar_label(bars, [f"{x:.2f}" for x in values], padding=2, fontsize=7)
    axes.set_xscale("log")
    axes.set_xticks(RATIO_TICKS, map(str, RATIO_TICKS))
    axes.xaxis.set_minor_locator(NullLocator())
    everything = [x for ratios in series.values() for x in ratios.values()]
    axes.set(xlabel=label, xlim=(min(*everything, 1) / 1.3, max(*everything, 1) * 1.3))
    axes.set_yticks(range(len(names)), names, fontsize=7)
    axes.set_ylim(len(names), -1)
    axes.axvline(1, color="black", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    if len(series) > 1:
        axes.legend(frameon=False)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
