"""`gcops bench`."""

from functools import partial
from typing import Annotated

import typer

import gcops as gc
from gcops.cli.terminal import say, show_table, with_progress
from gcops.testing.workloads import seconds_per_call, workloads

GPU_CALLS, CPU_CALLS = 100, 2
CPU_SHRINK = 64


def bench(
    operators: Annotated[list[str] | None, typer.Argument(help="Only these operators.")] = None,
) -> None:
    """Time operators on large tensors. A CPU device gets smaller ones."""
    device = gc.default_device()
    on_cpu = device.info.kind == "CPU"
    known = list(workloads(CPU_SHRINK if on_cpu else 1))
    names = dict.fromkeys(work.operator for work in known)
    if unknown := [name for name in operators or () if name not in names]:
        raise gc.ArgumentError(f"no benchmark of {unknown[0]}; there are {', '.join(names)}")

    rows = []
    for work in with_progress([x for x in known if x.operator in (operators or names)], "Timing"):
        inputs = [gc.asarray(x) for x in work.make()]
        results = work.call(*inputs)
        moved = sum(
            x.nbytes for x in (*inputs, *(results if isinstance(results, tuple) else [results]))
        )
        calls = CPU_CALLS if on_cpu else GPU_CALLS
        seconds = seconds_per_call(partial(work.call, *inputs), device.scheduler.sync, calls)
        rows.append((work.name, f"{seconds * 1e6:,.1f}", f"{moved / seconds / 1e9:,.1f}"))
    say(device.name)
    show_table(("work", "us", "GB/s"), rows)
