"""Lowers reductions of any strides and size onto shaders/reduction/reduce.comp."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gcops.core.dims import upper_bound
from gcops.core.dtypes import DType, NumpyArray, bit_words, is_float, value_type
from gcops.core.shapes import Shape, ceil_div, next_power_of_two, replaced
from gcops.core.tensor_info import dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split_views
from gcops.ops.reduction.launch import MAX_MERGED_RANK, SHORT_ROW, Rows, choose_launch, rows_of
from gcops.spirv.shader import symbols

Combination: TypeAlias = Literal["sum", "prod", "max", "min"]


def combination_code(how: Combination) -> int:
    return symbols("combine")[f"COMBINE_{how.upper()}"]


def identity_of(how: Combination, dtype: DType) -> NumpyArray:
    """The value that changes nothing when it is combined with another."""
    if how in ("sum", "prod"):
        return np.array(1 if how == "prod" else 0, dtype)
    if is_float(dtype):
        return np.array(-np.inf if how == "max" else np.inf, dtype)
    if dtype.kind == "b":
        return np.array(how == "min")
    return np.array(np.iinfo(dtype).min if how == "max" else np.iinfo(dtype).max, dtype)


class Reducer(NamedTuple):
    """What a reduction computes. The power is for its first pass; divisor and root for its last."""

    how: Combination
    accumulator: DType
    # Elements count as their magnitudes to it: 0 (1 for all but zero), or for floats 1 or 2.
    power: int | None = None
    divisor: int | None = None
    takes_root: bool = False  # the square root, of floats

    @property
    def first_pass(self) -> "Reducer":
        return self._replace(divisor=None, takes_root=False)

    @property
    def last_pass(self) -> "Reducer":
        return self._replace(power=None)


def reduce(plan: Plan, reducer: Reducer, x: View, result: View) -> None:
    """Reduces `x`, which is not empty, along the axes on which `result` has one element."""
    axes = [axis for axis in range(x.ndim) if result.shape[axis] < x.shape[axis]]
    parts = list(split_views(plan, x.shape, x, result))
    if any(part.starts[axis] for part in parts for axis in axes):
        _reduce_split_rows(plan, reducer, x, result, axes, parts)
        return
    for part in parts:
        _reduce_in_one_binding(plan, reducer, part.of(x), part.of(result))


def _reduce_split_rows(
    plan: Plan, reducer: Reducer, x: View, result: View, axes: list[int], parts: list[Part]
) -> None:
    """Keeps a running total for each row, and reduces it with the result of each later part."""
    totals = plan.empty(result.shape, reducer.accumulator)
    axis = axes[0]
    for part in parts:
        total = part.of(totals)
        if not any(part.starts[n] for n in axes):
            reduce(plan, reducer.first_pass, part.of(x), total)
            continue
        # The two of a pair are neighbours in memory, so that no split comes between them.
        order = (*replaced(tuple(range(x.ndim)), axis), axis)
        info = dense_info(replaced(total.shape, axis, 2), total.dtype)
        pairs = plan.allocate(info.stored_in_order(order))
        plan.copy(total, pairs.sliced(axis, 0, 1), plan.name)
        reduce(plan, reducer.first_pass, part.of(x), pairs.sliced(axis, 1, 1))
        reduce(plan, Reducer(reducer.how, reducer.accumulator), pairs, total)
    reduce(plan, reducer.last_pass, totals, result)


def _reduce_in_one_binding(plan: Plan, reducer: Reducer, x: View, result: View) -> None:
    axes = tuple(axis for axis in range(x.ndim) if result.shape[axis] == 1)
    target, source = rows_of([result.broadcast_to(x.shape), x], axes)
    if max(source.outer.ndim, source.reduced.ndim) > MAX_MERGED_RANK:
        # Rare. Dense operands always merge into at most four outer and four reduced axes.
        dense = plan.allocate(result.info.dense())
        reduce(plan, reducer, plan.contiguous(x), dense)
        plan.move(dense, result)
    else:
        _reduce_rows(plan, reducer, source, target.outer)


def _reduce_rows(plan: Plan, reducer: Reducer, x: Rows, result: View) -> None:
    """One dispatch. If that splits the rows into parts, their partial results are reduced next."""
    vec4_outer = x.is_strided and x.outer_vectorizable
    ragged = not x.vectorizable and x.is_ragged
    vec4_reduced = ragged or (not x.is_strided and x.vectorizable)
    rows = x.outer.size // (4 if vec4_outer else 1)
    vectors = x.reduced.size // (4 if vec4_reduced else 1)
    loads = plan.tuning.reduction_loads
    if not (vec4_outer or vec4_reduced):
        most = plan.tuning.scalar_reduction_loads
        loads = min(max(next_power_of_two(upper_bound(vectors, SHORT_ROW)), loads), most)
    launch, part_vectors = choose_launch(plan.capabilities, rows, vectors, x.adjacent_rows, loads)
    parts = ceil_div(vectors, part_vectors)

    this_pass, target = reducer, result.broadcast_to((1, *result.shape))
    if parts > 1:
        this_pass = reducer.first_pass
        target = plan.empty((parts, *result.shape), reducer.accumulator)
    plan.dispatch(
        "reduction/reduce",
        {"x": x.whole, "result": target},
        groups=launch.groups(rows * parts),
        loads=rows * vectors,  # far more than it binds, in a pool's windows or a broadcast
        variant={"VALUE": value_type(this_pass.accumulator)},
        constants={
            **launch.constants,
            "HOW": combination_code(this_pass.how),
            "POWER": -1 if this_pass.power is None else this_pass.power,
            "DIVIDES": this_pass.divisor is not None,
            "TAKES_ROOT": this_pass.takes_root,
            "OUTER_RANK": x.outer.ndim,
            "REDUCED_RANK": x.reduced.ndim,
            "LOADS": loads,
            "VEC4_REDUCED": vec4_reduced,
            "VEC4_OUTER": vec4_outer,
            "VEC4_RESULT": vec4_outer and target.rows_aligned(4),
            "RAGGED": ragged,
        },
        push={
            "outer_shape": _in_vectors(x.outer.shape, vec4_outer),
            "reduced_shape": _in_vectors(x.reduced.shape, vec4_reduced and not ragged),
            "outer_strides": x.outer.strides[::-1],
            "reduced_strides": x.reduced.strides[::-1],
            "result_strides": target.strides[1:][::-1],
            "identity_bits": bit_words(identity_of(this_pass.how, this_pass.accumulator)),
            "divisor": divmod(this_pass.divisor or 1, 1 << 32)[::-1],
            "rows": rows,
            "vectors": vectors,
            "parts": parts,
            "part_vectors": part_vectors,
            "part_stride": target.strides[0],
        },
    )
    if parts > 1:
        reduce(plan, reducer.last_pass, target, result.broadcast_to((1, *result.shape)))


def _in_vectors(shape: Shape, vec4: bool) -> Shape:
    """`shape` as the shader takes it: innermost axis first, and that one counted in vectors."""
    *others, innermost = shape
    return innermost // (4 if vec4 else 1), *reversed(others)
