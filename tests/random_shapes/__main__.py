"""Checks a range of seeds on the default device, and reports every one that fails."""

import argparse
import dataclasses
import os
import re
import sys
import time
import traceback
from collections import Counter

import gcops as gc
from gcops.core.tuning import GPU
from random_shapes import Tally, check, draw_function, draw_model

DRAWS = {"function": draw_function, "model": draw_model}


def parse_options():
    parser = argparse.ArgumentParser("python -m random_shapes", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int, nargs="?", help="not included; without it, one seed runs")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--only", choices=DRAWS, help="one kind of program")
    parser.add_argument("--brief", action="store_true", help="no tracebacks")
    parser.add_argument("--reasons", action="store_true", help="count what forced the traces")
    return parser.parse_args()


def main():
    options = parse_options()
    os.environ.setdefault("GALLIVM_PERF", "nopt")  # halves lavapipe's time to compile a shader
    device = gc.default_device()
    own = device.capabilities
    start, checked, failed, tally = time.monotonic(), 0, [], Tally()
    for seed in range(options.first, options.first + 1 if options.end is None else options.end):
        if time.monotonic() - start > options.seconds:
            break
        device.capabilities = dataclasses.replace(own, tuning=GPU) if seed % 2 else own
        device._executables.clear()
        for kind in [options.only] if options.only else DRAWS:
            checked += 1
            try:
                check(DRAWS[kind](seed), tally)
            except Exception as error:
                failed.append(f"{kind} {seed}")
                lines = (
                    traceback.format_exception_only if options.brief else traceback.format_exception
                )
                print(f"{kind} {seed} failed:", "".join(lines(error)), flush=True)
    if options.reasons:
        # By the line that left the guard, if there is one.
        places = (re.sub(r".*\((\S+:\d+)\)$", r"\1", x) for x in tally.reasons.elements())
        for reason, count in Counter(places).most_common(30):
            print(f"{count:6} {reason}")
    print(f"{tally.reused} of {tally.new_shapes} new shapes needed no trace")
    print(f"{tally.errors} calls were errors, as in a fresh trace")
    print(f"{len(failed)} of {checked} failed in {time.monotonic() - start:.0f} s: {failed}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
