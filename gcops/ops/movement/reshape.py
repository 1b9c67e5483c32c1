"""Operators that keep the elements in order and change the shape."""

import math
from collections.abc import Sequence

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import ShapeLike, as_axes, as_axis, as_ints
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.runtime.memoization import memoized

__all__ = ["Reshape", "expand_dims", "flatten", "reshape", "squeeze"]


class Reshape(Operator):
    """Row-major order is kept. One extent may be -1."""

    shape: ShapeLike
    layout = Layout.ANY
    takes_storage_dtypes = True
    takes_complex = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", as_ints(self.name, "each extent", self.shape))

    def infer(self, x: TensorInfo) -> TensorInfo:
        wanted = as_ints(self.name, "each extent", self.shape)
        if wanted.count(-1) > 1 or any(extent < -1 for extent in wanted):
            raise ShapeError(f"reshape: only one extent may be negative, and is -1; got {wanted}")
        known = math.prod(extent for extent in wanted if extent != -1)
        shape = tuple(x.size // known if extent == -1 and known else extent for extent in wanted)
        if -1 in shape or math.prod(shape) != x.size:
            raise ShapeError(f"reshape: {wanted} can't hold the {x.size} elements of {x.shape}")
        return dense_info(shape, x.dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x.reshape(as_ints(self.name, "each extent", self.shape))

    def view(self, x: TensorInfo) -> TensorInfo | None:
        return None if x.padding else x.reshaped(self.infer(x).shape)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        if (info := output.info.reshaped(x.shape)) is not None:
            plan.copy(x, output.seen_as(info), self.name)
        else:
            plan.copy(plan.contiguous(x).reshaped(*output.shape), output, self.name)


@memoized
def reshape(x: ArrayLike, shape: ShapeLike) -> Array:
    """The same elements in another shape: a view where strides allow, else a copy."""
    return apply(Reshape(shape), operand(x))


@memoized
def expand_dims(x: ArrayLike, axis: ShapeLike = 0) -> Array:
    """`x` with new axes of extent 1, at these places of the result."""
    x = operand(x)
    rank = x.ndim + len(as_ints("expand_dims", "axis", axis))
    added, extents = as_axes("expand_dims", axis, rank), iter(x.shape)
    return reshape(x, [1 if n in added else next(extents) for n in range(rank)])


@memoized
def squeeze(x: ArrayLike, axis: ShapeLike | None = None) -> Array:
    """`x` without some of its axes of extent 1, or without all."""
    x = operand(x)
    axes = as_axes("squeeze", axis, x.ndim)
    if axis is not None and any(x.shape[n] != 1 for n in axes):
        raise ShapeError(f"squeeze: needs axes of extent 1, got axis {axis} of shape {x.shape}")
    return reshape(x, [extent for n, extent in enumerate(x.shape) if extent != 1 or n not in axes])


@memoized
def flatten(x: ArrayLike, start_axis: int = 0) -> Array:
    """`x` with the axes from `start_axis` on merged into one."""
    x = operand(x)
    start = as_axis("flatten", start_axis, max(x.ndim, 1))
    return reshape(x, (*x.shape[:start], math.prod(x.shape[start:])))
