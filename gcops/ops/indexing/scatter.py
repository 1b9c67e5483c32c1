"""Operators that place values by index, into a copy of their input.

Where indices repeat, the last value wins, or a reduction takes in all of them. Either way every run
gives the same result: nothing depends on the order in which threads arrive.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike, operand, operands
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, common_dtype, compute_dtype, value_type
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import as_axis, as_int, replaced
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.arithmetic import add, multiply
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.compare import maximum, minimum
from gcops.ops.indexing import kernels
from gcops.ops.indexing.gather import indexed_axes, take_along_axis
from gcops.ops.movement.views import broadcast_to
from gcops.ops.sorting.top_k import top_k

__all__ = ["PutAlongAxis", "ScatterNd", "put_along_axis", "scatter_nd"]

# In the order of fold_runs.comp.
REDUCTIONS = {"add": add, "multiply": multiply, "max": maximum, "min": minimum}
UFUNCS: dict[str, Any] = {
    "add": np.add,
    "multiply": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}
FAN_IN = 32


class Scattering(Operator):
    reduction: str | None = None
    layout = Layout.ANY

    def result(self, x: TensorInfo, values: TensorInfo, wanted: tuple[int, ...]) -> TensorInfo:
        if self.reduction not in (None, *REDUCTIONS):
            raise ArgumentError(
                f"{self.name}: reduction is None or one of {tuple(REDUCTIONS)}, "
                f"got {self.reduction!r}"
            )
        if values.shape != wanted:
            raise ShapeError(f"{self.name}: needs values of shape {wanted}, got {values.shape}")
        return x.dense(common_dtype(self.name, x.dtype, values.dtype))

    def placed(self, x: NumpyArray, key: tuple[Any, ...], values: NumpyArray) -> NumpyArray:
        """The reference, once the indices are a key that NumPy takes."""
        if self.reduction is None:
            # NumPy leaves the order of assignments open, but not that of a maximum.
            last = np.full(x.shape, -1)
            np.maximum.at(last, key, np.arange(values.size).reshape(values.shape))
            return np.where(last < 0, x, values.ravel()[last])
        result = x.astype(np.float64 if x.dtype.kind == "f" else x.dtype)
        UFUNCS[self.reduction].at(result, key, values)
        return result


class PutAlongAxis(Scattering):
    """`indices` and `values` share a shape. On the other axes, `x` may be larger."""

    axis: int = -1

    def infer(self, x: TensorInfo, indices: TensorInfo, values: TensorInfo) -> TensorInfo:
        axis = as_axis(self.name, self.axis, x.ndim)
        kernels.check_corner(self.name, x.shape, indices.shape, axis)
        kernels.check_indices(self.name, indices, (x.shape[axis],), values.size > 0)
        return self.result(x, values, indices.shape)

    def reference(self, x: NumpyArray, indices: NumpyArray, values: NumpyArray) -> NumpyArray:
        key: list[NumpyArray] = list(np.indices(indices.shape, sparse=True))
        key[self.axis] = kernels.checked(self.name, indices, x.shape[self.axis])
        return self.placed(x, tuple(key), values) if values.size else x

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, indices, values), (output,) = inputs, outputs
        axis = self.axis % x.ndim
        plan.copy(x, output, self.name)
        for n, extent in enumerate(values.shape):
            if n != axis:
                x, output = x.sliced(n, 0, extent), output.sliced(n, 0, extent)
                # An index that is repeated along an axis is looked at once.
                indices = indices if indices.strides[n] else indices.sliced(n, 0, 1)
        if values.size:
            _scatter(plan, self.reduction, x, axis, indices, values, output)


class ScatterNd(Scattering):
    """The last axis of `indices` holds positions along the first axes of `x`."""

    def infer(self, x: TensorInfo, indices: TensorInfo, values: TensorInfo) -> TensorInfo:
        extents, rest = indexed_axes(self.name, x, indices, 0)
        kernels.check_indices(self.name, indices, extents, values.size > 0)
        return self.result(x, values, indices.shape[:-1] + rest)

    def reference(self, x: NumpyArray, indices: NumpyArray, values: NumpyArray) -> NumpyArray:
        if not values.size:
            return x
        columns = zip(np.moveaxis(indices, -1, 0), x.shape, strict=False)
        # One more axis keeps the key an array where the tuples are empty.
        key = np.zeros(indices.shape[:-1], int), *(kernels.checked(self.name, *c) for c in columns)
        return np.asarray(self.placed(x[None], key, values)[0])

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, indices, values), (output,) = inputs, outputs
        extents, rest = indexed_axes(self.name, x.info, indices.info, 0)
        rows, tuples, inner = map(math.prod, (extents, indices.shape[:-1], rest))
        x = plan.reshape(x, (rows, inner))
        with kernels.written_as(plan, output, rows, inner) as target:
            plan.copy(x, target, self.name)
            if values.size:
                indices = kernels.single_indices(plan, indices, extents, (tuples, 1))
                values = plan.reshape(values, (tuples, inner))
                _scatter(plan, self.reduction, x, 0, indices, values, target)


def _scatter(
    plan: Plan, reduction: str | None, x: View, axis: int, indices: View, values: View, target: View
) -> None:
    """Each place of `target`, a copy of `x`, fetches the last value that names it.

    To reduce, the values are first sorted by place, and the last of each run gets the run's total.
    """
    rows = x.shape[axis]
    if reduction is not None:
        keys, wide = (
            kernels.row_numbers(plan, indices, (rows,), indices.shape),
            compute_dtype(x.dtype),
        )
        with plan.active():
            keys, order = map(plan.view_of, top_k(keys, keys.shape[axis], axis, largest=False))
            totals = plan.view_of(astype(take_along_axis(values, order, axis), wide))
            _fold_runs(plan, reduction, keys, axis, totals)
            before = astype(take_along_axis(x, keys, axis), wide)
            after = astype(REDUCTIONS[reduction](before, totals), x.dtype)
        indices, values = keys, plan.view_of(after)
    claims = kernels.last_claims(plan, indices, axis, rows)
    kernels.gather(plan, values, axis, claims, target, sparse=True)


def _fold_runs(plan: Plan, reduction: str, keys: View, axis: int, totals: View) -> None:
    steps, inner = totals.shape[axis], math.prod(totals.shape[axis + 1 :])
    keys = plan.reshape(
        keys.broadcast_to(totals.shape), (math.prod(totals.shape[:axis]), steps, inner)
    )
    span = 1
    while span < steps:
        plan.dispatch(
            "indexing/fold_runs",
            {"keys": keys, "totals": totals},
            threads=totals.size,
            variant={"VALUE": value_type(totals.dtype)},
            constants={"REDUCTION": list(REDUCTIONS).index(reduction), "FAN_IN": FAN_IN},
            push={
                "key_strides": keys.strides,
                "count": totals.size,
                "steps": steps,
                "inner": inner,
                "span": span,
            },
        )
        span *= FAN_IN


def put_along_axis(
    x: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    axis: int = -1,
    reduction: str | None = None,
) -> Array:
    """A copy of `x` with `values` at `indices` along an axis: the inverse of take_along_axis.

    Both broadcast to `x` on the other axes. Of values for one place the last wins, unless
    `reduction` ("add", "multiply", "max" or "min") combines them with the element of `x`.
    """
    (x, values), indices = operands("put_along_axis", x, values), operand(indices)
    op = PutAlongAxis(reduction, as_int("put_along_axis", "axis", axis))
    axis = as_axis(op.name, axis, x.ndim)
    kernels.check_corner(op.name, tuple(max(n, 1) for n in x.shape), indices.shape, axis)
    shape = replaced(x.shape, axis, indices.shape[axis])
    return apply(op, x, _spread(indices, shape), _spread(values, shape))


def _spread(x: Array, shape: tuple[int, ...]) -> Array:
    return x if x.shape == shape else broadcast_to(x, shape)


def scatter_nd(
    x: ArrayLike, indices: ArrayLike, values: ArrayLike, reduction: str | None = None
) -> Array:
    """A copy of `x` with `values` at the positions in `indices`: the inverse of gather_nd.

    Repeated positions and `reduction` are as in put_along_axis.
    """
    x, values = operands("scatter_nd", x, values)
    return apply(ScatterNd(reduction), x, operand(indices), values)
