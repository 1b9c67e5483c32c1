"""New tensors."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.arguments import as_finite
from gcops.core.array import Array, ArrayLike, HostArray, operand
from gcops.core.backend import apply, current
from gcops.core.dims import is_dim
from gcops.core.dtypes import (
    FLOAT32,
    INT64,
    DType,
    NumpyArray,
    as_dtype,
    as_element_dtype,
    bit_words,
    check_kind,
    compute_dtype,
    is_float,
    scalar_of,
    value_type,
)
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape, ShapeLike, as_int, as_ints, ceil_div
from gcops.core.tensor_info import Border, TensorInfo, dense_info
from gcops.lowering.copy import Copy
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.conversion import converted
from gcops.runtime.device import Device
from gcops.runtime.memoization import memoized
from gcops.runtime.tensor import Tensor

__all__ = [
    "Arange",
    "Copy",
    "Empty",
    "Full",
    "arange",
    "asarray",
    "copy",
    "empty",
    "empty_like",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


class Empty(Operator):
    """An uninitialized tensor."""

    shape: Shape
    dtype: DType
    layout = Layout.ANY

    def infer(self) -> TensorInfo:
        shape = as_ints(self.name, "each extent", self.shape)
        if any(extent < 0 for extent in shape):
            raise ShapeError(f"{self.name}: needs a shape with no negative extent, got {shape}")
        return dense_info(shape, as_element_dtype(self.dtype))

    def reference(self) -> NumpyArray:
        return np.zeros(self.shape, self.dtype)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        pass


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
        fill(plan, outputs[0], scalar_of(self.name, self.value, outputs[0].dtype))


def fill(plan: Plan, target: View, scalar: NumpyArray) -> None:
    plan.copy(plan.constant(scalar).broadcast_to(target.shape), target, "fill")


class Arange(Operator):
    """`start + n * step` for each n below `count`."""

    start: float
    step: float
    count: int
    dtype: DType

    def infer(self) -> TensorInfo:
        info = TensorInfo((as_int(self.name, "count", self.count),), self.dtype)
        check_kind(self.name, info.dtype, "iuf")
        start = 0 if is_dim(self.start) else as_finite(self.name, "start", self.start)
        step = as_finite(self.name, "step", self.step)
        if is_float(info.dtype) and self.count:
            largest = float(np.finfo(compute_dtype(info.dtype)).max)
            if abs(start) > largest or (self.count > 1 and abs(step) > largest):
                raise DTypeError(f"arange: {info.dtype} can't hold start {start} and step {step}")
        # The ends must be in the dtype's range. The second element shows a fractional step.
        for n in (0, 1, self.count - 1):
            if 0 <= n < self.count:
                self._check_element(n, info.dtype)
        return info

    def _check_element(self, n: int, dtype: DType) -> None:
        if is_float(dtype):
            return
        if is_dim(n) or is_dim(self.start):
            # Start and step are whole: a Dim's are, and otherwise elements 0 and 1 have shown it.
            start = self.start if is_dim(self.start) else int(self.start)
            element, limits = start + n * int(self.step), np.iinfo(dtype)
            if limits.min <= element <= limits.max:
                return
        scalar_of(self.name, self.start + n * self.step, dtype)

    def reference(self) -> NumpyArray:
        if is_float(as_dtype(self.dtype)):
            return self.start + np.arange(self.count, dtype=float) * self.step
        start, step = (np.uint64(int(x) % 2**64) for x in (self.start, self.step))
        return start + np.arange(self.count, dtype=np.uint64) * step

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        output, dtype = outputs[0], outputs[0].dtype

        def bits(x: float) -> tuple[int, int]:
            number = np.array(x) if is_float(dtype) else np.array(int(x) % 2**64, np.uint64)
            return bit_words(number.astype(compute_dtype(dtype)))

        step = self.step if self.count > 1 else 0  # an unused step may overflow: 0 * inf is NaN
        for part in split_views(plan, output.shape, output):
            start, result = self.start + part.starts[0] * step, part.of(output)
            is_patched = is_dim(start) and -(2**31) <= start < 2**31
            fixed, symbolic = (0, start) if is_patched else (start, 0)
            plan.dispatch(
                "creation/arange",
                {"result": result},
                threads=result.size,
                variant={"VALUE": value_type(dtype)},
                push={
                    "start": bits(fixed),
                    "step": bits(step),
                    "count": result.size,
                    "symbolic_start": symbolic,
                },
            )


@memoized
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """Evenly spaced values from `start` up to `stop`, or from 0 up to `start`.

    The dtype is int64 by default if all three are integers, and otherwise float32.
    """
    start, stop = (0, start) if stop is None else (start, stop)
    count = range_count(start, stop, step)
    integral = all(isinstance(x, Integral) for x in (start, stop, step))
    number, default = (int, INT64) if integral else (float, FLOAT32)
    dtype = default if dtype is None else as_dtype(dtype)
    first = start if integral and is_dim(start) else number(start)
    return apply(Arange(first, number(step), count, dtype), device=device)


def range_count(start: float, stop: float, step: float) -> int:
    arguments = start, stop, step
    if all(isinstance(x, Integral) for x in arguments) and step != 0:
        first, end = (as_int("arange", "each bound", x) for x in (start, stop))
        return max(ceil_div(end - first, int(step)), 0)
    start, stop, step = (as_finite("arange", "each of start, stop and step", x) for x in arguments)
    if step != 0 and math.isfinite(count := (stop - start) / step):
        return max(math.ceil(count), 0)
    raise ArgumentError(f"arange: needs a finite range and a step other than 0, got {arguments}")


def asarray(
    array: ArrayLike,
    device: Device | None = None,
    padding: int | Border | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """A Tensor of the array's values, with `padding` around each plane.

    A Tensor that is already on that device, with that padding and dtype, is returned as it is.
    """
    x = operand(array) if dtype is None else converted("asarray", array, as_dtype(dtype))
    border = x.padding if padding is None else Border.of(padding)
    if border and x.ndim < 2:
        raise ShapeError(f"asarray: padding needs planes, so 2 or more dimensions, got {x.shape}")
    x = current().to_device(x, device, border)
    if border == x.padding and not isinstance(x, HostArray):
        return x
    return apply(Copy(border), x)


def copy(x: ArrayLike) -> Array:
    """A dense tensor with memory of its own."""
    return apply(Copy(), operand(x))


@memoized
def empty(shape: ShapeLike, dtype: DTypeLike = FLOAT32, device: Device | None = None) -> Array:
    """A tensor whose elements are not set."""
    return apply(
        Empty(as_ints("empty", "each extent", shape), as_element_dtype(dtype)), device=device
    )


@memoized
def full(
    shape: ShapeLike, value: float, dtype: DTypeLike = FLOAT32, device: Device | None = None
) -> Array:
    """A tensor with `value` in every element."""
    return apply(Full(as_ints("full", "each extent", shape), as_dtype(dtype), value), device=device)


@memoized
def ones(shape: ShapeLike, dtype: DTypeLike = FLOAT32, device: Device | None = None) -> Array:
    """A tensor of ones."""
    return full(shape, 1, dtype, device)


@memoized
def zeros(shape: ShapeLike, dtype: DTypeLike = FLOAT32, device: Device | None = None) -> Array:
    """A tensor of zeros."""
    if as_element_dtype(dtype).names:
        extents = as_ints("zeros", "each extent", shape, minimum=0)
        return asarray(np.broadcast_to(np.zeros((), dtype), extents), device)
    return full(shape, 0, dtype, device)


def _like(
    x: ArrayLike, dtype: DTypeLike | None, device: Device | None
) -> tuple[Shape, DTypeLike, Device | None]:
    x = operand(x)
    own_device = x.device if isinstance(x, Tensor) else None
    return x.shape, x.dtype if dtype is None else dtype, device or own_device


@memoized
def empty_like(x: ArrayLike, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """`empty` with the shape of `x`, and by default its dtype and device."""
    return empty(*_like(x, dtype, device))


@memoized
def full_like(
    x: ArrayLike, fill_value: float, dtype: DTypeLike | None = None, device: Device | None = None
) -> Array:
    """`full` with the shape of `x`, and by default its dtype and device."""
    shape, dtype, device = _like(x, dtype, device)
    return full(shape, fill_value, dtype, device)


@memoized
def ones_like(x: ArrayLike, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """`ones` with the shape of `x`, and by default its dtype and device."""
    return ones(*_like(x, dtype, device))


@memoized
def zeros_like(x: ArrayLike, dtype: DTypeLike | None = None, device: Device | None = None) -> Array:
    """`zeros` with the shape of `x`, and by default its dtype and device."""
    return zeros(*_like(x, dtype, device))
