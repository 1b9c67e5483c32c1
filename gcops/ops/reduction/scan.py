"""Prefix scans: cumulative sums and products."""

import math
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.dtypes import DType, NumpyArray, compute_dtype, value_type
from gcops.core.errors import ArgumentError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import as_axis, ceil_div
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.copy import in_order_of
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.reduction.launch import MAX_MERGED_RANK, choose_launch, rows_of
from gcops.ops.reduction.reduce import accumulated, accumulation_dtype, as_64_bit
from gcops.ops.reduction.reduce_kernel import (
    Combination,
    Reducer,
    combination_code,
    reduce,
)
from gcops.runtime.memoization import memoized

__all__ = ["CumulativeProd", "CumulativeSum", "cumulative_prod", "cumulative_sum"]


class Cumulative(Operator):
    """With `exclusive`, a result leaves its own element out. `reverse` starts from the end."""

    axis: int | None = None
    exclusive: bool = False
    reverse: bool = False
    dtype: DType | None = None  # elements are converted to it as they are loaded

    layout = Layout.ANY
    how: ClassVar[Combination]

    def _axis(self, rank: int) -> int:
        if self.axis is None and rank != 1:
            raise ArgumentError(
                f"{self.name}: needs an axis, since the input has {rank} dimensions"
            )
        return as_axis(self.name, 0 if self.axis is None else self.axis, rank)

    def infer(self, x: TensorInfo) -> TensorInfo:
        dtype = accumulation_dtype(self.name, x.dtype, self.dtype)
        self._axis(x.ndim)
        return x.dense(dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        axis, direction = self._axis(x.ndim), -1 if self.reverse else 1
        ufunc = np.add if self.how == "sum" else np.multiply
        x = x if self.dtype is None else x.astype(self.dtype)
        rows = np.moveaxis(as_64_bit(x), axis, 0)[::direction]
        if self.exclusive:
            rows = np.roll(rows, 1, 0)
            rows[:1] = ufunc.identity
        return np.moveaxis(ufunc.accumulate(rows)[::direction], 0, axis)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return output.stored_in_order(inputs[0].memory_order)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        axis = self._axis(x.ndim)
        source, target = in_order_of(plan, x, output), output
        if rows_of([output, source], (axis,))[1].outer.ndim > MAX_MERGED_RANK:
            # Rare. Dense operands always merge into at most two outer axes.
            source, target = plan.contiguous(source), plan.allocate(output.info.dense())
        result, rows = (view.whole for view in rows_of([target, source], (axis,)))
        if self.reverse:
            last, length = rows.ndim - 1, x.shape[axis]
            rows, result = (view.sliced(last, length - 1, length, -1) for view in (rows, result))
        # Signed integers wrap around to the same bits as unsigned ones.
        accumulator = np.dtype(compute_dtype(output.dtype).str.replace("i", "u"))
        _Scan(plan, self.how, accumulator, self.exclusive).run(rows, result)
        if target is not output:
            plan.move(target, output)


class CumulativeSum(Cumulative):
    how = "sum"


class CumulativeProd(Cumulative):
    how = "prod"


def prefix_sums(plan: Plan, counts: View, sums: View) -> None:
    """The inclusive sums along the last axis of unsigned counts."""
    _Scan(plan, "sum", counts.dtype, exclusive=False).run(counts, sums)


class _Scan(NamedTuple):
    """Reduce-then-scan: a long row is split into parts, which start from their sums."""

    plan: Plan
    how: Combination
    accumulator: DType
    exclusive: bool

    def run(self, x: View, result: View) -> None:
        """Scans along the last axis. A part of a row starts from the total of those before it."""
        last = x.ndim - 1
        carries = self.plan.empty((*x.shape[:-1], 1), self.accumulator)
        for part in split_views(self.plan, x.shape, x, result, carries):
            start, length = part.starts[last], part.shape[last]
            carry = part.of(carries) if start else None
            self._dispatch(part.of(x), part.of(result), carry)
            if start + length < x.shape[last]:
                totals = self._totals(part.of(x), 1, length, carry)
                reduce(self.plan, Reducer(self.how, self.accumulator), totals, part.of(carries))

    def _totals(self, x: View, parts: int, length: int, carry: View | None) -> View:
        """For each row: any `carry`, then the totals of its first `parts` parts of `length`."""
        plan, outer, last = self.plan, x.shape[:-1], x.ndim - 1
        carried = int(carry is not None)
        totals = plan.empty((*outer, carried + parts), self.accumulator)
        if carry is not None:
            plan.copy(carry, totals.sliced(last, 0, 1), plan.name)
        reduce(
            plan,
            Reducer(self.how, self.accumulator),
            x.sliced(last, 0, parts * length).reshaped(*outer, parts, length),
            totals.sliced(last, carried, parts).reshaped(*outer, parts, 1),
        )
        return totals

    def _dispatch(self, x: View, result: View, carry: View | None) -> None:
        *outer, length = x.shape
        source, target = (rows_of([view], (len(outer),))[0] for view in (x, result))
        rows, vectors = math.prod(outer), ceil_div(length, 4)
        launch, part_vectors = choose_launch(
            self.plan.capabilities, rows, vectors, source.adjacent_rows, 1
        )
        parts = ceil_div(vectors, part_vectors)
        totals = self._totals(x, parts - 1, part_vectors * 4, carry) if parts > 1 else carry

        tensors = {"x": x, "totals": totals, "result": result}
        strides = {name: (0,) if view is None else view.strides for name, view in tensors.items()}
        self.plan.dispatch(
            "reduction/scan",
            tensors,
            groups=launch.groups(rows * parts),
            variant={"VALUE": value_type(self.accumulator)},
            constants={
                **launch.constants,
                "HOW": combination_code(self.how),
                "EXCLUSIVE": self.exclusive,
                "HAS_TOTALS": totals is not None,
                "OUTER_RANK": len(outer),
                "VECTORIZED_X": source.whole.rows_aligned(4),
                "VECTORIZED_RESULT": target.whole.rows_aligned(4),
            },
            push={
                **{f"{name}_strides": each[:-1][::-1] for name, each in strides.items()},
                **{f"{name}_stride": each[-1] for name, each in strides.items()},
                "outer_shape": outer[::-1],
                "rows": rows,
                "row_length": length,
                "parts": parts,
                "carried": int(carry is not None),
                "iterations": part_vectors // launch.threads_per_row,
            },
        )


@memoized
def cumulative_sum(
    x: ArrayLike,
    axis: int | None = None,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Running sums along `axis`, in `dtype` or that of `x`. Without it, narrow integers wrap.

    Only a vector needs no axis.
    """
    terms, attribute = accumulated("cumulative_sum", x, dtype)
    return apply(CumulativeSum(axis, exclusive, reverse, attribute), terms)


@memoized
def cumulative_prod(
    x: ArrayLike,
    axis: int | None = None,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Running products along `axis`, in `dtype` or that of `x`. Without it, narrow integers wrap.

    Only a vector needs no axis.
    """
    terms, attribute = accumulated("cumulative_prod", x, dtype)
    return apply(CumulativeProd(axis, exclusive, reverse, attribute), terms)
