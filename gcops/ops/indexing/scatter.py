"""Scatter operators. They write into a copy of their input.

Where indices repeat, the last value wins, or a reduction combines all of them. Either way every run
gives the same result: nothing depends on the order in which threads arrive.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.arguments import check_choice
from gcops.core.array import Array, ArrayLike, operand, operands
from gcops.core.backend import apply
from gcops.core.dtypes import (
    NumpyArray,
    check_has_arithmetic,
    common_dtype,
    compute_dtype,
    is_float,
    value_type,
)
from gcops.core.errors import ShapeError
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
from gcops.ops.reduction.reduce_kernel import Combination, combination_code
from gcops.ops.sorting.top_k import top_k

__all__ = ["PutAlongAxis", "ScatterNd", "put_along_axis", "scatter_nd"]

REDUCTIONS = {"add": add, "multiply": multiply, "max": maximum, "min": minimum}
COMBINATIONS: dict[str, Combination] = {
    "add": "sum",
    "multiply": "prod",
    "max": "max",
    "min": "min",
}
UFUNCS: dict[str, Any] = {
    "add": np.add,
    "multiply": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}
FAN_IN = 32  # of the segmented reduction's tree


class Scatter(Operator):
    reduction: str | None = None
    layout = Layout.ANY
    takes_storage_dtypes = True

    def result(self, x: TensorInfo, values: TensorInfo, wanted: tuple[int, ...]) -> TensorInfo:
        check_choice(self.name, "reduction", self.reduction, (None, *REDUCTIONS))
        if self.reduction is not None:
            check_has_arithmetic(self.name, x.dtype)
        if values.shape != wanted:
            raise ShapeError(f"{self.name}: needs values of shape {wanted}, got {values.shape}")
        return x.dense(common_dtype(self.name, x.dtype, values.dtype))

    def scattered(self, x: NumpyArray, key: tuple[Any, ...], values: NumpyArray) -> NumpyArray:
        """The reference, once the indices are a key that NumPy takes."""
        if self.reduction is None:
            # NumPy leaves the order of assignments open, but not that of a maximum.
            last = np.full(x.shape, -1)
            np.maximum.at(last, key, np.arange(values.size).reshape(values.shape))
            return np.where(last < 0, x, values.ravel()[last])
        result = x.astype(np.float64 if is_float(x.dtype) else x.dtype)
        UFUNCS[self.reduction].at(result, key, values)
        return result


class PutAlongAxis(Scatter):
    """`indices` and `values` share a shape. On the other axes, `x` may be larger."""

    axis: int = -1

    def infer(self, x: TensorInfo, indices: TensorInfo, values: TensorInfo) -> TensorInfo:
        axis = as_axis(self.name, self.axis, x.ndim)
        kernels.check_other_axes(self.name, x.shape, indices.shape, axis)
        kernels.check_indices(self.name, indices, (x.shape[axis],), values.size > 0)
        return self.result(x, values, indices.shape)

    def reference(self, x: NumpyArray, indices: NumpyArray, values: NumpyArray) -> NumpyArray:
        key: list[NumpyArray] = list(np.indices(indices.shape, sparse=True))
        key[self.axis] = kernels.checked_indices(self.name, indices, x.shape[self.axis])
        return self.scattered(x, tuple(key), values) if values.size else x

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, indices, values), (output,) = inputs, outputs
        axis = self.axis % x.ndim
        plan.copy(x, output, self.name)
        for n, extent in enumerate(values.shape):
            if n != axis:
                x, output = x.sliced(n, 0, extent), output.sliced(n, 0, extent)
                # Indices that are broadcast along an axis are processed only once.
                indices = indices if indices.strides[n] else indices.sliced(n, 0, 1)
        if values.size:
            _scatter(plan, self.reduction, x, axis, indices, values, output)


class ScatterNd(Scatter):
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
        key = (
            np.zeros(indices.shape[:-1], int),
            *(kernels.checked_indices(self.name, *c) for c in columns),
        )
        return np.asarray(self.scattered(x[None], key, values)[0])

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, indices, values), (output,) = inputs, outputs
        extents, rest = indexed_axes(self.name, x.info, indices.info, 0)
        rows, tuples, inner = map(math.prod, (extents, indices.shape[:-1], rest))
        x = plan.reshape(x, (rows, inner))
        target = kernels.reshapable(plan, output, (rows, inner))
        matrix = target.reshaped(rows, inner)
        plan.copy(x, matrix, self.name)
        if values.size:
            indices = kernels.row_indices(plan, indices, extents, (tuples, 1))
            values = plan.reshape(values, (tuples, inner))
            _scatter(plan, self.reduction, x, 0, indices, values, matrix)
        if target is not output:
            plan.copy(target, output)


def _scatter(
    plan: Plan, reduction: str | None, x: View, axis: int, indices: View, values: View, target: View
) -> None:
    """Scatter as a gather: each element of `target`, a copy of `x`, reads its last writer.

    A reduction first sorts the values by index, and leaves each segment's total in its last one.
    """
    rows = x.shape[axis]
    if reduction is not None:
        keys = kernels.linear_indices(plan, indices, (rows,), indices.shape)
        dtype = compute_dtype(x.dtype)
        with plan.active():
            keys, order = map(plan.view_of, top_k(keys, keys.shape[axis], axis, largest=False))
            totals = plan.view_of(astype(take_along_axis(values, order, axis), dtype))
            _segmented_reduce(plan, reduction, keys, axis, totals)
            before = astype(take_along_axis(x, keys, axis), dtype)
            after = astype(REDUCTIONS[reduction](before, totals), x.dtype)
        indices, values = keys, plan.view_of(after)
    writers = kernels.last_writers(plan, indices, axis, rows)
    kernels.gather(plan, values, axis, writers, target, skip_negative=True)


def _segmented_reduce(plan: Plan, reduction: str, keys: View, axis: int, totals: View) -> None:
    extent, inner = totals.shape[axis], math.prod(totals.shape[axis + 1 :])
    keys = plan.reshape(
        keys.broadcast_to(totals.shape), (math.prod(totals.shape[:axis]), extent, inner)
    )
    span = 1
    while span < extent:
        plan.dispatch(
            "indexing/segmented_reduce",
            {"keys": keys, "totals": totals},
            threads=totals.size,
            variant={"VALUE": value_type(totals.dtype)},
            constants={"HOW": combination_code(COMBINATIONS[reduction]), "FAN_IN": FAN_IN},
            push={
                "key_strides": keys.strides,
                "count": totals.size,
                "extent": extent,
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
    kernels.check_other_axes(op.name, tuple(max(n, 1) for n in x.shape), indices.shape, axis)
    shape = replaced(x.shape, axis, indices.shape[axis])
    return apply(op, x, _broadcast(indices, shape), _broadcast(values, shape))


def _broadcast(x: Array, shape: tuple[int, ...]) -> Array:
    return x if x.shape == shape else broadcast_to(x, shape)


def scatter_nd(
    x: ArrayLike, indices: ArrayLike, values: ArrayLike, reduction: str | None = None
) -> Array:
    """A copy of `x` with `values` at the positions in `indices`: the inverse of gather_nd.

    Repeated positions and `reduction` are as in put_along_axis.
    """
    x, values = operands("scatter_nd", x, values)
    return apply(ScatterNd(reduction), x, operand(indices), values)
