"""gcops on a model of llama_files.py. `python llama_runner.py MODEL.onnx` prints JSON."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import psutil

import gcops as gc
import gcops.onnxruntime as ort

PROMPT, TOKENS = 512, 128  # as llama-bench's defaults
SHORT_CONTEXT, LONG_CONTEXT = 128, 4096
WARM_UPS, REPEATS = 2, 7


class Decoder:
    """A session whose caches stay on the device, each as both its past and its present."""

    def __init__(self, path: Path) -> None:
        self._session = ort.InferenceSession(path)
        self._binding = self._session.io_binding()
        self._binding.bind_output("logits")
        self.cache_bytes = 0
        for past in self._session.get_inputs()[2:]:
            shape = 1, past.shape[1], LONG_CONTEXT + TOKENS, past.shape[3]
            cache = ort.OrtValue.ortvalue_from_shape_and_type(shape, np.float16, "vulkan")
            self._binding.bind_ortvalue_input(past.name, cache)
            self._binding.bind_ortvalue_output(past.name.replace("past", "present"), cache)
            self.cache_bytes += cache.tensor_size_in_bytes()

    def _run(self, start: int, count: int, logits_on: str) -> None:
        self._binding.bind_cpu_input("ids", np.arange(count)[None] + start % PROMPT)
        self._binding.bind_cpu_input("mask", np.ones((1, start + count), np.int64))
        self._binding.bind_output("logits", logits_on)
        self._session.run_with_iobinding(self._binding)

    def prompt(self, start: int = 0) -> None:
        self._run(start, PROMPT, "vulkan")
        self._binding.synchronize_outputs()

    def generate(self, start: int = 0, count: int = TOKENS) -> None:
        """Each token waits for its logits, as a sampler would."""
        for position in range(start, start + count):
            self._run(position, 1, "cpu")
        if not np.isfinite(self._binding.get_outputs()[0].numpy()).all():
            sys.exit("the logits are not finite")


def seconds_of(work: Callable[[], None]) -> float:
    times = []
    for _ in range(WARM_UPS + REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[WARM_UPS:])


def measure(path: Path) -> dict[str, float]:
    file_bytes = path.stat().st_size + path.with_suffix(".data").stat().st_size
    start = time.perf_counter()
    decoder = Decoder(path)
    decoder.generate(count=1)
    opening = time.perf_counter() - start
    host_bytes = psutil.Process().memory_info().rss

    for position in range(0, LONG_CONTEXT, PROMPT):
        decoder.prompt(position)
    long_context = seconds_of(lambda: decoder.generate(LONG_CONTEXT))
    return {
        "prompt": PROMPT / seconds_of(decoder.prompt),
        "generating": TOKENS / seconds_of(decoder.generate),
        "long context": long_context / seconds_of(lambda: decoder.generate(SHORT_CONTEXT)),
        "opening": opening,
        "device": (gc.default_device().memory().used_bytes - decoder.cache_bytes) / file_bytes,
        "host": host_bytes / file_bytes,
    }


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]))), flush=True)
