"""Scatter operators. They write into a copy of their input.

Where indices repeat, the last value wins, or a reduction combines all of them. Either way every run
gives the same result: nothing depends on the order in which threads arrive.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.arguments import check_choice
from gcops.core.array import Array, ArrayLike, operands
from gcops.core.backend import apply
from gcops.core.dtypes import (
    NumpyArray,
    check_has_arithmetic,
    common_dtype,
    is_complex,
    is_float,
)
from gcops.core.errors import DTypeError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.promotion import integer_operand, promotes
from gcops.core.shapes import as_axis, as_int, replaced
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.cast import astype
from gcops.ops.indexing import kernels
from gcops.ops.indexing.gather import indexed_axes
from gcops.ops.indexing.scatter_kernels import Updates, scatter
from gcops.ops.movement.views import broadcast_to
from gcops.runtime.memoization import memoized

__all__ = ["PutAlongAxis", "ScatterNd", "put_along_axis", "scatter_nd"]

UFUNCS: dict[str, Any] = {
    "add": np.add,
    "multiply": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


class Scatter(Operator):
    reduction: str | None = None
    layout = Layout.ANY
    takes_storage_dtypes = True

    def result(self, x: TensorInfo, values: TensorInfo, wanted: tuple[int, ...]) -> TensorInfo:
        check_choice(self.name, "reduction", self.reduction, (None, *UFUNCS))
        if self.reduction is not None:
            check_has_arithmetic(self.name, x.dtype)
        if is_complex(x.dtype) and self.reduction not in (None, "add"):
            raise DTypeError(f"{self.name}: {self.reduction!r} needs real inputs, got {x.dtype}")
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
        if not values.size:
            plan.copy(x, output, self.name)
            return
        if replaced(x.shape, axis) != replaced(values.shape, axis):
            plan.copy(x, output, self.name)
            x = output
        for n, extent in enumerate(values.shape):
            if n != axis:
                x, output = x.sliced(n, 0, extent), output.sliced(n, 0, extent)
                # Indices that are broadcast along an axis are processed only once.
                indices = indices if indices.strides[n] else indices.sliced(n, 0, 1)
        scatter(plan, self.reduction, x, axis, Updates(indices, values), output)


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
        if not values.size:
            plan.copy(x, output, self.name)
            return
        extents, rest = indexed_axes(self.name, x.info, indices.info, 0)
        rows, tuples, inner = map(math.prod, (extents, indices.shape[:-1], rest))
        indices = kernels.row_indices(plan, indices, extents, (tuples, 1))
        updates = Updates(indices, plan.reshape(values, (tuples, inner)))
        x, target = plan.reshape(x, (rows, inner)), kernels.reshapable(plan, output, (rows, inner))
        scatter(plan, self.reduction, x, 0, updates, target.reshaped(rows, inner))
        plan.copy(target, output)


@memoized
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
    (x, values), indices = _with_values("put_along_axis", x, values), integer_operand(indices)
    op = PutAlongAxis(reduction, as_int("put_along_axis", "axis", axis))
    axis = as_axis(op.name, axis, x.ndim)
    kernels.check_other_axes(op.name, tuple(max(n, 1) for n in x.shape), indices.shape, axis)
    shape = replaced(x.shape, axis, indices.shape[axis])
    return apply(op, x, _broadcast(indices, shape), _broadcast(values, shape))


def _with_values(name: str, x: ArrayLike, values: ArrayLike) -> tuple[Array, Array]:
    """As in an assignment, the values take the dtype of `x`."""
    x, values = operands(name, x, values)
    return x, astype(values, x.dtype) if promotes() else values


def _broadcast(x: Array, shape: tuple[int, ...]) -> Array:
    return x if x.shape == shape else broadcast_to(x, shape)


@memoized
def scatter_nd(
    x: ArrayLike, indices: ArrayLike, values: ArrayLike, reduction: str | None = None
) -> Array:
    """A copy of `x` with `values` at the positions in `indices`: the inverse of gather_nd.

    Repeated positions and `reduction` are as in put_along_axis.
    """
    x, values = _with_values("scatter_nd", x, values)
    return apply(ScatterNd(reduction), x, integer_operand(indices), values)
