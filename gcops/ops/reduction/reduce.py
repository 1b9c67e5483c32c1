"""Reductions over any set of axes. The functions here hide Python's built-ins of their names."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import (
    BOOL,
    FLOAT64,
    DType,
    NumpyArray,
    check_kind,
    compute_dtype,
    is_float,
    kind_of,
)
from gcops.core.errors import ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape, ShapeLike, as_axes, as_ints
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import fill
from gcops.ops.reduction.reduce_kernel import Combination, Reducer, reduce

__all__ = [
    "All",
    "Any",
    "Max",
    "Mean",
    "Min",
    "Prod",
    "Sum",
    "all",
    "any",
    "max",
    "mean",
    "min",
    "prod",
    "sum",
]


def as_64_bit(x: NumpyArray) -> NumpyArray:
    """`x` as float64, int64 or uint64, in which the NumPy references compute."""
    return x.astype(f"{kind_of(x.dtype)}8")


class Reduction(Operator):
    """`axis` is one axis, several, or None for all. With `keepdims` they stay, with extent 1."""

    axis: ShapeLike | None = None
    keepdims: bool = False

    layout = Layout.ANY
    how: ClassVar[Combination]
    kinds: ClassVar[str] = "iuf"

    def __post_init__(self) -> None:
        if self.axis is not None:
            object.__setattr__(self, "axis", as_ints(self.name, "axis", self.axis))
        object.__setattr__(self, "keepdims", bool(self.keepdims))

    def axes(self, rank: int) -> Shape:
        return as_axes(self.name, self.axis, rank)

    def count(self, shape: Shape) -> int:
        """The number of elements that are reduced into each result."""
        return math.prod(shape[axis] for axis in self.axes(len(shape)))

    def kept_axes(self, rank: int) -> list[int]:
        """The input's axes that the output has too."""
        return [axis for axis in range(rank) if self.keepdims or axis not in self.axes(rank)]

    def result_dtype(self, dtype: DType) -> DType:
        return dtype

    def empty_result(self, dtype: DType) -> float | None:
        """The result of reducing no elements, or None if that is an error."""
        return None

    def reducer(self, x: TensorInfo) -> Reducer:
        return Reducer(self.how, compute_dtype(x.dtype))

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, self.kinds)
        axes = self.axes(x.ndim)
        if self.count(x.shape) == 0 and self.empty_result(x.dtype) is None:
            raise ShapeError(
                f"{self.name}: needs at least one element along axes {axes}, "
                f"got {x.dtype} of shape {x.shape}"
            )
        shape = tuple(1 if axis in axes else x.shape[axis] for axis in self.kept_axes(x.ndim))
        return dense_info(shape, self.result_dtype(x.dtype))

    def reference(self, x: NumpyArray) -> NumpyArray:
        x = x if x.dtype == BOOL else as_64_bit(x)
        return np.asarray(getattr(np, self.name)(x, self.axes(x.ndim), keepdims=self.keepdims))

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        (x,) = inputs
        return output.stored_in_order(x.permuted(self.kept_axes(x.ndim)).memory_order)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        if x.size == 0:
            fill(plan, output, np.array(self.empty_result(x.dtype), output.dtype))
            return
        reducer = self.reducer(x.info)
        shape = [1 if axis in self.axes(x.ndim) else x.shape[axis] for axis in range(x.ndim)]
        reduce(plan, reducer, x, output.reshaped(*shape))


class Sum(Reduction):
    how = "sum"

    def empty_result(self, dtype: DType) -> float:
        return 0


class Prod(Reduction):
    how = "prod"

    def empty_result(self, dtype: DType) -> float:
        return 1


class Mean(Reduction):
    """Integers are summed in 64 bits, and the quotient is rounded towards zero."""

    how = "sum"

    def empty_result(self, dtype: DType) -> float | None:
        return math.nan if is_float(dtype) else None

    def reducer(self, x: TensorInfo) -> Reducer:
        kind = kind_of(x.dtype)
        accumulator = compute_dtype(x.dtype) if kind == "f" else np.dtype(f"{kind}8")
        return Reducer(self.how, accumulator, divisor=self.count(x.shape))

    def reference(self, x: NumpyArray) -> NumpyArray:
        total = np.asarray(as_64_bit(x).sum(self.axes(x.ndim), keepdims=self.keepdims))
        count = np.array(self.count(x.shape), total.dtype)
        exact = (
            total / count if total.dtype == FLOAT64 else (total - np.fmod(total, count)) // count
        )
        return np.asarray(exact)


class Max(Reduction):
    how = "max"
    kinds = "biuf"


class Min(Reduction):
    how = "min"
    kinds = "biuf"


class Any(Reduction):
    how: ClassVar[Combination] = "max"
    kinds = "biuf"

    def result_dtype(self, dtype: DType) -> DType:
        return BOOL

    def empty_result(self, dtype: DType) -> float:
        return False

    def reducer(self, x: TensorInfo) -> Reducer:
        return Reducer(self.how, compute_dtype(BOOL), tests_nonzero=True)


class All(Any):
    how = "min"

    def empty_result(self, dtype: DType) -> float:
        return True


def sum(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """The sum over `axis`, in the dtype of `x`. Integers wrap around."""
    return apply(Sum(axis, keepdims), operand(x))


def prod(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """The product over `axis`, in the dtype of `x`. Integers wrap around."""
    return apply(Prod(axis, keepdims), operand(x))


def mean(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """The mean over `axis`, in the dtype of `x`. That of integers is rounded towards zero."""
    return apply(Mean(axis, keepdims), operand(x))


def max(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """The largest element over `axis`, or NaN if there is one."""
    return apply(Max(axis, keepdims), operand(x))


def min(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """The smallest element over `axis`, or NaN if there is one."""
    return apply(Min(axis, keepdims), operand(x))


def any(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """Whether any element over `axis` is nonzero."""
    return apply(Any(axis, keepdims), operand(x))


def all(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """Whether every element over `axis` is nonzero."""
    return apply(All(axis, keepdims), operand(x))
