"""Translates a schedule into native commands, with holes for what differs between shapes."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from gcops_native import vulkan

from gcops.core.constant import SMALL_BYTES
from gcops.core.dims import is_dim, key_of
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import host_memory
from gcops.lowering import faults
from gcops.lowering.ir import (
    Dispatch,
    Range,
    Repeat,
    Step,
    SyncOp,
    Transfer,
    VirtualBuffer,
    dispatches,
)
from gcops.runtime.device import Device
from gcops.runtime.resources import native_resources
from gcops.runtime.scheduler import Command
from gcops.runtime.submit_budget import flops_of, work_of
from gcops.runtime.transfers import release_staging, upload, upload_each
from gcops.sanitizer.printf import prints
from gcops.spirv.descriptors import Binding
from gcops.spirv.shader import ITERATION

MIN_DISPATCHES_FOR_THREADS = 32


class Translation:
    """`template` is instantiated with the values of `sizes`, which may be Dims."""

    def __init__(
        self, device: Device, steps: Sequence[Step], arguments: Sequence[VirtualBuffer]
    ) -> None:
        self._device = device
        self.arguments = {buffer: index for index, buffer in enumerate(arguments)}
        self.sizes: list[int] = []
        self._size_numbers: dict[object, int] = {}
        self._commands: list[Command] = []
        self._patches: list[vulkan.Patch] = []
        self._loops: list[Any] = []
        self._iteration_patches: dict[int, int] = {}
        self.uploaded_bytes = 0  # of the constants that were not yet on the device
        with _building_pipelines(device, steps):
            self._upload_constants(steps)
        self._add(steps)
        release_staging(device, self.uploaded_bytes)
        self.template = vulkan.CommandTemplate(
            self._commands, self._patches, self._loops, self._iteration_patches
        )

    def number_of(self, size: int) -> int:
        """Where `size` stands in `sizes`. It is added if it is new."""
        number = self._size_numbers.setdefault(key_of(size), len(self.sizes))
        if number == len(self.sizes):
            self.sizes.append(size)
        return number

    def _add(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if isinstance(step, Repeat):
                first, place = len(self._commands), len(self._loops)
                self._add(step.body)
                if len(self._commands) > first:
                    loop = vulkan.Loop(first, len(self._commands), self.number_of(step.count))
                    self._loops.insert(place, loop)
            elif isinstance(step, Dispatch):
                self._commands.append(self._dispatch(step))
            elif isinstance(step, Transfer):
                source, target = (self._operand(*x) for x in enumerate(step.ranges))
                self._commands.append(vulkan.Transfer(source, target))
            elif step is SyncOp.FLUSH:
                self._commands.append(vulkan.Flush())
            else:
                self._commands.append(vulkan.Barrier(step is SyncOp.REDUNDANT_BARRIER))

    def _field(self, size: int, field: vulkan.Field, index: int) -> int:
        """What the next command holds in a field: `size`, or for a Dim, 0 and a patch."""
        if not is_dim(size):
            return size
        self._patches.append(vulkan.Patch(len(self._commands), field, index, self.number_of(size)))
        return 0

    def _dispatch(self, step: Dispatch) -> vulkan.Dispatch:
        if 0 in step.groups:
            return vulkan.Dispatch(step.name, None, [], b"", (0, 0, 0), vulkan.Work())
        device = self._device
        sanitized = device._sanitizer.rewrite(step, device.capabilities)
        shader = sanitized.shader if sanitized else step.shader
        pipeline = device._pipelines.get(shader, step.specialization, step.subgroup_size)
        descriptors = step.shader.interface.descriptors
        operands = [
            self._operand(index, bound) if bound else self._unbound_operand(binding)
            for index, (bound, binding) in enumerate(zip(step.ranges, descriptors, strict=False))
        ]
        if sanitized:
            reports = vulkan.Operand(
                vulkan.FaultWord(), 0, vulkan.REPORT_BYTES, vulkan.Access.UNTRACKED
            )
            operands += reports, self._dummy_operand(readonly=False)
            step = step._replace(divisible=False)  # each piece would start with a clear shadow
        for bound in step.ranges[len(descriptors) :]:  # addresses and group counts
            operands.append(
                self._operand(len(operands), bound)
                if bound
                else self._dummy_operand(readonly=False)
            )
        for byte, value in step.dynamic_push:
            if value is ITERATION:
                self._iteration_patches[len(self._commands)] = byte
            else:
                self._field(value, vulkan.Field.PUSH, byte)
        groups = [self._field(x, vulkan.Field.GROUPS, axis) for axis, x in enumerate(step.groups)]
        work = work_of(step, self._field(flops_of(step), vulkan.Field.FLOPS, 0))
        needs = sanitized.needs if sanitized else None
        resources = None
        if step.resources:
            resources = native_resources(device, step.name, shader, step.resources)
        return vulkan.Dispatch(
            step.name, pipeline, operands, step.push, groups, work, needs, resources
        )

    def _operand(self, index: int, bound: Range) -> vulkan.Operand:
        buffer, start = bound.buffer.resolve()
        if buffer.constant is None:
            source = self.arguments[buffer]
        else:
            source = buffer.constant.uploaded(self._device, self._upload)
        access = vulkan.Access.WRITE if bound.written else vulkan.Access.READ
        if bound.written and bound.buffer.written_once:
            access = vulkan.Access.WRITE_PART
        offset = self._field(start + bound.begin, vulkan.Field.OFFSET, index)
        nbytes = self._field(bound.end - bound.begin, vulkan.Field.BYTES, index)
        return vulkan.Operand(source, offset, nbytes, access)

    def _upload_constants(self, steps: Sequence[Step]) -> None:
        """A large one may first be transposed or narrowed, which NumPy does on one core."""
        buffers = (bound.buffer for step in dispatches(steps) for bound in step.ranges if bound)
        large = {
            x.constant: None for x in buffers if x.constant is not None and x.nbytes > SMALL_BYTES
        }
        nbytes = sum(x.nbytes for x in large)
        upload_each(lambda x: x.uploaded(self._device, self._upload), large, nbytes)

    def _upload(self, values: NumpyArray) -> vulkan.Buffer:
        self.uploaded_bytes += values.nbytes
        return upload(self._device, values)

    def _unbound_operand(self, binding: Binding) -> vulkan.Operand:
        if binding.name == faults.BINDING:
            return vulkan.Operand(vulkan.FaultWord(), 0, faults.WORD_BYTES, vulkan.Access.UNTRACKED)
        return self._dummy_operand(binding.readonly)

    def _dummy_operand(self, readonly: bool) -> vulkan.Operand:
        dummies = self._device._dummy_buffers
        buffer = dummies.read if readonly else dummies.written
        return vulkan.Operand(buffer, 0, buffer.nbytes, vulkan.Access.UNTRACKED)


@contextmanager
def _building_pipelines(device: Device, steps: Sequence[Step]) -> Iterator[None]:
    """A model needs dozens, at some 100 ms each on a first run, so they build on all cores."""
    launched = [step for step in dispatches(steps) if 0 not in step.groups]
    if len(launched) < MIN_DISPATCHES_FOR_THREADS or device.validate or device.sanitize:
        yield
        return
    plain = (x for x in launched if not prints(x.shader.module))
    keys = {(x.shader, x.specialization, x.subgroup_size) for x in plain}
    with host_memory("building pipelines"), ThreadPoolExecutor(os.cpu_count()) as pool:
        pipelines = pool.map(lambda key: device._pipelines.get(*key), keys)
        yield
        list(pipelines)
