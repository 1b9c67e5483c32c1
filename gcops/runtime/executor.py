"""The one executor: a schedule as native commands, and the memory that they run on."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from gcops_native import vulkan

from gcops.core.dim_evaluation import evaluator
from gcops.core.dims import has_dims
from gcops.core.tensor_info import TensorInfo, dense_info, is_symbolic, with_layout
from gcops.lowering.schedule import Schedule
from gcops.runtime.device import Device
from gcops.runtime.tensor import Tensor
from gcops.runtime.translation import Translation


class Output(NamedTuple):
    buffer: int  # among those of a run
    info: TensorInfo
    on_host: bool


class Executable:
    """A schedule for one device and one shape. It holds its constants, and no other memory."""

    def __init__(
        self,
        schedule: Schedule,
        commands: vulkan.Commands,
        allocations: Sequence[tuple[int, bool]],
        outputs: Sequence[Output],
    ) -> None:
        self.schedule, self.commands, self.outputs = schedule, commands, outputs
        self._allocations = allocations

    @cached_property
    def result_buffers(self) -> frozenset[int]:
        """Their numbers. The inputs come first, and a result may be a view of one."""
        return frozenset(output.buffer for output in self.outputs)

    def allocate(self, device: Device, externals: list[vulkan.Buffer]) -> list[vulkan.Buffer]:
        """All the buffers of one run."""
        return externals + [device._allocate(*request) for request in self._allocations]

    def results(self, device: Device, buffers: Sequence[vulkan.Buffer]) -> list[Tensor]:
        return [Tensor(device, buffers[index], info) for index, info, _ in self.outputs]

    def as_call(self, scalars: Sequence[vulkan.Buffer]) -> vulkan.PlannedCall:
        commands = self.commands if self.schedule.steps else None
        outputs = [(index, info) for index, info, _ in self.outputs]
        return vulkan.PlannedCall(commands, scalars, self._allocations, outputs)


class _Layout(NamedTuple):
    """Where a symbolic result's shape, strides and offset stand among the sizes."""

    info: TensorInfo
    shape: list[int]
    strides: list[int]
    offset: int

    @classmethod
    def of(cls, info: TensorInfo, number_of: Callable[[int], int]) -> "_Layout":
        shape, strides = [*map(number_of, info.shape)], [*map(number_of, info.strides)]
        return cls(info, shape, strides, number_of(info.offset))

    def at(self, sizes: Sequence[int]) -> TensorInfo:
        shape, strides = (tuple([sizes[n] for n in x]) for x in (self.shape, self.strides))
        dense = dense_info(shape, self.info.dtype)
        if (strides, sizes[self.offset]) == (dense.strides, 0) and not self.info.padding:
            return dense
        return with_layout(self.info, shape, strides, sizes[self.offset])


class ExecutableTemplate:
    """A schedule for one device, whose sizes may be Dims."""

    def __init__(self, device: Device, schedule: Schedule) -> None:
        self.schedule = schedule
        translation = Translation(
            device, schedule.steps, [*schedule.externals, *schedule.allocated]
        )
        self._commands, number_of = translation.template, translation.number_of
        self.uploaded_bytes = translation.uploaded_bytes
        self._allocations = [(number_of(x.nbytes), x.on_host) for x in schedule.allocated]
        self._outputs = [
            Output(translation.arguments[buffer], info, buffer.on_host)
            for buffer, info in schedule.results
        ]
        # Layouts come last and stay in Python: the stride of an axis of 1 may not fit 64 bits.
        self._native_sizes = len(translation.sizes)
        # A decoder returns dozens of caches of one shape, which share a layout.
        symbolic: dict[TensorInfo, list[int]] = {}
        for place, (_, info) in enumerate(schedule.results):
            if is_symbolic(info):
                symbolic.setdefault(info, []).append(place)
        self._layouts = [(_Layout.of(x, number_of), places) for x, places in symbolic.items()]
        sizes = translation.sizes
        self._evaluate = evaluator(sizes) if has_dims(sizes) else lambda values: sizes

    def instantiate(self, values: Sequence[int] = ()) -> Executable:
        """For these values of the symbols."""
        sizes = self._evaluate(values)
        outputs = self._outputs.copy()
        for layout, places in self._layouts:
            info = layout.at(sizes)
            for place in places:
                outputs[place] = Output(outputs[place].buffer, info, outputs[place].on_host)
        return Executable(
            self.schedule,
            self._commands.instantiate(sizes[: self._native_sizes]),
            [(sizes[number], on_host) for number, on_host in self._allocations],
            outputs,
        )
