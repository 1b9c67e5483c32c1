"""The base of softmax, the norms and variance: chooses their fused kernel or other operators."""

import math
from collections.abc import Sequence
from typing import Any

from gcops.core.array import Array
from gcops.core.capabilities import Capabilities
from gcops.core.dims import upper_bound
from gcops.core.dtypes import compute_dtype
from gcops.core.operator import in_memory_order_of
from gcops.core.shapes import Shape, merge_axes
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.composite import Composite
from gcops.lowering.copy import in_order_of
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.elementwise.cast import Astype, astype
from gcops.ops.movement.reshape import reshape
from gcops.ops.nn.norm_launch import MAX_OUTER_RANK, MAX_REDUCED_RANK, Operands, normalize
from gcops.ops.reduction.launch import SHORT_ROW, rows_of


class RowStatistics(Composite):
    """What the fused kernel makes of each row's statistics: a new row, or one number."""

    def axes(self, rank: int) -> Shape:
        """The reduced axes."""
        raise NotImplementedError

    def shader_arguments(self) -> tuple[dict[str, bool], float]:
        """The constants that choose this function in the shader, and its epsilon."""
        raise NotImplementedError

    def parameter_shape(self, shape: Shape, rank: int) -> Shape:
        """The shape in which a weight or bias of `shape` broadcasts to an input of `rank` axes."""
        return shape

    def has_kernel(
        self, device: Capabilities, x: TensorInfo, *parameters: TensorInfo, **_: Any
    ) -> bool:
        if x.size == 0:
            return True  # there is nothing to run, whereas `compose` may refuse an empty row
        axes = self.axes(x.ndim)
        length = upper_bound(math.prod(x.shape[axis] for axis in axes), SHORT_ROW)
        shapes = [self.parameter_shape(p.shape, x.ndim) for p in parameters]
        infos = [x.dense(), *(dense_info(shape, x.dtype).broadcast_to(x.shape) for shape in shapes)]
        return (
            length * x.dtype.itemsize + device.alignment <= device.binding_bytes
            and _merged_rank(infos, axes) <= MAX_REDUCED_RANK
            and _merged_rank(infos, _outer_axes(axes, x.ndim)) <= MAX_OUTER_RANK
        )

    def lower_kernel(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, *parameters), (output,) = inputs, outputs
        x = in_order_of(plan, x, output) if output.shape == x.shape else x
        if x.size == 0 or self._lower_in_layout(plan, x, parameters, output):
            return
        # Copy to the layout that `has_kernel` judged: contiguous rows, one after another.
        axes = self.axes(x.ndim)
        order = (*_outer_axes(axes, x.ndim), *axes)
        restore = [order.index(axis) for axis in range(x.ndim)]
        x = plan.contiguous(x.permuted(order)).permuted(restore)
        result = output
        if not output.permuted(order).info.is_dense:
            result = plan.allocate(output.info.stored_in_order(order))
        lowered = self._lower_in_layout(plan, x, [plan.contiguous(p) for p in parameters], result)
        assert lowered, f"{self.name} has no kernel for {inputs}"
        if result is not output:
            plan.copy(result, output)

    def _lower_in_layout(
        self, plan: Plan, x: View, parameters: Sequence[View], result: View
    ) -> bool:
        """Dispatches with no copy. Returns False, having emitted nothing, if the layouts forbid."""
        broadcast = [
            plan.reshape(p, self.parameter_shape(p.shape, x.ndim)).broadcast_to(x.shape)
            for p in parameters
        ]
        views, axes = [*broadcast, result.broadcast_to(x.shape), x], self.axes(x.ndim)
        batches = []
        for part in split_views(plan, x.shape, *reversed(views)):
            if any(part.shape[axis] < x.shape[axis] for axis in axes):
                return False  # one row spans more than a binding
            *parameter_rows, result_rows, x_rows = rows_of([part.of(view) for view in views], axes)
            batches.append(Operands(parameter_rows, result_rows, x_rows))
        if not all(batch.fit_the_shader for batch in batches):
            return False
        for batch in batches:
            normalize(plan, batch, *self.shader_arguments())
        return True


class Normalization(RowStatistics):
    """Rescales each row by its own statistics. Inputs after the first are a weight and a bias.

    A row past one binding, or a weight or bias whose broadcast leaves too many axes for the fused
    kernel, is composed of other operators. Both forms compute float16 in float32.
    """

    def normalized(self, x: Array) -> Array:
        """The result before weight and bias, from other operators. `x` has the compute dtype."""
        raise NotImplementedError

    def compose(self, x: Array, *parameters: Array, **_: Any) -> Array:
        dtype = compute_dtype(x.dtype)
        y = self.normalized(astype(x, dtype))
        for n, parameter in enumerate(parameters):
            shape = self.parameter_shape(parameter.shape, x.ndim)
            shaped = parameter if shape == parameter.shape else reshape(parameter, shape)
            y = y * astype(shaped, dtype) if n == 0 else y + astype(shaped, dtype)
        return astype(y, x.dtype)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return in_memory_order_of(inputs[0], output)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        """The kernel converts inputs of other dtypes than the output's as it loads them."""
        dtype = outputs[0].dtype
        if self.has_kernel(plan.capabilities, *(x.info.dense(dtype) for x in inputs)):
            self.lower_kernel(plan, inputs, outputs)
        else:
            views = [x if x.dtype == dtype else plan.call(Astype(dtype), x)[0] for x in inputs]
            super().lower(plan, views, outputs)


def _outer_axes(axes: Shape, rank: int) -> Shape:
    return tuple(axis for axis in range(rank) if axis not in axes)


def _merged_rank(infos: Sequence[TensorInfo], axes: Shape) -> int:
    """How many of `axes` remain when they are merged in operands of one shape."""
    parts = [info.permuted(axes) for info in infos]
    return len(merge_axes(parts[0].shape, [part.strides for part in parts])[0])
