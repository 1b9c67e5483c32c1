"""Prefix scans: cumulative sums and products."""

import math
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import DType, NumpyArray, check_kind, compute_dtype, value_type
from gcops.core.errors import ArgumentError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import as_axis, ceil_div
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.reduction.launch import MAX_MERGED_RANK, choose_launch, rows_of
from gcops.ops.reduction.reduce import as_64_bit
from gcops.ops.reduction.reduce_kernel import (
    Combination,
    Reducer,
    combination_code,
    identity_of,
    reduce,
)

__all__ = ["CumulativeProd", "CumulativeSum", "cumulative_prod", "cumulative_sum"]


class Cumulative(Operator):
    """With `exclusive`, a result leaves its own element out. `reverse` starts from the end."""

    axis: int | None = None
    exclusive: bool = False
    reverse: bool = False

    layout = Layout.ANY
    how: ClassVar[Combination]

    def _axis(self, rank: int) -> int:
        if self.axis is None and rank != 1:
            raise ArgumentError(
                f"{self.name}: needs an axis, since the input has {rank} dimensions"
            )
        return as_axis(self.name, 0 if self.axis is None else self.axis, rank)

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, "iuf")
        self._axis(x.ndim)
        return x.dense()

    def reference(self, x: NumpyArray) -> NumpyArray:
        axis, direction = self._axis(x.ndim), -1 if self.reverse else 1
        ufunc = np.add if self.how == "sum" else np.multiply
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
        source, target = x, output
        if rows_of([output, x], (axis,))[1].outer.ndim > MAX_MERGED_RANK:
            # Rare. Dense operands always merge into at most two outer axes.
            source, target = plan.contiguous(x), plan.allocate(output.info.dense())
        result, rows = (view.whole for view in rows_of([target, source], (axis,)))
        if self.reverse:
            last, length = rows.ndim - 1, x.shape[axis]
            rows, result = (view.sliced(last, length - 1, length, -1) for view in (rows, result))
        # Signed integers wrap around to the same bits as unsigned ones.
        accumulator = np.dtype(compute_dtype(x.dtype).str.replace("i", "u"))
        _Scan(plan, self.how, accumulator, self.exclusive).run(rows, result)
        if target is not output:
            plan.move(target, output)


class CumulativeSum(Cumulative):
    how = "sum"


class CumulativeProd(Cumulative):
    how = "prod"


class _Scan(NamedTuple):
    """Reduce-then-scan: a long row is split into parts, which start from the scan of their sums."""

    plan: Plan
    how: Combination
    accumulator: DType
    exclusive: bool

    def run(self, x: View, result: View) -> None:
        """Scans along the last axis. A part of a row starts from the total of those before it."""
        last = x.ndim - 1
        totals = self.plan.empty((*x.shape[:-1], 1), self.accumulator)
        for part in split_views(self.plan, x.shape, x, result, totals):
            start, length = part.starts[last], part.shape[last]
            carry = part.of(totals) if start else None
            self._dispatch(part.of(x), part.of(result), carry)
            if start + length < x.shape[last]:
                carries = self._carries(part.of(x), 2, length, carry)
                self.plan.copy(carries.sliced(last, 1, 1), part.of(totals), self.plan.name)

    def _carries(self, x: View, parts: int, length: int, carry: View | None) -> View:
        """The value that each part of each row starts from, for `parts` parts of `length`."""
        plan, outer, last = self.plan, x.shape[:-1], x.ndim - 1
        totals, carries = (plan.empty((*outer, parts), self.accumulator) for _ in range(2))
        if carry is None:
            carry = plan.constant(identity_of(self.how, self.accumulator))
        plan.copy(carry.broadcast_to((*outer, 1)), totals.sliced(last, 0, 1), plan.name)
        reduce(
            plan,
            Reducer(self.how, self.accumulator),
            x.sliced(last, 0, (parts - 1) * length).reshaped(*outer, parts - 1, length),
            totals.sliced(last, 1, parts - 1).reshaped(*outer, parts - 1, 1),
        )
        self._replace(exclusive=False).run(totals, carries)
        return carries

    def _dispatch(self, x: View, result: View, carry: View | None) -> None:
        *outer, length = x.shape
        source, target = (rows_of([view], (len(outer),))[0] for view in (x, result))
        rows, vectors = math.prod(outer), ceil_div(length, 4)
        launch, part_vectors = choose_launch(
            self.plan.capabilities, rows, vectors, source.is_strided, 1
        )
        parts = ceil_div(vectors, part_vectors)
        if parts > 1:
            carry = self._carries(x, parts, part_vectors * 4, carry)

        tensors = {"x": x, "carry": carry, "result": result}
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
                "HAS_CARRY": carry is not None,
                "OUTER_RANK": len(outer),
                "VECTORIZED": source.whole.rows_aligned(4) and target.whole.rows_aligned(4),
            },
            push={
                **{f"{name}_strides": each[:-1][::-1] for name, each in strides.items()},
                **{f"{name}_stride": each[-1] for name, each in strides.items()},
                "outer_shape": outer[::-1],
                "rows": rows,
                "row_length": length,
                "parts": parts,
                "iterations": part_vectors // launch.threads_per_row,
            },
        )


def cumulative_sum(
    x: ArrayLike, axis: int | None = None, exclusive: bool = False, reverse: bool = False
) -> Array:
    """Running sums along `axis`, in the dtype of `x`. Only a vector needs no axis."""
    return apply(CumulativeSum(axis, exclusive, reverse), operand(x))


def cumulative_prod(
    x: ArrayLike, axis: int | None = None, exclusive: bool = False, reverse: bool = False
) -> Array:
    """Running products along `axis`, in the dtype of `x`. Only a vector needs no axis."""
    return apply(CumulativeProd(axis, exclusive, reverse), operand(x))
