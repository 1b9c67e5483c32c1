"""Checks a range of seeds on the default device or on NumPy, and reports every one that fails."""

import argparse
import dataclasses
import os
import sys
import time
import traceback

import gcops as gc
from gcops.core.tuning import GPU
from random_programs import check, check_on_numpy, draw


def on_device(kernels):
    device = gc.default_device()
    own = device.capabilities

    def check_seed(seed):
        device.capabilities = dataclasses.replace(own, tuning=GPU) if seed % 2 else own
        device._executables.clear()
        check(draw(seed), kernels=kernels)

    return check_seed


def main():
    parser = argparse.ArgumentParser("python -m random_programs", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int, nargs="?", help="not included; without it, one seed runs")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--brief", action="store_true", help="one line for each failure")
    parser.add_argument("--no-tools", action="store_true", help="use no gc.Kernel, so no glslang")
    parser.add_argument("--numpy", action="store_true", help="evaluate the graphs with no device")
    options = parser.parse_args()

    os.environ.setdefault("GALLIVM_PERF", "nopt")  # halves lavapipe's time to compile a shader
    check_seed = check_on_numpy if options.numpy else on_device(kernels=not options.no_tools)
    start, checked, failed = time.monotonic(), 0, []
    for seed in range(options.first, options.first + 1 if options.end is None else options.end):
        if time.monotonic() - start > options.seconds:
            break
        checked += 1
        try:
            check_seed(seed)
        except Exception as error:
            failed.append(seed)
            print(f"seed {seed}: {type(error).__name__}: {error}", flush=True)
            if not options.brief:
                traceback.print_exc(file=sys.stdout)
    print(f"{len(failed)} of {checked} seeds failed in {time.monotonic() - start:.0f} s: {failed}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
