"""Text generation at 4 bits, beside llama.cpp's Vulkan backend."""

import json
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from statistics import median

from llama_files import SIZES, Llama, write_gguf, write_onnx
from processes import measured
from tables import print_head, print_row

LLAMA_BENCH_OPTIONS = "-p 512 -n 128 -r 12 -fa 1 -o json"


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the part `llama`").add_argument
    add("--llamas", nargs="+", default=["135m", "1b", "8b"], choices=SIZES, help="their sizes")
    add("--llama-bench", default="llama-bench", help="llama.cpp's program, built for Vulkan")


def model_file(path: Path, write: Callable[[Llama, Path], None]) -> Path:
    if not path.exists():
        write(SIZES[path.stem], path)
    return path


def llama_cpp(program: str, path: Path) -> dict[str, float]:
    """Its median tokens/s."""
    command = [program, "-m", path, *LLAMA_BENCH_OPTIONS.split()]
    tests = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if not all("Vulkan" in test["backends"] and test["gpu_info"] for test in tests):
        sys.exit(f"{program} found no Vulkan GPU, and ran on the CPU")
    return {"prompt" if x["n_prompt"] else "generating": median(x["samples_ts"]) for x in tests}


def report(folder: Path, options: Namespace) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (program := shutil.which(options.llama_bench)):
        print(f"There is no {options.llama_bench}, so llama.cpp is left out.", file=sys.stderr)
    ours, theirs = {}, {}
    for size in options.llamas:
        path = model_file(folder / f"{size}.onnx", write_onnx)
        if result := measured("llama_runner.py", path):
            ours[size] = result
        if program:
            theirs[size] = llama_cpp(program, model_file(folder / f"{size}.gguf", write_gguf))

    def rate(size: str, work: str) -> str:
        own = ours[size][work]
        if size not in theirs:
            return f"{own:,.0f}"
        return f"{own:,.0f} / {theirs[size][work]:,.0f} = {own / theirs[size][work]:.2f}"

    print_head("4-bit language models. Rates are gcops's tokens/s over llama.cpp's", "", *ours)
    for title, work in ("generating", "generating"), ("a prompt of 512", "prompt"):
        print_row([title, *(rate(size, work) for size in ours)])
    for title, key in {
        "a token at a context of 4,096, over one at 128": "long context",
        "opening and the first token, s": "opening",
        "device memory besides the cache and the arena, over the file": "device",
        "host memory then, over the file": "host",
    }.items():
        print_row([title, *(f"{result[key]:.2f}" for result in ours.values())])
