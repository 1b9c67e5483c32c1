"""Times each kernel of a program with the device's own timestamps."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gcops.core.array import Array
from gcops.core.dims import hint
from gcops.core.shapes import Shape
from gcops.graph.program import CompiledFunction
from gcops.graph.segment import Segment
from gcops.lowering.ir import Dispatch, Repeat, Step


class KernelTime(NamedTuple):
    name: str
    shader: str
    groups: int
    seconds: float
    nbytes: int  # that it binds
    flops: int  # 0 but for GEMMs


def profile(program: CompiledFunction, inputs: Sequence[Any], repeats: int = 9) -> list[KernelTime]:
    """Every kernel in order, with its median time. Each runs alone, behind a barrier."""
    run, last = program.prepare(inputs, to_host=False)
    times: list[KernelTime] = []
    for block, values in (*((x.block, x.values) for x in run.path), (last, run.values)):
        compiled, arrays = run.prepare(block) if block is last else run.revisit(block, values)
        with run.guards(values).active():
            times += _time_segment(compiled.segment, arrays, values, repeats)
    return times


def _time_segment(
    segment: Segment, inputs: Sequence[Array], values: Shape, repeats: int
) -> Iterator[KernelTime]:
    dispatches = list(_launches(segment.replay.schedule.steps))
    for step, seconds in zip(
        dispatches, segment.replay.time_dispatches(inputs, values, repeats), strict=True
    ):
        nbytes = sum(bound.end - bound.begin for bound in step.ranges if bound)
        groups = hint(math.prod(step.groups))
        yield KernelTime(
            step.name, step.shader.name, groups, seconds, hint(nbytes), hint(step.flops)
        )


def _launches(steps: Iterable[Step]) -> Iterator[Dispatch]:
    for step in steps:
        if isinstance(step, Repeat):
            yield from list(_launches(step.body)) * hint(step.count)
        elif isinstance(step, Dispatch) and 0 not in step.groups:
            yield step
