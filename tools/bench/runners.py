"""Each runtime's way to run an exported model, NumPy in to NumPy out.

`python runners.py LIBRARY MODEL STEM PRECISION...` measures one, as a job of `processes.in_turns`.
STEM is the path of the model's files without their endings.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from architectures import architecture, build
from processes import answer, wait_for_turn

MAX_RUNS, MIN_RUNS, SECONDS = 200, 5, 0.25
WARM_UP_SECONDS = 0.15

Runner = Callable[[Any], Any]


def gcops(name: str, stem: str, precision: str) -> Runner:
    from gcops.onnx import InferenceSession
    from gcops.onnx.session import runner_of

    session = InferenceSession(f"{stem}.onnx", precision=precision)

    def run(x: Any) -> Any:
        return session.run(None, {"x": x})[0]

    def facts(x: Any) -> dict[str, float]:
        program, _ = runner_of(session).prepare(None, {"x": x})
        (segment,) = program.describe()["segments"]
        return {"arena": segment["arena bytes"] / segment["live bytes"]}

    run.facts = facts
    return run


def ncnn(name: str, stem: str, precision: str) -> Runner:
    import ncnn

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    for option in ("packed", "storage", "arithmetic"):
        setattr(net.opt, f"use_fp16_{option}", precision == "fp16")
    if not ncnn.get_gpu_count():
        raise RuntimeError("ncnn found no Vulkan device, and would run on the CPU")
    net.load_param(f"{stem}.ncnn.param")
    net.load_model(f"{stem}.ncnn.bin")

    def run(x: Any) -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(x[0]))
            return np.array(extractor.extract("out0")[1])

    return run


def webgpu_session(path: str) -> Any:
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    import onnxruntime
    import onnxruntime_ep_webgpu as provider

    onnxruntime.register_execution_provider_library("webgpu", provider.get_library_path())
    adapters = [x for x in onnxruntime.get_ep_devices() if x.ep_name == provider.get_ep_name()]
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(adapters[:1], {})
    return onnxruntime.InferenceSession(path, options)


def webgpu(name: str, stem: str, precision: str) -> Runner:
    session = webgpu_session(f"{stem}.onnx")
    return lambda x: session.run(None, {"x": x})[0]


def torch(name: str, stem: str, precision: str) -> Runner:
    """A CUDA graph, the fastest way short of a compiler. float32 stays off the tensor cores."""
    import torch

    torch.set_grad_enabled(False)
    is_classifier, dtype = architecture(name).is_classifier, getattr(torch, f"float{precision[2:]}")
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = is_classifier, False
    form: dict[str, Any] = {"device": "cuda", "dtype": dtype}
    if is_classifier and precision == "fp16":
        form["memory_format"] = torch.channels_last
    model = build(name, "cuda")
    model.load_state_dict(torch.load(f"{stem}.pth"))
    model.to(**form)
    feed = torch.from_numpy(np.load(f"{stem}.npz")["x"])
    feed = feed.to(**form) if feed.is_floating_point() else feed.cuda()
    for _ in range(3):
        model(feed)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = model(feed).float()

    def run(x: Any, keep_alive: object = model) -> Any:
        feed.copy_(torch.from_numpy(x).cuda())
        graph.replay()
        return result.cpu().numpy()

    return run


def median_ms(run: Runner, x: Any) -> float:
    # A GPU that sat idle while shaders compiled takes a while to raise its clocks.
    warm = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm:
        run(x)
    times: list[float] = []
    while len(times) < MIN_RUNS or (len(times) < MAX_RUNS and sum(times) < SECONDS):
        start = time.perf_counter()
        run(x)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def measure(library: str, name: str, stem: str, *precisions: str) -> None:
    with np.load(f"{stem}.npz") as data:
        x, want = data["x"], data["y"].ravel()
    runs, figures = {}, {}
    for precision in precisions:
        start = time.perf_counter()
        run = runs[precision] = globals()[library](name, stem, precision)
        run(x)
        figures[precision] = {
            "opening": time.perf_counter() - start,
            **(run.facts(x) if hasattr(run, "facts") else {}),
        }
    wait_for_turn()
    for precision, run in runs.items():
        figures[precision]["ms"] = median_ms(run, x)
        got = run(x).astype(np.float32).ravel()
        figures[precision]["error"] = float(np.linalg.norm(got - want) / np.linalg.norm(want))
    answer(figures)


if __name__ == "__main__":
    measure(*sys.argv[1:])
