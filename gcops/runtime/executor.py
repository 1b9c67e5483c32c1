"""The one executor: a schedule as native commands, and the memory that they run on."""

from collections.abc import Sequence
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
    def returns_a_view(self) -> bool:
        return any(buffer.external for buffer, _ in self.schedule.results)

    def allocate(self, device: Device, externals: list[vulkan.Buffer]) -> list[vulkan.Buffer]:
        """All the buffers of one run."""
        return externals + [device._allocate(*request) for request in self._allocations]

    def results(self, device: Device, buffers: Sequence[vulkan.Buffer]) -> list[Tensor]:
        return [Tensor(device, buffers[index], info) for index, info, _ in self.outputs]


class _Layout(NamedTuple):
    """Where a result's shape, strides and offset stand among the sizes."""

    info: TensorInfo
    shape: list[int]
    strides: list[int]
    offset: int

    def at(self, sizes: Sequence[int]) -> TensorInfo:
        if not is_symbolic(self.info):
            return self.info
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
        self._allocations = [(number_of(x.nbytes), x.on_host) for x in schedule.allocated]
        # A decoder returns dozens of caches of one shape.
        distinct = {info: n for n, info in enumerate(dict.fromkeys(x for _, x in schedule.results))}
        self._layouts = [
            _Layout(
                x, [*map(number_of, x.shape)], [*map(number_of, x.strides)], number_of(x.offset)
            )
            for x in distinct
        ]
        self._outputs = [
            (translation.arguments[buffer], distinct[info], buffer.on_host)
            for buffer, info in schedule.results
        ]
        sizes = translation.sizes
        self._evaluate = evaluator(sizes) if has_dims(sizes) else lambda values: sizes

    def instantiate(self, values: Sequence[int] = ()) -> Executable:
        """For these values of the symbols."""
        sizes = self._evaluate(values)
        infos = [layout.at(sizes) for layout in self._layouts]
        return Executable(
            self.schedule,
            self._commands.instantiate(sizes),
            [(sizes[number], on_host) for number, on_host in self._allocations],
            [Output(buffer, infos[layout], on_host) for buffer, layout, on_host in self._outputs],
        )
