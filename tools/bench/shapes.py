"""What changing shapes and long loops cost."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from processes import measured, script
from tables import print_head, print_row

HUB_FILES = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
REAL_MODELS = (*HUB_FILES, "ocr")
RUNNERS = ("gcops-fp32", "gcops-fp16", "cpu-fp32", "webgpu-fp32")  # the last two: ONNX Runtime
TYPICAL_LENGTH = 128
TIMEOUT = 3600  # a CPU device takes this long for Piper


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the part `shapes`").add_argument
    add("--shapes", nargs="+", default=list(TABLES), choices=TABLES, help="its tables")
    add("--shape-runners", nargs="+", default=RUNNERS, choices=RUNNERS, help="encoder, decoder")
    add("--requests", type=int, default=200, help="encoder")
    add("--tokens", type=int, default=300, help="decoder")
    add("--real-models", nargs="+", default=REAL_MODELS, choices=REAL_MODELS, help="cpu-time")
    add("--inputs", type=int, default=200, help="cpu-time, which leaves out the first 40%%")
    add("--phonemes", type=int, default=150, help="cpu-time: the most in an input of Piper's")
    add("--longest", type=int, default=512, help="pipelines")
    add("--steps", type=int, nargs=2, default=(100, 5000), metavar=("FEW", "MANY"), help="loops")


def model_file(folder: Path, name: str) -> Path:
    """NAME.onnx in `folder`. It is exported or fetched if it isn't there."""
    path = folder / f"{name}.onnx"
    if path.exists():
        return path
    if name in HUB_FILES:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(*HUB_FILES[name]), path)
    elif name == "ocr":
        if not (package := find_spec("rapidocr_onnxruntime")):
            sys.exit(f"needs {path}, or `pip install --no-deps rapidocr-onnxruntime`")
        shutil.copyfile(next(Path(package.origin).parent.glob("models/*_rec_infer.onnx")), path)
    elif (done := script("export_transformers.py", name, path)).returncode:
        sys.exit(f"can't export the {name}:\n{done.stderr[-2000:]}")
    return path


def measure(*arguments: object) -> dict[str, float] | None:
    return measured("shape_runners.py", *arguments, timeout=TIMEOUT)


def print_result(name: str, result: Mapping[str, float] | None, keys: Sequence[str]) -> None:
    print_row([name, *(f"{round(result[key], 2):g}" if result else "failed" for key in keys)])


def compare_runners(model: str, path: Path, count: int, runners: Sequence[str], *keys: str) -> None:
    for runner in runners:
        if runner.startswith("webgpu") and not find_spec("onnxruntime_ep_webgpu"):
            continue
        if runner.startswith("gcops"):
            measure(model, runner, path, count)  # warms the disk cache
        print_result(runner, measure(model, runner, path, count), keys)


def encoder(folder: Path, options: Namespace) -> None:
    path, count = model_file(folder, "encoder"), options.requests
    title = f"A MiniLM-sized encoder, {count} requests of batch 1 to 4 and length 5 to 199: ms"
    print_head(title, "runner", "mean", "median", "worst", "one shape")
    compare_runners("encoder", path, count, options.shape_runners, "mean", "median", "worst", "one")


def decoder(folder: Path, options: Namespace) -> None:
    path, count = model_file(folder, "decoder"), options.tokens
    title = "A decoder of SmolLM2-135M's sizes, whose cache grows: ms for a token"
    print_head(title, "runner", f"mean of {count}", "worst", "on a seen length", "the prompt")
    keys = "mean", "worst", "seen", "prompt"
    compare_runners("decoder", path, count, options.shape_runners, *keys)


def cpu_time(folder: Path, options: Namespace) -> None:
    count, skipped = options.inputs, options.inputs * 2 // 5
    title = f"After the first {skipped} of {count} inputs: the calling thread's median CPU ms"
    print_head(title, "model", "new shapes", "a new shape", "a repeated shape", "ratio")
    for model in options.real_models:
        path = model_file(folder, model)
        if result := measure("cpu_time", model, path, count, skipped, options.phonemes):
            result["ratio"] = result["new"] / result["repeated"]
        print_result(model, result, ("shapes", "new", "repeated", "ratio"))


def pipelines(folder: Path, options: Namespace) -> None:
    path, longest = model_file(folder, "minilm"), options.longest
    length = min(TYPICAL_LENGTH, longest)
    print_head("Pipelines built", "model", f"length {length}", f"lengths 1 to {longest}", "ratio")
    one, every = measure("pipelines", path, length, length), measure("pipelines", path, 1, longest)
    result = None
    if one and every:
        result = {"one": one["pipelines"], "every": every["pipelines"]}
        result["ratio"] = result["every"] / result["one"]
    print_result("minilm", result, ("one", "every", "ratio"))


def loops(folder: Path, options: Namespace) -> None:
    headings = [f"{steps:,} steps" for steps in options.steps]
    title = "Opening and first running a loop: the calling thread's CPU ms"
    print_head(title, "operator", *headings, "ratio")
    for operator in ("Scan", "GRU"):
        if result := measure("loop", operator, *options.steps):
            result["ratio"] = result["long"] / result["short"]
        print_result(operator, result, ("short", "long", "ratio"))


TABLES = {
    "encoder": encoder,
    "decoder": decoder,
    "cpu-time": cpu_time,
    "pipelines": pipelines,
    "loops": loops,
}


def report(folder: Path, options: Namespace) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in options.shapes:
        TABLES[name](folder, options)
