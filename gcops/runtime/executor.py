"""The one executor: makes a schedule into native commands, and allocates what they run on."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from gcops_native import vulkan

from gcops.core import faults
from gcops.core.array import HostArray
from gcops.core.interface import Binding
from gcops.core.schedule import Schedule
from gcops.core.steps import Dispatch, Fence, Range, Slot, Step, Transfer
from gcops.runtime.device import Device
from gcops.runtime.scheduler import Command
from gcops.runtime.tensor import Tensor
from gcops.runtime.transfers import upload

FEWEST_STEPS_TO_SHARE = 32


class Executable:
    """A schedule, ready for one device. It holds its constants, and no other memory."""

    def __init__(self, device: Device, schedule: Schedule) -> None:
        self.schedule = schedule
        _build_pipelines(device, schedule.steps)
        translator = _Translator(device, [*schedule.given, *schedule.fresh])
        self.commands = vulkan.Commands([translator.command(step) for step in schedule.steps])
        self._fresh = [(slot.nbytes, slot.on_host) for slot in schedule.fresh]
        self._results = [(translator.arguments[slot], info) for slot, info in schedule.results]
        self.returns_a_view = any(slot.given for slot, _ in schedule.results)

    def allocate(self, device: Device, given: list[vulkan.Buffer]) -> list[vulkan.Buffer]:
        """All the buffers of one run."""
        return given + [device._allocate(*request) for request in self._fresh]

    def results(self, device: Device, buffers: Sequence[vulkan.Buffer]) -> list[Tensor]:
        return [Tensor(device, buffers[index], info) for index, info in self._results]


def _build_pipelines(device: Device, steps: Sequence[Step]) -> None:
    """A model needs dozens, at some 100 ms each on a first run, so all cores share them out."""
    if len(steps) >= FEWEST_STEPS_TO_SHARE and not device.validate:
        launched = (x for x in steps if isinstance(x, Dispatch) and 0 not in x.groups)
        keys = {(x.shader, x.specialization, x.subgroup_size) for x in launched}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda key: device._pipelines.get(*key), keys))


class _Translator:
    def __init__(self, device: Device, arguments: list[Slot]) -> None:
        self.device = device
        self.arguments = {slot: index for index, slot in enumerate(arguments)}

    def command(self, step: Step) -> Command:
        if isinstance(step, Fence):
            return (
                vulkan.Flush()
                if step is Fence.FLUSH
                else vulkan.Barrier(step is Fence.IDLE_BARRIER)
            )
        if isinstance(step, Transfer):
            return vulkan.Transfer(*map(self._operand, step.ranges))
        return self._dispatch(step)

    def _dispatch(self, step: Dispatch) -> vulkan.Dispatch:
        if 0 in step.groups:
            return vulkan.Dispatch(step.name, None, [], b"", step.groups)
        pipeline = self.device._pipelines.get(step.shader, step.specialization, step.subgroup_size)
        operands = [
            self._operand(bound) if bound else self._stand_in(binding)
            for bound, binding in zip(step.ranges, step.shader.interface.bindings, strict=True)
        ]
        return vulkan.Dispatch(step.name, pipeline, operands, step.push, step.groups)

    def _operand(self, bound: Range) -> vulkan.Operand:
        slot, offset = bound.slot.resolve()
        source = self.arguments[slot] if slot.constant is None else self._upload(slot.constant)
        access = vulkan.Access.WRITE if bound.written else vulkan.Access.READ
        if bound.written and bound.slot.written_once:
            access = vulkan.Access.WRITE_PART
        return vulkan.Operand(source, offset + bound.begin, bound.end - bound.begin, access)

    def _stand_in(self, binding: Binding) -> vulkan.Operand:
        buffer = self.device._spares[not binding.readonly]
        if binding.name == faults.BINDING:
            buffer = self.device.scheduler._fault_buffer
        return vulkan.Operand(buffer, 0, buffer.nbytes, vulkan.Access.UNTRACKED)

    def _upload(self, constant: HostArray) -> vulkan.Buffer:
        """A constant goes to a device once, however many plans use it."""
        queue = self.device._queue
        if queue not in constant.uploads:
            constant.uploads[queue] = upload(self.device, constant.values)
        buffer: vulkan.Buffer = constant.uploads[queue]
        return buffer
