"""The base of softmax and the norms, and its lowering onto shaders/nn/normalize.comp."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gcops.core.array import Array
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import FLOAT64, compute_dtype
from gcops.core.shapes import Shape, ceil_div, halves, next_power_of_two, round_up
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.cast import astype
from gcops.ops.movement.reshape import reshape
from gcops.ops.reduction.launch import (
    FEWEST_INTERLEAVED_ROWS,
    MAX_MERGED_RANK,
    MOST_INTERLEAVED_ROWS,
    RowLaunch,
    Rows,
    oversized_axis,
    rows_of,
)

# Two workgroups of this size share a compute unit, and hide each other's barriers.
USUAL_MOST_THREADS = 512
USUAL_ITEMS = {1: 8, 4: 4}  # vectors for each thread, by the width of a vector
MOST_ELEMENTS = 32  # that a thread holds


class Normalization(Composite):
    """Rescales each row by its own statistics. Inputs after the first are a weight and a bias.

    A row that a workgroup's registers can hold takes one dispatch. Longer ones, float64 and
    scattered layouts run as `normalized`, on reductions and element-wise functions.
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
        x = inputs[0]
        return output.stored_in_order(x.memory_order) if all(x.strides) else output

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        x, *parameters = inputs
        spread = [
            plan.reshape(p, self.parameter_shape(p.shape, x.ndim)).broadcast_to(x.shape)
            for p in parameters
        ]
        parts = list(_parts(plan, [*spread, outputs[0], x], self.axes(x.ndim)))
        if x.dtype == FLOAT64 or None in parts:
            super().lower(plan, inputs, outputs)
            return
        for part in filter(None, parts):
            _dispatch(plan, part, *self.shader_arguments())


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


def _parts(plan: Plan, views: list[View], axes: Shape) -> Iterator[_Operands | None]:
    """Batches of whole rows that each fit a binding. None for one that the shader can't take."""
    split = oversized_axis(plan, *reversed(views))
    if split in axes:
        yield None
    elif split is not None:
        for half in halves(views[-1].shape[split]):
            yield from _parts(plan, [view.sliced(split, *half) for view in views], axes)
    else:
        *parameters, result, x = rows_of(views, axes)
        operands = _Operands(parameters, result, x)
        yield operands if _shader_takes(plan.capabilities, operands) else None


def _shader_takes(device: Capabilities, operands: _Operands) -> bool:
    """Whether one stride leads along a row, and a row fits its threads' registers."""
    x = operands.x
    if x.reduced.ndim > 1 or x.outer.ndim > MAX_MERGED_RANK:
        return False
    return x.reduced.size <= _launch(device, x, operands.width).threads_per_row * MOST_ELEMENTS


def _dispatch(plan: Plan, operands: _Operands, function: dict[str, bool], epsilon: float) -> None:
    (parameters, result, x), width = operands, operands.width
    launch, vectors = _launch(plan.capabilities, x, width), x.reduced.size // width
    items = ceil_div(vectors, launch.threads_per_row)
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
    """The fewest threads per row that hold the usual number of vectors each, or else more each."""
    vectors, most_threads = x.reduced.size // width, 1 << device.invocations.bit_length() - 1
    size = next_power_of_two(ceil_div(vectors, USUAL_ITEMS[width]))
    smallest = next_power_of_two(ceil_div(vectors * width, MOST_ELEMENTS))
    interleaved = 1
    if x.is_strided and device.tuning.workgroup_reductions:
        room = max(USUAL_MOST_THREADS // smallest, FEWEST_INTERLEAVED_ROWS)
        interleaved = min(
            next_power_of_two(x.outer.size), MOST_INTERLEAVED_ROWS, room, most_threads
        )
    size = min(size, max(USUAL_MOST_THREADS // interleaved, smallest), most_threads // interleaved)
    fewest_threads = device.tuning.norm_threads
    return RowLaunch(size, interleaved if size > 1 else 1, max(size * interleaved, fewest_threads))
