"""A schedule that is recorded once and replayed on new inputs, as compiled programs are."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gcops_native import vulkan

from gcops.core.array import Array
from gcops.core.cache import LruCache
from gcops.core.dim_evaluation import evaluator
from gcops.core.shapes import Shape
from gcops.lowering.ir import Step
from gcops.lowering.schedule import Schedule
from gcops.lowering.submits import head_and_tail, with_flushes
from gcops.runtime.device import Device
from gcops.runtime.executor import Executable, ExecutableTemplate
from gcops.runtime.scheduler import Scheduler
from gcops.runtime.tensor import Tensor
from gcops.runtime.transfers import stage, unstage
from gcops.runtime.translation import Translation

MAX_SHAPES = 16


@dataclass(slots=True)
class _Submission:
    """Commands for one shape. A command buffer of their own pays only if they come again."""

    commands: vulkan.Commands
    may_repeat: bool
    recording: vulkan.Recording | None = None

    def submit(self, scheduler: Scheduler, buffers: list[vulkan.Buffer], will_wait: bool) -> None:
        if self.may_repeat:
            self.recording = self.recording or vulkan.Recording(self.commands)
            scheduler._replay(self.commands, self.recording, buffers)
        elif will_wait:
            scheduler._run_now(self.commands, buffers)
        else:
            scheduler._run(self.commands, buffers, flush=True)
        self.may_repeat = True


class _Tail:
    """The last steps of a schedule, whose commands many shapes have in common."""

    def __init__(self, device: Device, schedule: Schedule, steps: Sequence[Step]) -> None:
        arguments = [*schedule.externals, *schedule.allocated]
        translation = Translation(device, with_flushes(steps), arguments)
        self._template, self._evaluate = translation.template, evaluator(translation.sizes)
        self._submissions: LruCache[Shape, _Submission] = LruCache(MAX_SHAPES)

    def at(self, values: Shape) -> _Submission:
        sizes = tuple(self._evaluate(values))
        return self._submissions.get(sizes) or self._submissions.put(
            sizes, _Submission(self._template.instantiate(sizes), may_repeat=False)
        )


class Replay:
    """Host inputs and outputs travel in the same submits as the dispatches.

    Its sizes may be Dims. Each method then takes the values of their symbols.
    """

    def __init__(self, device: Device, schedule: Schedule) -> None:
        self.schedule, self._device = schedule, device
        head, tail = head_and_tail(schedule.steps)
        self._template = ExecutableTemplate(device, replace(schedule, steps=with_flushes(head)))
        self._tail = _Tail(device, schedule, tail) if tail else None
        self._instances: LruCache[Shape, tuple[Executable, _Submission]] = LruCache(MAX_SHAPES)
        self._waits = any(buffer.on_host for buffer, _ in schedule.results)

    def run(self, inputs: Sequence[Array], values: Shape = ()) -> list[Any]:
        """Tensors, and NumPy arrays for the outputs on the host. It waits only for those."""
        device, known = self._device, self._instances.get(values)
        executable, head = known or self._instantiate(values)
        buffers = self._buffers(executable, inputs)
        head.submit(device.scheduler, buffers, self._waits)
        if self._tail:
            self._tail.at(values).submit(device.scheduler, buffers, self._waits)
        if not known:
            self._instances.put(values, (executable, head))  # frees one while the device works
        if not self._waits:
            return executable.results(device, buffers)
        device.scheduler.sync()
        return [
            unstage(buffers[index], info) if on_host else Tensor(device, buffers[index], info)
            for index, info, on_host in executable.outputs
        ]

    def _instantiate(self, values: Shape) -> tuple[Executable, _Submission]:
        executable = self._template.instantiate(values)
        return executable, _Submission(executable.commands, may_repeat=not values)

    def time_dispatches(
        self, inputs: Sequence[Array], values: Shape, repeats: int, warm_up: bool = True
    ) -> list[float]:
        """The median seconds of each dispatch, which runs alone.

        They are by the device's timestamps. If it has none, each includes a submit and a wait.
        """
        device, executable = self._device, self._template.instantiate(values)
        parts = [executable.commands, *([self._tail.at(values).commands] if self._tail else [])]
        buffers, bits = self._buffers(executable, inputs), device.info.limits["timestamp_bits"]

        def timed() -> list[float]:
            return [x for commands in parts for x in device._queue.time(commands, buffers, bits)]

        warm = time.perf_counter() + device.capabilities.tuning.warm_up_seconds
        while warm_up and time.perf_counter() < warm:
            timed()
        seconds = [timed() for _ in range(repeats)]
        device.scheduler.sync()
        return [float(x) for x in np.median(seconds, axis=0)]

    def _buffers(self, executable: Executable, inputs: Sequence[Array]) -> list[vulkan.Buffer]:
        externals = [
            x._buffer if isinstance(x, Tensor) else stage(self._device, x.numpy()) for x in inputs
        ]
        return executable.allocate(self._device, externals)
