"""The base of softmax and the norms, and its lowering onto shaders/nn/normalize.comp."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from gcops.core.array import Array
from gcops.core.capabilities import Capabilities
from gcops.core.dims import is_dim, upper_bound
from gcops.core.dtypes import FLOAT64, compute_dtype
from gcops.core.operator import in_memory_order_of
from gcops.core.shapes import Shape, ceil_div, merge_axes, next_power_of_two, round_up
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.elementwise.cast import astype
from gcops.ops.movement.reshape import reshape
from gcops.ops.reduction.launch import (
    MAX_INTERLEAVED_ROWS,
    MAX_MERGED_RANK,
    MIN_INTERLEAVED_ROWS,
    SHORT_ROW,
    RowLaunch,
    Rows,
    rows_of,
)

# Two workgroups of this size share a compute unit, and hide each other's barriers.
PREFERRED_MAX_THREADS = 512
USUAL_ITEMS = {1: 8, 4: 4}  # vectors for each thread, by the width of a vector
MAX_THREAD_ELEMENTS = 32  # in one thread's registers


class Normalization(Composite):
    """Rescales each row by its own statistics. Inputs after the first are a weight and a bias.

    The fused kernel takes rows that fit a workgroup's registers. Longer rows, float64, and a weight
    or bias that broadcasts along only some of a row's axes are composed of other operators.
    Both forms compute float16 in float32.
    """

    def axes(self, rank: int) -> Shape:
        """The reduced axes."""
        raise NotImplementedError

    def normalized(self, x: Array) -> Array:
        """The result before weight and bias, from other operators. `x` has the compute dtype."""
        raise NotImplementedError

    def shader_arguments(self) -> tuple[dict[str, bool], float]:
        """The constants that choose this function in the shader, and its epsilon."""
        raise NotImplementedError

    def parameter_shape(self, shape: Shape, rank: int) -> Shape:
        """The shape in which a weight or bias of `shape` broadcasts to an input of `rank` axes."""
        return shape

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
            x.dtype != FLOAT64
            and length <= device.max_threads * MAX_THREAD_ELEMENTS
            and length * x.dtype.itemsize + device.alignment <= device.binding_bytes
            and _merged_rank(infos, axes) == 1
            and _merged_rank(infos, _outer_axes(axes, x.ndim)) <= MAX_MERGED_RANK
        )

    def lower_kernel(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, *parameters), (output,) = inputs, outputs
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
        views, axes = [*broadcast, result, x], self.axes(x.ndim)
        batches = []
        for part in split_views(plan, x.shape, *reversed(views)):
            if any(part.shape[axis] < x.shape[axis] for axis in axes):
                return False  # one row spans more than a binding
            *parameter_rows, result_rows, x_rows = rows_of([part.of(view) for view in views], axes)
            batches.append(_Operands(parameter_rows, result_rows, x_rows))
        if not all(_shader_takes(plan.capabilities, batch) for batch in batches):
            return False
        for batch in batches:
            _dispatch(plan, batch, *self.shader_arguments())
        return True


def _outer_axes(axes: Shape, rank: int) -> Shape:
    return tuple(axis for axis in range(rank) if axis not in axes)


def _merged_rank(infos: Sequence[TensorInfo], axes: Shape) -> int:
    """How many of `axes` remain when they are merged in operands of one shape."""
    parts = [info.permuted(axes) for info in infos]
    return len(merge_axes(parts[0].shape, [part.strides for part in parts])[0])


class _Operands(NamedTuple):
    parameters: list[Rows]
    result: Rows
    x: Rows

    @property
    def parameters_vary(self) -> bool:
        return any(p.reduced.strides != (0,) for p in self.parameters)

    @property
    def width(self) -> int:
        """The elements in each load and store."""
        moving = [self.x, self.result, *(self.parameters if self.parameters_vary else ())]
        return 4 if all(rows.vectorizable for rows in moving) else 1


def _shader_takes(device: Capabilities, operands: _Operands) -> bool:
    """Whether the reduced axes merge into one, and a row fits its threads' registers."""
    x = operands.x
    if x.reduced.ndim > 1 or x.outer.ndim > MAX_MERGED_RANK:
        return False
    return _longest(x) <= (_launch(device, x, operands.width).threads_per_row * MAX_THREAD_ELEMENTS)


def _longest(x: Rows) -> int:
    """The most elements that a row can have."""
    return upper_bound(x.reduced.size, SHORT_ROW)


def _dispatch(plan: Plan, operands: _Operands, function: dict[str, bool], epsilon: float) -> None:
    (parameters, result, x), width = operands, operands.width
    launch, vectors = _launch(plan.capabilities, x, width), x.reduced.size // width
    items = ceil_div(_longest(x) // width, launch.threads_per_row)
    named = dict(zip(("weight", "bias"), parameters, strict=False), result=result, x=x)
    plan.dispatch(
        "nn/normalize",
        {name: rows.whole for name, rows in named.items()},
        groups=launch.groups(x.outer.size),
        constants={
            **launch.constants,
            **function,
            "PARAMETERS": len(parameters),
            "PARAMETERS_VARY": operands.parameters_vary,
            "OUTER_RANK": x.outer.ndim,
            "WIDTH": width,
            # Rounded where there are many, so that few pipelines serve all lengths.
            "ITEMS": round_up(items, 4) if items > USUAL_ITEMS[1] else items,
        },
        push={
            **dict.fromkeys(("weight_strides", "bias_strides", "weight_stride", "bias_stride"), ()),
            **{f"{name}_strides": rows.outer.strides[::-1] for name, rows in named.items()},
            **{f"{name}_stride": rows.reduced.strides for name, rows in named.items()},
            "outer_shape": x.outer.shape[::-1],
            "rows": x.outer.size,
            "vectors": vectors,
            "epsilon": epsilon,
        },
    )


def _launch(device: Capabilities, x: Rows, width: int) -> RowLaunch:
    """Gives a thread USUAL_ITEMS vectors, or more where a row would need too many threads."""
    vectors, max_threads = _longest(x) // width, device.max_threads
    size = next_power_of_two(ceil_div(vectors, USUAL_ITEMS[width]))
    smallest = next_power_of_two(ceil_div(vectors * width, MAX_THREAD_ELEMENTS))
    interleaved = 1
    if x.is_strided and device.tuning.workgroup_reductions:
        rows = MAX_INTERLEAVED_ROWS if is_dim(x.outer.size) else x.outer.size
        room = max(PREFERRED_MAX_THREADS // smallest, MIN_INTERLEAVED_ROWS)
        interleaved = min(next_power_of_two(rows), MAX_INTERLEAVED_ROWS, room, max_threads)
    size = min(
        size, max(PREFERRED_MAX_THREADS // interleaved, smallest), max_threads // interleaved
    )
    fewest_threads = device.tuning.norm_threads
    return RowLaunch(size, interleaved if size > 1 else 1, max(size * interleaved, fewest_threads))
