"""New tensors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.array import Array, ArrayLike, HostArray, operand
from gcops.core.axes import Shape, ShapeLike, as_ints
from gcops.core.backend import Backend, apply, current
from gcops.core.copy import Copy
from gcops.core.dtypes import FLOAT32, DType, NumpyArray, as_dtype, scalar_of
from gcops.core.info import Border, TensorInfo, dense_info
from gcops.core.operator import Layout, Operator
from gcops.core.plan import Plan
from gcops.core.steps import View
from gcops.runtime.device import Device, as_device
from gcops.runtime.tensor import Tensor, to_device

__all__ = ["Copy", "Empty", "Full", "asarray", "copy", "empty", "full", "zeros"]


class Empty(Operator):
    """Memory that nothing has written."""

    shape: Shape
    dtype: DType
    layout = Layout.ANY

    def infer(self) -> TensorInfo:
        return dense_info(as_ints(self.name, "each extent", self.shape), as_dtype(self.dtype))

    def reference(self) -> NumpyArray:
        return np.zeros(self.shape, self.dtype)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        plan.capabilities.check_dtype(self.name, outputs[0].dtype)


class Full(Empty):
    """One value in every element."""

    value: float

    def infer(self) -> TensorInfo:
        info = super().infer()
        scalar_of(self.name, self.value, info.dtype)
        return info

    def reference(self) -> NumpyArray:
        return np.broadcast_to(scalar_of(self.name, self.value, as_dtype(self.dtype)), self.shape)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        super().lower(plan, inputs, outputs)
        fill(plan, outputs[0], scalar_of(self.name, self.value, outputs[0].dtype))


def fill(plan: Plan, target: View, scalar: NumpyArray) -> None:
    plan.copy(plan.constant(scalar).broadcast_to(target.shape), target, "fill")


def asarray(
    array: ArrayLike, device: Device | None = None, padding: int | Border | None = None
) -> Array:
    """A Tensor of the array's values, with `padding` around each plane.

    A Tensor that already suits is returned as it is.
    """
    x = operand(array)
    border = x.padding if padding is None else Border.of(padding)
    if current() is Backend.default:
        if isinstance(x, Tensor) and device not in (None, x.device):
            x = HostArray(x.numpy())
        if isinstance(x, HostArray):
            TensorInfo(x.shape, x.dtype, border)  # refuses bad padding before a device is opened
            return to_device(x, as_device(device), border)
    if border == x.padding and not isinstance(x, HostArray):
        return x
    return apply(Copy(border), x)


def copy(x: ArrayLike) -> Array:
    """A dense tensor with memory of its own."""
    return apply(Copy(), operand(x))


def empty(shape: ShapeLike, dtype: DTypeLike = FLOAT32, device: Device | None = None) -> Array:
    """A tensor whose elements are not set."""
    return apply(Empty(as_ints("empty", "each extent", shape), as_dtype(dtype)), device=device)


def full(
    shape: ShapeLike, value: float, dtype: DTypeLike = FLOAT32, device: Device | None = None
) -> Array:
    """A tensor with `value` in every element."""
    return apply(Full(as_ints("full", "each extent", shape), as_dtype(dtype), value), device=device)


def zeros(shape: ShapeLike, dtype: DTypeLike = FLOAT32, device: Device | None = None) -> Array:
    """A tensor of zeros."""
    return full(shape, 0, dtype, device)
