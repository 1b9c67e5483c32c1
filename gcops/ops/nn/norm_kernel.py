"""The base of softmax and the norms, and its lowering onto shaders/reduction/normalize.comp."""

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
from gcops.ops.reduction.launch import (
    MAX_MERGED_RANK,
    NARROWEST_COLUMNS,
    WIDEST_COLUMNS,
    Lines,
    Teams,
    lines_of,
    oversized_axis,
)

USUAL_MOST_THREADS = 512  # two such workgroups share a compute unit, and hide each other's barriers
USUAL_ITEMS = {1: 8, 4: 4}  # for each thread, by the elements in an item
MOST_ELEMENTS = 32  # that a thread holds


class Normalization(Composite):
    """Rescales each line by its own statistics. Inputs after the first are a weight and a bias.

    A line that a workgroup's registers can hold takes one dispatch. Longer ones, float64 and
    scattered layouts run as `normalized`, on reductions and element-wise functions.
    """

    def axes(self, rank: int) -> Shape:
        """Those along which a line runs."""
        raise NotImplementedError

    def normalized(self, x: Array) -> Array:
        raise NotImplementedError

    def shader_arguments(self) -> tuple[dict[str, bool], float]:
        """The constants that choose this function in the shader, and its epsilon."""
        raise NotImplementedError

    def aligned(self, parameter: Array, rank: int) -> Array:
        """A weight or bias in the shape in which it broadcasts to the input."""
        return parameter

    def compose(self, x: Array, *parameters: Array, **_: Any) -> Array:
        wide = compute_dtype(x.dtype)
        y = self.normalized(astype(x, wide))
        for n, parameter in enumerate(parameters):
            operand = astype(self.aligned(parameter, x.ndim), wide)
            y = y + operand if n else y * operand
        return astype(y, x.dtype)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        x = inputs[0]
        return output.stored_in_order(x.memory_order) if all(x.strides) else output

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        x, *parameters = inputs
        with plan.active():
            spread = [
                plan.view_of(self.aligned(p, x.ndim)).broadcast_to(x.shape) for p in parameters
            ]
        parts = list(_parts(plan, [*spread, outputs[0], x], self.axes(x.ndim)))
        if x.dtype == FLOAT64 or None in parts:
            super().lower(plan, inputs, outputs)
            return
        for part in filter(None, parts):
            _dispatch(plan, part, *self.shader_arguments())


class _Operands(NamedTuple):
    parameters: list[Lines]
    result: Lines
    x: Lines

    @property
    def parameters_vary(self) -> bool:
        return any(p.along.strides != (0,) for p in self.parameters)

    @property
    def width(self) -> int:
        """The elements in each load and store."""
        moving = [self.x, self.result, *(self.parameters if self.parameters_vary else ())]
        return 4 if all(lines.quads_along for lines in moving) else 1


def _parts(plan: Plan, views: list[View], axes: Shape) -> Iterator[_Operands | None]:
    """Runs of whole lines that each fit a binding. None for one that the shader can't hold."""
    cut = oversized_axis(plan, *reversed(views))
    if cut in axes:
        yield None
    elif cut is not None:
        for half in halves(views[-1].shape[cut]):
            yield from _parts(plan, [view.sliced(cut, *half) for view in views], axes)
    else:
        *parameters, result, x = lines_of(views, axes)
        operands = _Operands(parameters, result, x)
        room = _teams(plan.capabilities, x, operands.width).size * MOST_ELEMENTS
        regular = x.along.ndim == 1 and x.across.ndim <= MAX_MERGED_RANK
        yield operands if regular and x.along.size <= room else None


def _dispatch(plan: Plan, operands: _Operands, function: dict[str, bool], epsilon: float) -> None:
    (parameters, result, x), width = operands, operands.width
    teams, units = _teams(plan.capabilities, x, width), x.along.size // width
    items = ceil_div(units, teams.size)
    named = dict(zip(("weight", "bias"), parameters, strict=False), result=result, x=x)
    plan.dispatch(
        "reduction/normalize",
        {name: lines.whole for name, lines in named.items()},
        groups=teams.groups(x.across.size),
        constants={
            **teams.constants,
            **function,
            "PARAMETERS": len(parameters),
            "PARAMETERS_VARY": operands.parameters_vary,
            "ACROSS_RANK": x.across.ndim,
            "WIDTH": width,
            # Rounded where there are many, so that few pipelines serve all lengths.
            "ITEMS": round_up(items, 4) if items > USUAL_ITEMS[1] else items,
        },
        push={
            **dict.fromkeys(("weight_strides", "bias_strides", "weight_step", "bias_step"), ()),
            **{f"{name}_strides": lines.across.strides[::-1] for name, lines in named.items()},
            **{f"{name}_step": lines.along.strides for name, lines in named.items()},
            "across_shape": x.across.shape[::-1],
            "lines": x.across.size,
            "units": units,
            "epsilon": epsilon,
        },
    )


def _teams(device: Capabilities, x: Lines, width: int) -> Teams:
    """The smallest teams whose threads hold the usual number of items, or failing that, more."""
    units, most_threads = x.along.size // width, 1 << device.invocations.bit_length() - 1
    size = next_power_of_two(ceil_div(units, USUAL_ITEMS[width]))
    smallest = next_power_of_two(ceil_div(units * width, MOST_ELEMENTS))
    columns = 1
    if x.side_by_side and device.tuning.workgroup_reductions:
        room = max(USUAL_MOST_THREADS // smallest, NARROWEST_COLUMNS)
        columns = min(next_power_of_two(x.across.size), WIDEST_COLUMNS, room, most_threads)
    size = min(size, max(USUAL_MOST_THREADS // columns, smallest), most_threads // columns)
    fewest_threads = device.tuning.norm_threads
    return Teams(size, columns if size > 1 else 1, max(size * columns, fewest_threads))
