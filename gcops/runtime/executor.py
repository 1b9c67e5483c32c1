"""The one executor: makes a schedule into native commands, and allocates what they run on."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from gcops_native import vulkan

from gcops.core.errors import host_memory
from gcops.core.tensor_info import TensorInfo
from gcops.lowering import faults
from gcops.lowering.ir import Dispatch, Range, Step, SyncOp, Transfer, VirtualBuffer
from gcops.lowering.schedule import Schedule
from gcops.runtime.device import Device
from gcops.runtime.scheduler import Command
from gcops.runtime.tensor import Tensor
from gcops.runtime.transfers import upload
from gcops.spirv.reflect import Binding

FEWEST_STEPS_FOR_THREADS = 32


class Output(NamedTuple):
    buffer: int  # among those of a run
    info: TensorInfo
    on_host: bool


class Executable:
    """A schedule, ready for one device. It holds its constants, and no other memory."""

    def __init__(self, device: Device, schedule: Schedule) -> None:
        self.schedule = schedule
        _build_pipelines(device, schedule.steps)
        translator = _Translator(device, [*schedule.externals, *schedule.allocated])
        self.commands = vulkan.Commands([translator.command(step) for step in schedule.steps])
        self._allocations = [(buffer.nbytes, buffer.on_host) for buffer in schedule.allocated]
        self.outputs = [
            Output(translator.arguments[buffer], info, buffer.on_host)
            for buffer, info in schedule.results
        ]
        self.returns_a_view = any(buffer.external for buffer, _ in schedule.results)

    def allocate(self, device: Device, externals: list[vulkan.Buffer]) -> list[vulkan.Buffer]:
        """All the buffers of one run."""
        return externals + [device._allocate(*request) for request in self._allocations]

    def results(self, device: Device, buffers: Sequence[vulkan.Buffer]) -> list[Tensor]:
        return [Tensor(device, buffers[index], info) for index, info, _ in self.outputs]


def _build_pipelines(device: Device, steps: Sequence[Step]) -> None:
    """A model needs dozens, at some 100 ms each on a first run, so they build on all cores."""
    if len(steps) >= FEWEST_STEPS_FOR_THREADS and not device.validate:
        launched = (x for x in steps if isinstance(x, Dispatch) and 0 not in x.groups)
        keys = {(x.shader, x.specialization, x.subgroup_size) for x in launched}
        with host_memory("building pipelines"), ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda key: device._pipelines.get(*key), keys))


class _Translator:
    def __init__(self, device: Device, arguments: list[VirtualBuffer]) -> None:
        self.device = device
        self.arguments = {buffer: index for index, buffer in enumerate(arguments)}

    def command(self, step: Step) -> Command:
        if isinstance(step, SyncOp):
            return (
                vulkan.Flush()
                if step is SyncOp.FLUSH
                else vulkan.Barrier(step is SyncOp.REDUNDANT_BARRIER)
            )
        if isinstance(step, Transfer):
            return vulkan.Transfer(*map(self._operand, step.ranges))
        return self._dispatch(step)

    def _dispatch(self, step: Dispatch) -> vulkan.Dispatch:
        if 0 in step.groups:
            return vulkan.Dispatch(step.name, None, [], b"", step.groups)
        pipeline = self.device._pipelines.get(step.shader, step.specialization, step.subgroup_size)
        operands = [
            self._operand(bound) if bound else self._unbound_operand(binding)
            for bound, binding in zip(step.ranges, step.shader.interface.bindings, strict=True)
        ]
        return vulkan.Dispatch(step.name, pipeline, operands, step.push, step.groups)

    def _operand(self, bound: Range) -> vulkan.Operand:
        buffer, offset = bound.buffer.resolve()
        if buffer.constant is None:
            source = self.arguments[buffer]
        else:
            source = buffer.constant.uploaded(self.device, partial(upload, self.device))
        access = vulkan.Access.WRITE if bound.written else vulkan.Access.READ
        if bound.written and bound.buffer.written_once:
            access = vulkan.Access.WRITE_PART
        return vulkan.Operand(source, offset + bound.begin, bound.end - bound.begin, access)

    def _unbound_operand(self, binding: Binding) -> vulkan.Operand:
        if binding.name == faults.BINDING:
            return vulkan.Operand(vulkan.FaultWord(), 0, faults.WORD_BYTES, vulkan.Access.UNTRACKED)
        dummies = self.device._dummy_buffers
        buffer = dummies.read if binding.readonly else dummies.written
        return vulkan.Operand(buffer, 0, buffer.nbytes, vulkan.Access.UNTRACKED)
