"""Times each kernel of a program with the device's own timestamps."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.graph.program import CompiledFunction
from gcops.graph.segment import Segment
from gcops.graph.stages import Run
from gcops.lowering.ir import Dispatch


class KernelTime(NamedTuple):
    name: str
    shader: str
    groups: int
    seconds: float
    nbytes: int  # that it binds
    flops: int  # 0 but for products


def profile(
    program: CompiledFunction, inputs: Sequence[ArrayLike], repeats: int = 9
) -> list[KernelTime]:
    """Every kernel in order, with its median time. Each runs alone, behind a barrier."""
    planned, last = program.prepare(inputs, to_host=False)
    run = Run(planned.inputs)
    times: list[KernelTime] = []
    for stage in (*(stage for stage, _ in planned.done), last):
        times += _time_segment(stage.segment, run.arguments(stage), repeats)
        if stage is not last:
            run.advance(stage)
    return times


def _time_segment(segment: Segment, inputs: Sequence[Array], repeats: int) -> Iterator[KernelTime]:
    device, executable, buffers = segment.device, segment.executable, segment.buffers(inputs)
    # An idle GPU runs at a fraction of its clock, so the first runs are not counted.
    warm = time.perf_counter() + device.capabilities.tuning.warm_up_seconds
    while time.perf_counter() < warm:
        device._queue.time(executable.commands, buffers)
    ticks = [device._queue.time(executable.commands, buffers) for _ in range(repeats)]
    device.scheduler.sync()
    seconds = np.median(ticks, axis=0) * device.info._adapter.nanoseconds_per_tick * 1e-9
    steps = [x for x in executable.schedule.steps if isinstance(x, Dispatch) and 0 not in x.groups]
    for step, taken in zip(steps, seconds, strict=True):
        nbytes = sum(bound.end - bound.begin for bound in step.ranges if bound)
        groups = int(np.prod(step.groups))
        yield KernelTime(step.name, step.shader.name, groups, float(taken), nbytes, step.flops)
