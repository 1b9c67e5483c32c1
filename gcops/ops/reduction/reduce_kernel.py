"""Lowers reductions of any strides and size onto shaders/reduction/reduce.comp."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gcops.core.dtypes import DType, NumpyArray, bit_words, value_type
from gcops.core.shapes import Shape, ceil_div, halves, replaced
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.reduction.launch import MAX_MERGED_RANK, Lines, lines_of, oversized_axis, share_out
from gcops.spirv.shader import symbols

Combination: TypeAlias = Literal["sum", "prod", "max", "min"]


def combination_code(how: Combination) -> int:
    return symbols("combine")[f"COMBINE_{how.upper()}"]


def identity_of(how: Combination, dtype: DType) -> NumpyArray:
    """The value that changes nothing when it is combined with another."""
    if how in ("sum", "prod"):
        return np.array(how == "prod", dtype)
    if dtype.kind == "f":
        return np.array(-np.inf if how == "max" else np.inf, dtype)
    if dtype.kind == "b":
        return np.array(how == "min")
    return np.array(np.iinfo(dtype).min if how == "max" else np.iinfo(dtype).max, dtype)


class Reducer(NamedTuple):
    """What a reduction computes. One in two stages tests in the first, and divides in the last."""

    how: Combination
    accumulator: DType
    truth: bool = False  # combines whether each element is nonzero
    divisor: int | None = None

    @property
    def first_stage(self) -> "Reducer":
        return self._replace(divisor=None)

    @property
    def last_stage(self) -> "Reducer":
        return self._replace(truth=False)


def reduce(plan: Plan, reducer: Reducer, x: View, result: View) -> None:
    """Reduces `x`, which is not empty, along the axes on which `result` has one element."""
    axis = oversized_axis(plan, x, result)
    if axis is None:
        _reduce_bound(plan, reducer, x, result)
        return
    if 2 * result.size * reducer.accumulator.itemsize > plan.capabilities.binding_bytes:
        # The two halves' results would be past a binding themselves.
        axis = next(axis for axis in x.info.memory_order if result.shape[axis] > 1)
    if result.shape[axis] > 1:
        for half in halves(x.shape[axis]):
            reduce(plan, reducer, x.sliced(axis, *half), result.sliced(axis, *half))
    else:
        partials = plan.empty(replaced(result.shape, axis, 2), reducer.accumulator)
        for n, half in enumerate(halves(x.shape[axis])):
            reduce(plan, reducer.first_stage, x.sliced(axis, *half), partials.sliced(axis, n, 1))
        reduce(plan, reducer.last_stage, partials, result)


def _reduce_bound(plan: Plan, reducer: Reducer, x: View, result: View) -> None:
    axes = tuple(axis for axis in range(x.ndim) if result.shape[axis] == 1)
    target, source = lines_of([result.broadcast_to(x.shape), x], axes)
    if max(source.across.ndim, source.along.ndim) > MAX_MERGED_RANK:
        # Rare, and in dense operands at most four runs of each kind alternate.
        dense = plan.allocate(result.info.dense())
        reduce(plan, reducer, plan.contiguous(x), dense)
        plan.move(dense, result)
    else:
        _reduce_lines(plan, reducer, source, target.across)


def _reduce_lines(plan: Plan, reducer: Reducer, x: Lines, result: View) -> None:
    quads_across = x.side_by_side and x.quads_across
    quads_along = not x.side_by_side and x.quads_along
    lines = x.across.size // (4 if quads_across else 1)
    units = x.along.size // (4 if quads_along else 1)
    loads = plan.tuning.reduction_loads
    teams, part_units = share_out(plan.capabilities, lines, units, x.side_by_side, loads)
    parts = ceil_div(units, part_units)

    stage, target = reducer, result.broadcast_to((1, *result.shape))
    if parts > 1:
        stage, target = reducer.first_stage, plan.empty((parts, *result.shape), reducer.accumulator)
    plan.dispatch(
        "reduction/reduce",
        {"x": x.whole, "result": target},
        groups=teams.groups(lines * parts),
        variant={"VALUE": value_type(stage.accumulator)},
        constants={
            **teams.constants,
            "HOW": combination_code(stage.how),
            "TRUTH": stage.truth,
            "DIVIDES": stage.divisor is not None,
            "ACROSS_RANK": x.across.ndim,
            "ALONG_RANK": x.along.ndim,
            "LOADS": loads,
            "QUADS_ALONG": quads_along,
            "QUADS_ACROSS": quads_across,
            "WIDE_RESULT": quads_across and target.rows_aligned(4),
        },
        push={
            "across_shape": _in_units(x.across.shape, quads_across),
            "along_shape": _in_units(x.along.shape, quads_along),
            "across_strides": x.across.strides[::-1],
            "along_strides": x.along.strides[::-1],
            "result_strides": target.strides[:0:-1],
            "identity_bits": bit_words(identity_of(stage.how, stage.accumulator)),
            "divisor_bits": bit_words(np.array(stage.divisor or 1, stage.accumulator)),
            "lines": lines,
            "units": units,
            "parts": parts,
            "part_units": part_units,
            "part_stride": target.strides[0],
        },
    )
    if parts > 1:
        reduce(plan, reducer.last_stage, target, result.broadcast_to((1, *result.shape)))


def _in_units(shape: Shape, quads: bool) -> Shape:
    """From the innermost axis outwards."""
    return shape[-1] // (4 if quads else 1), *shape[-2::-1]
