"""A schedule that is recorded once and replayed on new inputs, as compiled programs are."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gcops_native import vulkan

from gcops.core.array import Array
from gcops.lowering.schedule import Schedule
from gcops.runtime.device import Device
from gcops.runtime.executor import ExecutableTemplate
from gcops.runtime.tensor import Tensor
from gcops.runtime.transfers import stage, unstage


class Replay:
    """Host inputs and outputs travel in the same submit as the dispatches."""

    def __init__(self, device: Device, schedule: Schedule) -> None:
        self.schedule, self._device = schedule, device
        self._executable = ExecutableTemplate(device, schedule).instantiate()
        self._recording = vulkan.Recording(self._executable.commands)
        self._waits = any(buffer.on_host for buffer, _ in schedule.results)

    def run(self, inputs: Sequence[Array]) -> list[Any]:
        """Tensors, and NumPy arrays for the outputs on the host. It waits only for those."""
        device, buffers = self._device, self._buffers(inputs)
        device.scheduler._replay(self._executable.commands, self._recording, buffers)
        if not self._waits:
            return self._executable.results(device, buffers)
        device.scheduler.sync()
        return [
            unstage(buffers[index], info) if on_host else Tensor(device, buffers[index], info)
            for index, info, on_host in self._executable.outputs
        ]

    def time_dispatches(self, inputs: Sequence[Array], repeats: int) -> list[float]:
        """The median seconds of each dispatch, by the device's timestamps. Each runs alone."""
        device, commands, buffers = self._device, self._executable.commands, self._buffers(inputs)
        warm = time.perf_counter() + device.capabilities.tuning.warm_up_seconds
        while time.perf_counter() < warm:
            device._queue.time(commands, buffers)
        ticks = [device._queue.time(commands, buffers) for _ in range(repeats)]
        device.scheduler.sync()
        nanoseconds = np.median(ticks, axis=0) * device.info._adapter.nanoseconds_per_tick
        return [float(x) * 1e-9 for x in nanoseconds]

    def _buffers(self, inputs: Sequence[Array]) -> list[vulkan.Buffer]:
        externals = [
            x._buffer if isinstance(x, Tensor) else stage(self._device, x.numpy()) for x in inputs
        ]
        return self._executable.allocate(self._device, externals)
