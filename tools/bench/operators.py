"""Operators beside PyTorch's CUDA kernels and a plain copy."""

from functools import partial

import numpy as np
import rivals
import torch
from tables import print_head, print_row

import gcops as gc
from gcops.testing.matching import listed
from gcops.testing.workloads import seconds_per_call, workloads

CALLS = 100
HOST_CALLS = 2000
TRANSFERS, TRANSFER_BYTES = 20, 4 << 20


def report() -> None:
    device = gc.default_device()
    sync = device.scheduler.sync
    print_head(
        f"{device.name}, {device.info.driver}, PyTorch {torch.__version__}",
        *("work", "gcops, us", "PyTorch, us", "speed over PyTorch", "share of the copy's GB/s"),
        "scratch, share of the inputs",
    )
    copy_rate = 0.0
    for work in workloads():
        arrays = work.make()
        ours, theirs = [*map(gc.asarray, arrays)], [*map(rivals.on_gpu, arrays)]
        rival = rivals.bound(work.operator, theirs, getattr(work.call, "keywords", {}))
        work.call(*ours)  # a repeated call takes the path that is timed
        if not rivals.agrees(work.operator, rival, listed(work.call(*ours))):
            raise SystemExit(f"{work.name} differs from PyTorch's result")

        sync()
        before = device.memory(reset_peak=True).used_bytes
        read, written = (sum(x.nbytes for x in xs) for xs in (ours, listed(work.call(*ours))))
        seconds = seconds_per_call(partial(work.call, *ours), sync, CALLS)
        scratch = device.memory().peak_bytes - before - written
        rival_seconds = seconds_per_call(rival, rivals.sync, CALLS)
        rate = (read + written) / seconds
        copy_rate = copy_rate or rate
        ratios = rival_seconds / seconds, rate / copy_rate, scratch / read
        times = f"{seconds * 1e6:.1f}", f"{rival_seconds * 1e6:.1f}"
        print_row([work.name, *times, *(f"{ratio:.2f}" for ratio in ratios)])


def report_host() -> None:
    """What a call and a transfer cost the host."""
    ones, large = np.ones(16, np.int32), np.ones(TRANSFER_BYTES, np.uint8)
    tiny, square, big = map(gc.asarray, (ones, np.eye(4, dtype=np.float32), large))
    rival_tiny, rival_square, rival_big = (rivals.on_gpu(x.numpy()) for x in (tiny, square, big))
    small_calls = {
        "shift_left": (lambda: gc.shift_left(tiny, tiny), lambda: rival_tiny << rival_tiny),
        "x + y": (lambda: tiny + tiny, lambda: rival_tiny + rival_tiny),
        "x + 1": (lambda: tiny + 1, lambda: rival_tiny + 1),
        "sum": (lambda: gc.sum(square), rival_square.sum),
        "softmax": (lambda: gc.softmax(square), lambda: rival_square.softmax(-1)),
        "matmul": (lambda: square @ square, lambda: rival_square @ rival_square),
        "x + y and its read-back": (
            lambda: (tiny + tiny).numpy(),
            lambda: (rival_tiny + rival_tiny).cpu().numpy(),
        ),
    }
    transfers = {
        "reading 4 MiB back": (big.numpy, lambda: rival_big.cpu().numpy()),
        "uploading 4 MiB": (lambda: gc.asarray(large), lambda: rivals.on_gpu(large)),
    }
    print_head("Calls on 16 elements, and transfers", "work", "gcops, us", "PyTorch, us")
    syncs = gc.default_device().scheduler.sync, rivals.sync
    for pairs, calls in ((small_calls, HOST_CALLS), (transfers, TRANSFERS)):
        for name, pair in pairs.items():
            times = (seconds_per_call(*x, calls) for x in zip(pair, syncs, strict=True))
            print_row([name, *(f"{seconds * 1e6:.1f}" for seconds in times)])
