"""A schedule that is recorded once and replayed on new inputs, as compiled programs are."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gcops_native import vulkan

from gcops.core.array import Array
from gcops.core.cache import LruCache
from gcops.core.shapes import Shape
from gcops.lowering.ir import Step, SyncOp
from gcops.lowering.schedule import Schedule
from gcops.runtime.device import Device
from gcops.runtime.executor import Executable, ExecutableTemplate
from gcops.runtime.tensor import Tensor
from gcops.runtime.transfers import stage, unstage

MAX_SHAPES = 16
# A shape's first run is submitted in parts, so that the device works while the host records.
# The first is short, since the device is idle until it comes. Each is twice as long as the last.
STEPS_IN_FIRST_SUBMIT = 32


@dataclass(slots=True)
class _Instance:
    executable: Executable
    recording: vulkan.Recording | None = None


class Replay:
    """Host inputs and outputs travel in the same submit as the dispatches.

    Its sizes may be Dims. Each method then takes the values of their symbols.
    """

    def __init__(self, device: Device, schedule: Schedule) -> None:
        self.schedule, self._device = schedule, device
        in_parts = replace(schedule, steps=_in_parts(schedule.steps))
        self._template = ExecutableTemplate(device, in_parts)
        self._instances: LruCache[Shape, _Instance] = LruCache(MAX_SHAPES)
        self._waits = any(buffer.on_host for buffer, _ in schedule.results)

    def run(self, inputs: Sequence[Array], values: Shape = ()) -> list[Any]:
        """Tensors, and NumPy arrays for the outputs on the host. It waits only for those."""
        device, instance = self._device, self._instances.get(values)
        is_new = instance is None
        instance = instance or _Instance(self._template.instantiate(values))
        executable = instance.executable
        buffers = self._buffers(executable, inputs)
        # A command buffer of its own pays only for a shape that comes again.
        if is_new and values and self._waits:
            device.scheduler._run_now(executable.commands, buffers)
        elif is_new and values:
            device.scheduler._run(executable.commands, buffers, flush=True)
        else:
            if instance.recording is None:
                instance.recording = vulkan.Recording(executable.commands)
            device.scheduler._replay(executable.commands, instance.recording, buffers)
        if is_new:
            self._instances.put(values, instance)  # frees an old one while the device works
        if not self._waits:
            return executable.results(device, buffers)
        device.scheduler.sync()
        return [
            unstage(buffers[index], info) if on_host else Tensor(device, buffers[index], info)
            for index, info, on_host in executable.outputs
        ]

    def time_dispatches(
        self, inputs: Sequence[Array], values: Shape, repeats: int, warm_up: bool = True
    ) -> list[float]:
        """The median seconds of each dispatch, which runs alone.

        They are by the device's timestamps. If it has none, each includes a submit and a wait.
        """
        device, executable = self._device, self._template.instantiate(values)
        commands, buffers = executable.commands, self._buffers(executable, inputs)
        bits = device.info.limits["timestamp_bits"]
        warm = time.perf_counter() + device.capabilities.tuning.warm_up_seconds
        while warm_up and time.perf_counter() < warm:
            device._queue.time(commands, buffers, bits)
        seconds = [device._queue.time(commands, buffers, bits) for _ in range(repeats)]
        device.scheduler.sync()
        return [float(x) for x in np.median(seconds, axis=0)]

    def _buffers(self, executable: Executable, inputs: Sequence[Array]) -> list[vulkan.Buffer]:
        externals = [
            x._buffer if isinstance(x, Tensor) else stage(self._device, x.numpy()) for x in inputs
        ]
        return executable.allocate(self._device, externals)


def _in_parts(steps: Sequence[Step]) -> list[Step]:
    """With a flush after some of the barriers. A recording ignores those."""
    parts: list[Step] = []
    flushed, wanted = 0, STEPS_IN_FIRST_SUBMIT
    for step in steps:
        parts.append(step)
        if step is SyncOp.BARRIER and len(parts) - flushed >= wanted:
            parts.append(SyncOp.FLUSH)
            flushed, wanted = len(parts), 2 * wanted
    return parts
