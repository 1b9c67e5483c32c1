"""Layers: an operator bound to its tensors."""

from collections.abc import Sequence

from gcops.core.backend import apply_all, current
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.operator import Operator
from gcops.core.tensor_info import is_broadcast
from gcops.lowering.copy import Assign
from gcops.runtime.device import Device
from gcops.runtime.executor import Executable
from gcops.runtime.scheduler import Scheduler
from gcops.runtime.tensor import Tensor


class Layer:
    """What `Operator.configure` returns. It holds its inputs, outputs and scratch."""

    def __init__(
        self,
        op: Operator,
        device: Device,
        executable: Executable,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor] | None,
    ) -> None:
        externals = [tensor._buffer for tensor in (*inputs, *(outputs or ()))]
        self._commands = executable.commands
        self._buffers = executable.allocate(device, externals)
        self.operator, self.device, self.inputs = op, device, tuple(inputs)
        self.outputs = tuple(outputs or executable.results(device, self._buffers))
        self.workspace = executable.schedule.workspace

    def run(self) -> None:
        """Computes `outputs` from the inputs' present values, and does not wait."""
        self.device.scheduler.dispatch(self)

    def _enqueue(self, scheduler: Scheduler, flush: bool) -> None:
        if scheduler is not self.device.scheduler:
            raise ArgumentError(f"{self.operator.name}: its tensors are on another device")
        current().run_or_inline(
            lambda: scheduler._run(self._commands, self._buffers, flush), self._apply
        )

    def _apply(self) -> None:
        """What a run does, as operators that a trace can record."""
        results = apply_all(self.operator, *self.inputs)
        if not self.operator.writes:
            for output, result in zip(self.outputs, results, strict=True):
                apply_all(Assign(), output, result)


def check_outputs(op: Operator, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    """Refuses outputs that differ from what `validate` gives, or that share memory."""
    if op.writes:
        raise ArgumentError(f"{op.name}: works in place, so it takes no outputs")
    wanted = op.validate(*(x.info for x in inputs))
    if len(outputs) != len(wanted):
        raise ArgumentError(f"{op.name}: has {len(wanted)} output(s), got {len(outputs)}")
    for n, (output, info) in enumerate(zip(outputs, wanted, strict=True)):
        if output.shape != info.shape:
            raise ShapeError(f"{op.name}: output {n} needs shape {info.shape}, got {output.shape}")
        if output.dtype != info.dtype:
            raise DTypeError(f"{op.name}: output {n} needs dtype {info.dtype}, got {output.dtype}")
        if is_broadcast(output.info):
            raise ArgumentError(
                f"{op.name}: output {n} is a broadcast, whose elements share memory"
            )
        for other in (*inputs, *outputs[:n]):
            if other._buffer is output._buffer and other.info.may_overlap(output.info):
                raise ArgumentError(f"{op.name}: output {n} shares memory with another operand")
