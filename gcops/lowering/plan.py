"""Plans: operators lower themselves into one, as steps on virtual buffers."""

from collections.abc import Sequence
from typing import Any

from gcops.core.array import Array
from gcops.core.backend import Backend
from gcops.core.capabilities import MAX_TENSOR_BYTES, Capabilities
from gcops.core.errors import LimitError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.builder import PlanBuilder
from gcops.lowering.copy import contiguous, strided_copy
from gcops.lowering.ir import View
from gcops.lowering.schedule import Schedule, schedule
from gcops.lowering.split import lower_split


class Plan(PlanBuilder, Backend):
    """While a plan is active, gcops functions add their steps to it."""

    def contiguous(self, view: View) -> View:
        return contiguous(self, view)

    def reshape(self, view: View, shape: Shape) -> View:
        """`view` in another shape: a copy where strides can't express that."""
        return (view if view.info.reshaped(shape) else self.contiguous(view)).reshaped(*shape)

    def copy(self, source: View, target: View, name: str = "copy") -> None:
        """Copies between views of one shape and element size, in any layouts and of any size."""
        strided_copy(self, source, target, name)

    def move(self, source: View, target: View) -> None:
        """Like `copy`, but where it can, has the producer of `source` write to `target` instead."""
        if not self.place(source, target):
            self.copy(source, target)

    def apply(self, op: Operator, inputs: Sequence[Array], device: Any) -> Sequence[View]:
        return self.call(op, *map(self.view_of, inputs))

    def call(
        self,
        op: Operator,
        *inputs: View,
        outputs: Sequence[View] | None = None,
        choose_layout: bool = False,
    ) -> Sequence[View]:
        """Lowers `op`, into `outputs` if given. `choose_layout` lets it pick their layouts."""
        infos = [view.info for view in inputs]
        results = op.validate(*infos)
        for info in infos if op.reads_values else ():
            if info.size > MAX_TENSOR_BYTES:
                raise LimitError(
                    f"{op.name}: takes at most {MAX_TENSOR_BYTES:,} elements, got {info.shape}"
                )
        if op.writes:
            outputs = [inputs[n] for n in op.writes]
        elif outputs is None:
            if (alias := op.view(*infos)) is not None:
                return [inputs[0].seen_as(alias)]
            outputs = [
                self.allocate(op.preferred_layout(infos, x) if choose_layout else x)
                for x in results
            ]
        if op.writes or any(output.info.storage_bytes for output in outputs):
            outer, self.name = self.name, op.name
            if op.layout is Layout.ANY:
                op.lower(self, inputs, outputs)
            else:
                lower_split(self, op, inputs, outputs)
            self.name = outer
        return outputs


def lower(
    op: Operator,
    inputs: Sequence[TensorInfo],
    outputs: Sequence[TensorInfo] | None,
    capabilities: Capabilities,
) -> Schedule:
    """The schedule of one operator. Its external buffers are the inputs, then any `outputs`."""
    op.validate(*inputs)
    plan = Plan(capabilities)
    views = [plan.external(info) for info in inputs]
    targets = None if outputs is None else [plan.external(info) for info in outputs]
    results = plan.call(op, *views, outputs=targets)
    return schedule(plan.steps, plan.externals, results, add_barriers=not op.orders_itself)
