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
from gcops.lowering.split import Part, split, stand_in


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
        op = op.form_for(infos)
        results = op.validate(*infos)
        for info in results:
            self.capabilities.check_dtype(op.name, info.dtype)
        for info in infos:
            if op.reads_values and info.size > MAX_TENSOR_BYTES and op.view(*infos) is None:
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
        # A kernel with no outputs may still print, or be checked.
        if op.writes or not outputs or any(output.info.storage_bytes for output in outputs):
            outer, self.name = self.name, op.name
            try:
                self._lower(op, inputs, outputs)
            except LimitError as error:
                if outer or not inputs:
                    raise
                # Only the outermost operator has the shapes that the user knows.
                shapes = ", ".join(str(view.shape) for view in inputs)
                raise LimitError(f"{error}; {op.name} was given {shapes}") from None
            finally:
                self.name = outer
        return outputs

    def as_bound(self, view: View, layout: Layout = Layout.STRIDED) -> View:
        """What a kernel of `layout` would bind: `view`, or a stand-in for its dense copy."""
        if layout is Layout.DENSE:
            usable = self.is_contiguous(view)
        else:
            # A copy closes the gaps in a view. That is no help if its elements alone don't fit.
            usable = self.fits(view) or not self.fits(stand_in(view.shape, view.dtype))
        return view if usable else stand_in(view.shape, view.dtype)

    def _lower(self, op: Operator, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        """Lowers `op` in parts, along its `split_axes`, if an operand is past one binding."""
        if op.layout is Layout.ANY:
            op.lower(self, inputs, outputs)
            return
        views = [*inputs, *outputs]
        small = all(view.nbytes <= self.capabilities.binding_bytes for view in views)
        splits = [] if small else list(op.split_axes(*(view.info for view in inputs)))
        if not splits:
            self._lower_part(op, inputs, outputs)
            return

        def operands(part: Part) -> list[View]:
            return [part.of(view, [axes[n] for axes in splits]) for n, view in enumerate(views)]

        grid = tuple(
            max(view.shape[n] for view, n in zip(views, axes, strict=True) if n is not None)
            for axes in splits
        )
        for part in split(self, grid, lambda p: [self.as_bound(x, op.layout) for x in operands(p)]):
            sliced = operands(part)
            self._lower_part(op, sliced[: len(inputs)], sliced[len(inputs) :])

    def _lower_part(self, op: Operator, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        """Lowers `op` on dense copies of the operands that it can't take as they lie."""
        sources = [x if self.as_bound(x, op.layout) is x else self.contiguous(x) for x in inputs]
        targets = [
            y if self.as_bound(y, op.layout) is y else self.allocate(y.info.dense())
            for y in outputs
        ]
        op.lower(self, sources, targets)
        for target, output in zip(targets, outputs, strict=True):
            if target is not output:
                self.copy(target, output)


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
