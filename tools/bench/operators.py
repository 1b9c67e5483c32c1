"""Operators beside PyTorch's CUDA kernels and a plain copy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from tables import print_head, print_row
from torch.nn import functional

import gcops as gc
from gcops.testing.workloads import Workload, seconds_per_call, workloads

CALLS = 100
HOST_CALLS = 2000


def centred_cat(*planes: torch.Tensor) -> torch.Tensor:
    side = max(x.shape[-1] for x in planes)
    padded = [
        x if x.shape[-1] == side else functional.pad(x, [(side - x.shape[-1]) // 2] * 4)
        for x in planes
    ]
    return torch.cat(padded, 1)


TORCH: dict[str, Callable[..., Any]] = {
    "copy": torch.clone,
    "depth_concat": centred_cat,
    "shift_left": torch.bitwise_left_shift,
    "argmax": lambda x, axis: x.argmax(axis),
    "top_k": torch.topk,
    "add": torch.add,
    "gelu": functional.gelu,
    "transpose": lambda x: x.T.contiguous(),
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
    "sum": lambda x, axis: x.sum(axis),
    "matmul": torch.matmul,
}
# As a share of the largest result. The other operators must match exactly.
ROUNDED = {"gelu": 1e-5, "softmax": 1e-5, "layer_norm": 1e-5, "sum": 1e-4, "matmul": 1e-5}
HALF_ROUNDING = 2e-3


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


def check(work: Workload, got: list[Any], want: list[torch.Tensor], x: torch.Tensor) -> None:
    if work.operator == "top_k":  # PyTorch's choice among ties is arbitrary; a stable sort's isn't
        want[1] = x.sort(descending=True, stable=True).indices[:, : want[1].shape[1]]
    for ours, theirs in zip(got, want, strict=True):
        expected = theirs.cpu().numpy()
        share = HALF_ROUNDING if expected.dtype == np.float16 else ROUNDED.get(work.operator, 0)
        ours_there = torch.from_numpy(ours.numpy()).cuda()
        torch.testing.assert_close(ours_there, theirs, rtol=0, atol=share * np.abs(expected).max())


def report() -> None:
    device = gc.default_device()
    sync = device.scheduler.sync
    torch.backends.cuda.matmul.allow_tf32 = False
    print_head(
        f"{device.name}, {device.info.driver}, PyTorch {torch.__version__}",
        *("work", "gcops, us", "PyTorch, us", "speed over PyTorch", "share of the copy's GB/s"),
        "scratch, share of the inputs",
    )
    copy_rate = 0.0
    for work in workloads():
        arrays = work.make()
        ours, theirs = [gc.asarray(x) for x in arrays], [torch.from_numpy(x).cuda() for x in arrays]
        rival = partial(TORCH[work.operator], *theirs, **getattr(work.call, "keywords", {}))
        check(work, listed(work.call(*ours)), listed(rival()), theirs[0])

        sync()
        before = device.memory(reset_peak=True).used_bytes
        read, written = (sum(x.nbytes for x in xs) for xs in (ours, listed(work.call(*ours))))
        seconds = seconds_per_call(partial(work.call, *ours), sync, CALLS)
        scratch = device.memory().peak_bytes - before - written
        rival_seconds = seconds_per_call(rival, torch.cuda.synchronize, CALLS)
        rate = (read + written) / seconds
        copy_rate = copy_rate or rate
        ratios = rival_seconds / seconds, rate / copy_rate, scratch / read
        times = f"{seconds * 1e6:.1f}", f"{rival_seconds * 1e6:.1f}"
        print_row([work.name, *times, *(f"{ratio:.2f}" for ratio in ratios)])

    tiny, rival_tiny = gc.asarray(np.ones(16, np.int32)), torch.ones(16, dtype=torch.int32).cuda()
    print_head("Host cost, on 16 elements", "work", "gcops, us", "PyTorch, us")
    for name, call, rival_call in (
        ("shift_left", lambda: gc.shift_left(tiny, tiny), lambda: rival_tiny << rival_tiny),
        (
            "shift_left and its read-back",
            lambda: gc.shift_left(tiny, tiny).numpy(),
            lambda: (rival_tiny << rival_tiny).cpu().numpy(),
        ),
    ):
        timed = (call, sync), (rival_call, torch.cuda.synchronize)
        print_row([name, *(f"{seconds_per_call(*x, HOST_CALLS) * 1e6:.1f}" for x in timed)])
