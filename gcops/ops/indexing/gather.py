"""Gather operators. Negative indices count from the end.

An index out of range reads nothing, and the next wait raises an ArgumentError.
"""

import math
from collections.abc import Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.promotion import integer_operand
from gcops.core.shapes import Shape, as_axis, as_int, broadcast, replaced
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.indexing.kernels import (
    check_indices,
    checked_indices,
    gather,
    reshapable,
    row_indices,
    vector_on_axis,
)
from gcops.ops.movement.reshape import reshape

__all__ = ["GatherNd", "Take", "TakeAlongAxis", "gather_nd", "take", "take_along_axis"]


class Take(Operator):
    """The axes of `indices` take the place of `axis`."""

    axis: int = 0
    layout = Layout.ANY
    takes_storage_dtypes = True

    def infer(self, x: TensorInfo, indices: TensorInfo) -> TensorInfo:
        axis = as_axis(self.name, self.axis, x.ndim)
        shape = replaced(x.shape, axis, *indices.shape)
        check_indices(self.name, indices, (x.shape[axis],), all(shape))
        return dense_info(shape, x.dtype)

    def reference(self, x: NumpyArray, indices: NumpyArray) -> NumpyArray:
        shape = replaced(x.shape, self.axis % x.ndim, *indices.shape)
        if not all(shape):
            return np.empty(shape)
        return np.take(x, checked_indices(self.name, indices, x.shape[self.axis]), self.axis)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, indices), (output,) = inputs, outputs
        axis = self.axis % x.ndim
        vector = vector_on_axis(plan.reshape(indices, (indices.size,)), axis, x.ndim)
        shape = replaced(x.shape, axis, indices.size)
        target = reshapable(plan, output, shape)
        gather(plan, x, axis, vector, target.reshaped(*shape))
        if target is not output:
            plan.copy(target, output)


class TakeAlongAxis(Operator):
    """`indices` has the rank of `x`, and the two broadcast on the other axes."""

    axis: int = -1
    layout = Layout.ANY
    takes_storage_dtypes = True

    def infer(self, x: TensorInfo, indices: TensorInfo) -> TensorInfo:
        axis = as_axis(self.name, self.axis, x.ndim)
        if indices.ndim != x.ndim:
            raise ShapeError(
                f"take_along_axis: needs indices of the rank of {x.shape}, got {indices.shape}"
            )
        shape = broadcast(self.name, replaced(x.shape, axis, 1), indices.shape)
        check_indices(self.name, indices, (x.shape[axis],), all(shape))
        return dense_info(shape, x.dtype)

    def reference(self, x: NumpyArray, indices: NumpyArray) -> NumpyArray:
        shape = np.broadcast_shapes(replaced(x.shape, self.axis % x.ndim, 1), indices.shape)
        indices = checked_indices(self.name, np.broadcast_to(indices, shape), x.shape[self.axis])
        return np.take_along_axis(x, indices, self.axis)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        x, indices = inputs
        gather(plan, x, self.axis % x.ndim, indices, outputs[0])


class GatherNd(Operator):
    """The last axis of `indices` holds positions along the axes that follow `batch_dims`."""

    batch_dims: int = 0
    layout = Layout.ANY
    takes_storage_dtypes = True

    def infer(self, x: TensorInfo, indices: TensorInfo) -> TensorInfo:
        batch = as_int(self.name, "batch_dims", self.batch_dims, minimum=0)
        extents, rest = indexed_axes(self.name, x, indices, batch)
        shape = indices.shape[:-1] + rest
        check_indices(self.name, indices, extents, all(shape))
        return dense_info(shape, x.dtype)

    def reference(self, x: NumpyArray, indices: NumpyArray) -> NumpyArray:
        batch = self.batch_dims
        shape = indices.shape[:-1] + x.shape[batch + indices.shape[-1] :]
        if not all(shape):
            return np.empty(shape)
        samples = np.indices(indices.shape[:-1], sparse=True)[:batch]
        columns = zip(np.moveaxis(indices, -1, 0), x.shape[batch:], strict=False)
        key = (*samples, *(checked_indices(self.name, *column) for column in columns))
        return np.broadcast_to(x[key], shape)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, indices), (output,) = inputs, outputs
        extents, rest = indexed_axes(self.name, x.info, indices.info, self.batch_dims)
        samples, inner = math.prod(x.shape[: self.batch_dims]), math.prod(rest)
        tuples = math.prod(indices.shape[self.batch_dims : -1])
        table = plan.reshape(x, (samples, math.prod(extents), inner))
        rows = row_indices(plan, indices, extents, (samples, tuples, 1))
        target = reshapable(plan, output, (samples, tuples, inner))
        gather(plan, table, 1, rows, target.reshaped(samples, tuples, inner))
        if target is not output:
            plan.copy(target, output)


def indexed_axes(name: str, x: TensorInfo, indices: TensorInfo, batch: int) -> tuple[Shape, Shape]:
    """The extents that tuples of `indices` address, and those of the slices that they pick."""
    if indices.ndim <= batch or batch + indices.shape[-1] > x.ndim:
        raise ShapeError(
            f"{name}: after {batch} batch axes, the last axis of the indices must count axes of "
            f"{x.shape}, got indices of shape {indices.shape}"
        )
    if indices.shape[:batch] != x.shape[:batch]:
        raise ShapeError(
            f"{name}: needs {batch} equal batch axes, got shapes {x.shape} and {indices.shape}"
        )
    end = batch + indices.shape[-1]
    return x.shape[batch:end], x.shape[end:]


def take(x: ArrayLike, indices: ArrayLike, axis: int | None = None) -> Array:
    """The slices of `x` at `indices` along an axis. With no axis, `x` is flattened first."""
    x, axis = (reshape(x, -1), 0) if axis is None else (operand(x), axis)
    return apply(Take(as_int("take", "axis", axis)), x, integer_operand(indices))


def take_along_axis(x: ArrayLike, indices: ArrayLike, axis: int = -1) -> Array:
    """One element of `x` for each index, which replaces its own coordinate along `axis`."""
    op = TakeAlongAxis(as_int("take_along_axis", "axis", axis))
    return apply(op, operand(x), integer_operand(indices))


def gather_nd(x: ArrayLike, indices: ArrayLike, batch_dims: int = 0) -> Array:
    """The slices of `x` at the positions that the last axis of `indices` spells out."""
    op = GatherNd(as_int("gather_nd", "batch_dims", batch_dims))
    return apply(op, operand(x), integer_operand(indices))
