"""The measurements of shapes.py, each for a process of its own.

`python shape_runners.py FUNCTION ARGUMENT...` calls one, and prints JSON.
"""

import json
import sys
import time
from collections.abc import Callable
from statistics import mean, median
from typing import Any

import numpy as np
from runners import webgpu_session

LAYERS, KV_HEADS, HEAD_SIZE = 30, 3, 64  # the decoder's cache
CACHE_NAMES = [f"past_{n}" for n in range(2 * LAYERS)]
PROMPT_LENGTH, SEEN_LENGTH_RUNS = 32, 60
SHORT_LOOP_RUNS, LOOP_UNITS = 3, 32
PIPER_SCALES = 0.667, 1, 0.8  # of the noise, the pace and the durations' noise

Feeds = dict[str, Any]
rng = np.random.default_rng(0)


def open_session(runner: str, model: Any) -> Any:
    library, precision = runner.split("-")
    if library == "gcops":
        from gcops.onnx import InferenceSession

        return InferenceSession(model, precision=precision)
    if library == "webgpu":
        return webgpu_session(model)
    import onnxruntime

    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])


def milliseconds(clock: Callable[[], float], work: Callable[..., Any], *arguments: Any) -> float:
    start = clock()
    work(*arguments)
    return (clock() - start) * 1e3


def encoder(runner: str, path: str, count: int) -> dict[str, float]:
    run = open_session(runner, path).run
    requests = [
        {"ids": rng.integers(1000, 9000, (rng.integers(1, 5), rng.integers(5, 200)))}
        for _ in range(count)
    ]
    run(None, requests[0])
    mixed = [milliseconds(time.perf_counter, run, None, feeds) for feeds in requests]
    fixed = [milliseconds(time.perf_counter, run, None, requests[0]) for _ in requests]
    return {"mean": mean(mixed), "median": median(mixed), "worst": max(mixed), "one": median(fixed)}


def decoder(runner: str, path: str, count: int) -> dict[str, float]:
    session = open_session(runner, path)
    run = getattr(session, "run_on_device", session.run)  # which keeps the cache there
    ids = np.arange(PROMPT_LENGTH)[None]
    cache = [np.zeros((1, KV_HEADS, 0, HEAD_SIZE), np.float32)] * len(CACHE_NAMES)

    def next_token(grow: bool) -> None:
        nonlocal ids, cache
        logits, *grown = run(None, {"ids": ids, **dict(zip(CACHE_NAMES, cache, strict=True))})
        ids = np.asarray(logits).argmax().reshape(1, 1)
        if grow:
            cache = grown

    prompt, *new = (milliseconds(time.perf_counter, next_token, True) for _ in range(count + 1))
    runs = range(min(SEEN_LENGTH_RUNS, count + 2))
    seen = [milliseconds(time.perf_counter, next_token, False) for _ in runs]
    return {"mean": mean(new), "worst": max(new), "seen": median(seen), "prompt": prompt}


def sentences(batch: int, length: int) -> Feeds:
    ids = rng.integers(1000, 30000, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def random_feeds(model: str, phonemes: int) -> Feeds:
    if model == "minilm":
        return sentences(rng.integers(1, 5), rng.integers(5, 200))
    if model == "piper":
        length = rng.integers(10, phonemes)
        return {
            "input": rng.integers(1, 120, (1, length)),
            "input_lengths": np.array([length]),
            "scales": np.float32(PIPER_SCALES),
        }
    shape = rng.integers(1, 5), 3, 48, rng.integers(40, 640)
    return {"x": rng.uniform(-1, 1, shape).astype(np.float32)}


def cpu_time(model: str, path: str, count: int, skipped: int, phonemes: int) -> dict[str, float]:
    """Past the first inputs, each one of a new shape is run twice."""
    run = open_session("gcops-fp32", path).run
    seen, new, repeated = set(), [], []
    for n in range(count):
        feeds = random_feeds(model, phonemes)
        shapes = tuple(x.shape for x in feeds.values())
        first = milliseconds(time.thread_time, run, None, feeds)
        if n >= skipped and shapes not in seen:
            new.append(first)
            repeated.append(milliseconds(time.thread_time, run, None, feeds))
        seen.add(shapes)
    return {"shapes": len(new), "new": median(new), "repeated": median(repeated)}


def pipelines(path: str, shortest: int, longest: int) -> dict[str, float]:
    import gcops as gc

    run = open_session("gcops-fp32", path).run
    for length in range(shortest, longest + 1):
        run(None, sentences(1, length))
    return {"pipelines": gc.default_device()._pipelines.get.cache_info().misses}


def loop_model(operator: str, steps: int) -> bytes:
    """A recurrence over x of (steps, 1, LOOP_UNITS)."""
    from onnx import numpy_helper, parser

    row = f"float[1, {LOOP_UNITS}]"
    if operator == "GRU":
        shapes = dict.fromkeys("wr", (1, 3 * LOOP_UNITS, LOOP_UNITS))
        node = f"y, last = GRU <hidden_size = {LOOP_UNITS}> (x, w, r)"
        outputs = f"float[{steps}, 1, 1, {LOOP_UNITS}] y"
    else:
        shapes = {"first": (1, LOOP_UNITS), "r": (LOOP_UNITS, LOOP_UNITS)}
        node = f"""last, y = Scan (first, x) <num_scan_inputs = 1, body =
            cell ({row} state, {row} item) => ({row} next, {row} result) {{
                product = MatMul(state, r)
                sum = Add(product, item)
                next = Tanh(sum)
                result = Identity(next)
            }}>"""
        outputs = f"float[{steps}, 1, {LOOP_UNITS}] y"
    model = parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]>
        recurrence (float[{steps}, 1, {LOOP_UNITS}] x) => ({outputs}) {{ {node} }}"""
    )
    for name, shape in shapes.items():
        weights = rng.standard_normal(shape, np.float32) / LOOP_UNITS
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    return model.SerializeToString()


def loop(operator: str, short: int, long: int) -> dict[str, float]:
    def opening(steps: int) -> float:
        model = loop_model(operator, steps)
        feeds = {"x": rng.standard_normal((steps, 1, LOOP_UNITS), np.float32)}
        return milliseconds(
            time.thread_time, lambda: open_session("gcops-fp32", model).run(None, feeds)
        )

    # The first run also pays for the imports and the device, which would flatter the ratio.
    opening(short)
    return {"short": median(opening(short) for _ in range(SHORT_LOOP_RUNS)), "long": opening(long)}


if __name__ == "__main__":
    function, *arguments = (int(x) if x.isdigit() else x for x in sys.argv[1:])
    print(json.dumps(globals()[function](*arguments)), flush=True)
