"""Prints the figures of docs/limits.md: how time and memory grow with the job."""

import resource
import time
from pathlib import Path

import numpy as np

import gcops as gc

DEVICE = gc.default_device()
SMALL = gc.asarray(np.ones((2, 4, 4), np.int32))


def chain(x, nodes):
    for _ in range(nodes // 2):
        x = gc.flip(x) + 1
    return x


def fan(x, nodes):
    return gc.concat([gc.cumulative_sum(x + n, axis=0) for n in range(nodes // 2)], axis=1)


JOBS = {
    "shift_left, int32 elements": (10**7, lambda n: gc.zeros(n, np.int32) << 1),
    "depth_concat, inputs": (1000, lambda n: gc.depth_concat([SMALL] * n)),
    "concat, inputs": (1000, lambda n: gc.concat([SMALL] * n, axis=1)),
    "a compiled chain, nodes": (2000, lambda n: gc.compile(lambda x: chain(x, n), SMALL)(SMALL)),
    "a compiled fan, nodes": (1000, lambda n: gc.compile(lambda x: fan(x, n), SMALL)(SMALL)),
}


def measure(job, size):
    DEVICE.release_memory()
    DEVICE.memory(reset_peak=True)
    start = time.process_time()
    job(size)
    DEVICE.scheduler.sync()
    seconds = time.process_time() - start
    return f"{size:,} | {seconds:.2f} s | {DEVICE.memory().peak_bytes / 1e6:.3g} MB"


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main():
    for name, (size, job) in JOBS.items():
        job(20)
        print(f"| {name} | {measure(job, size)} | {measure(job, 10 * size)} |")
    for call in range(1, 100_001):
        gc.zeros((call // 10_000 + 1, call // 100 % 100 + 1, call % 100 + 1), np.int8)
        if call % 20_000 == 0:
            print(f"{call:,} calls on new shapes: {resident_megabytes():.0f} MB resident")


if __name__ == "__main__":
    main()
