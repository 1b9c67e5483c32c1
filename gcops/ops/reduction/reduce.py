"""Reductions over any set of axes. The functions here hide Python's built-ins of their names."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import (
    BOOL,
    COMPLEX128,
    FLOAT32,
    INT64,
    DType,
    NumpyArray,
    as_dtype,
    check_has_arithmetic,
    check_kind,
    compute_dtype,
    is_complex,
    is_float,
    kind_of,
    real_dtype,
)
from gcops.core.errors import DTypeError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.promotion import promotes
from gcops.core.shapes import Shape, ShapeLike, as_axes, as_ints
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import fill
from gcops.ops.elementwise.cast import Astype, astype
from gcops.ops.reduction.reduce_kernel import Combination, Reducer, reduce
from gcops.runtime.memoization import memoized

__all__ = [
    "All",
    "Any",
    "CountNonzero",
    "Max",
    "Mean",
    "Min",
    "Prod",
    "Sum",
    "all",
    "any",
    "count_nonzero",
    "max",
    "mean",
    "min",
    "prod",
    "sum",
]


def as_64_bit(x: NumpyArray) -> NumpyArray:
    """`x` as float64, complex128, int64 or uint64, in which the NumPy references compute."""
    return x.astype(COMPLEX128 if is_complex(x.dtype) else f"{kind_of(x.dtype)}8")


def numpy_sum_dtype(dtype: DType) -> DType:
    """The dtype of NumPy's sums and products, in which bools and integers widen to 64 bits."""
    kind = kind_of(dtype)
    return INT64 if kind in "bi" else np.dtype(np.uint64) if kind == "u" else dtype


def sum_dtype(x: ArrayLike, dtype: DTypeLike | None) -> DType:
    """`dtype`, or by default that of NumPy's sum of `x`."""
    return numpy_sum_dtype(operand(x).dtype) if dtype is None else as_dtype(dtype)


def float_result_dtype(dtype: DType) -> DType:
    """The dtype of NumPy's mean, but float32 for bools and integers."""
    return FLOAT32 if kind_of(dtype) in "biu" else dtype


def magnitude_dtype(dtype: DType) -> DType:
    """The dtype of a variance or a norm."""
    return real_dtype(float_result_dtype(dtype))


def accumulated(
    name: str, x: ArrayLike, dtype: DTypeLike | None, bools_as: DType = INT64
) -> tuple[Array, DType | None]:
    """The input and the `dtype` attribute of a sum or a scan in `dtype`.

    The kernels convert as they load. Only where that would miss a rounding is `x` cast first.
    """
    x = operand(x)
    check_has_arithmetic(name, x.dtype)
    if dtype is None and x.dtype == BOOL and promotes():
        dtype = bools_as
    if dtype is None or (target := as_dtype(dtype)) == x.dtype:
        return x, None
    check_kind(name, target, "iufc")
    return (x, target) if _converts_on_load(x.dtype, target) else (astype(x, target), None)


def accumulation_dtype(name: str, source: DType, target: DType | None) -> DType:
    """The result's dtype, for the `dtype` attribute of a sum or a scan."""
    dtype = source if target is None else as_dtype(target)
    check_kind(name, dtype, "iufc")
    if dtype != source and not _converts_on_load(source, dtype):
        raise DTypeError(f"{name}: can't convert {source} to {dtype} as it loads; use astype first")
    return dtype


def _converts_on_load(source: DType, target: DType) -> bool:
    wraps = not is_float(target) and not np.can_cast(source, target)
    is_real = kind_of(source) in "biuf" and kind_of(target) in "iuf"
    return is_real and not wraps and Astype(target).operand_dtype([source]) == target


class Reduction(Operator):
    """`axis` is one axis, several, or None for all. With `keepdims` they stay, with extent 1."""

    axis: ShapeLike | None = None
    keepdims: bool = False

    layout = Layout.ANY
    how: ClassVar[Combination]
    kinds: ClassVar[str] = "biufc"

    def __post_init__(self) -> None:
        if self.axis is not None:
            object.__setattr__(self, "axis", as_ints(self.name, "axis", self.axis))
        object.__setattr__(self, "keepdims", bool(self.keepdims))

    def axes(self, rank: int) -> Shape:
        return as_axes(self.name, self.axis, rank)

    def count(self, shape: Shape) -> int:
        """The number of elements that are reduced into each result."""
        return math.prod(shape[axis] for axis in self.axes(len(shape)))

    def reduced_shape(self, shape: Shape) -> Shape:
        """The result's shape with `keepdims`."""
        return tuple(1 if n in self.axes(len(shape)) else shape[n] for n in range(len(shape)))

    def kept_axes(self, rank: int) -> list[int]:
        """The input's axes that the output has too."""
        return [axis for axis in range(rank) if self.keepdims or axis not in self.axes(rank)]

    def result_dtype(self, dtype: DType) -> DType:
        return dtype

    def empty_result(self, dtype: DType) -> float | None:
        """The result of reducing no elements, or None if that is an error."""
        return None

    def reducer(self, x: TensorInfo) -> Reducer:
        return Reducer(self.how, compute_dtype(self.result_dtype(x.dtype)))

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
        reduce(plan, self.reducer(x.info), x, output.reshaped(*self.reduced_shape(x.shape)))


class Accumulation(Reduction):
    """With a `dtype`, elements are converted to it as they are loaded, and the result has it."""

    dtype: DType | None = None
    bools_as: ClassVar[DType] = INT64  # its function's default for them

    def result_dtype(self, dtype: DType) -> DType:
        return accumulation_dtype(self.name, dtype, self.dtype)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return super().reference(x.astype(self.result_dtype(x.dtype)))

    @classmethod
    def of(
        cls, x: ArrayLike, axis: ShapeLike | None, keepdims: bool, dtype: DTypeLike | None
    ) -> Array:
        terms, attribute = accumulated(cls.name, x, dtype, cls.bools_as)
        return apply(cls(axis, keepdims, attribute), terms)


class Sum(Accumulation):
    how = "sum"

    def empty_result(self, dtype: DType) -> float:
        return 0


class Prod(Accumulation):
    how = "prod"

    def empty_result(self, dtype: DType) -> float:
        return 1


class Mean(Accumulation):
    """Integers are summed in 64 bits, and the quotient is rounded towards zero."""

    how = "sum"
    bools_as = FLOAT32

    def empty_result(self, dtype: DType) -> float | None:
        return math.nan if kind_of(self.result_dtype(dtype)) in "fc" else None

    def reducer(self, x: TensorInfo) -> Reducer:
        dtype = self.result_dtype(x.dtype)
        accumulator = compute_dtype(dtype) if is_float(dtype) else numpy_sum_dtype(dtype)
        return Reducer(self.how, accumulator, divisor=self.count(x.shape))

    def reference(self, x: NumpyArray) -> NumpyArray:
        terms = as_64_bit(x.astype(self.result_dtype(x.dtype)))
        total = np.asarray(terms.sum(self.axes(x.ndim), keepdims=self.keepdims))
        count = np.array(self.count(x.shape), total.dtype)
        exact = (
            total / count if total.dtype.kind in "fc" else (total - np.fmod(total, count)) // count
        )
        return np.asarray(exact)


class Max(Reduction):
    how = "max"


class Min(Reduction):
    how = "min"


class Any(Reduction):
    how: ClassVar[Combination] = "max"

    def result_dtype(self, dtype: DType) -> DType:
        return BOOL

    def empty_result(self, dtype: DType) -> float:
        return False

    def reducer(self, x: TensorInfo) -> Reducer:
        return Reducer(self.how, compute_dtype(BOOL), power=0)


class All(Any):
    how = "min"

    def empty_result(self, dtype: DType) -> float:
        return True


class CountNonzero(Reduction):
    how = "sum"

    def result_dtype(self, dtype: DType) -> DType:
        return INT64

    def empty_result(self, dtype: DType) -> float:
        return 0

    def reducer(self, x: TensorInfo) -> Reducer:
        fits_32_bits = self.count(x.shape) < 2**32
        return Reducer(self.how, compute_dtype(BOOL) if fits_32_bits else INT64, power=0)


@memoized
def sum(
    x: ArrayLike,
    axis: ShapeLike | None = None,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """The sum over `axis`, in `dtype` or that of `x`. Without it, narrow integers wrap around."""
    return Sum.of(x, axis, keepdims, dtype)


@memoized
def prod(
    x: ArrayLike,
    axis: ShapeLike | None = None,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """The product over `axis`, in `dtype` or that of `x`. Without it, narrow integers wrap."""
    return Prod.of(x, axis, keepdims, dtype)


@memoized
def mean(
    x: ArrayLike,
    axis: ShapeLike | None = None,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """The mean over `axis`, in `dtype` or that of `x`. An integer mean is rounded towards zero."""
    return Mean.of(x, axis, keepdims, dtype)


@memoized
def max(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """The largest element over `axis`, or NaN if there is one."""
    return apply(Max(axis, keepdims), operand(x))


@memoized
def min(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """The smallest element over `axis`, or NaN if there is one."""
    return apply(Min(axis, keepdims), operand(x))


@memoized
def any(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """Whether any element over `axis` is nonzero."""
    return apply(Any(axis, keepdims), operand(x))


@memoized
def all(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """Whether every element over `axis` is nonzero."""
    return apply(All(axis, keepdims), operand(x))


@memoized
def count_nonzero(x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False) -> Array:
    """The number of nonzero elements over `axis`, as int64."""
    return apply(CountNonzero(axis, keepdims), operand(x))
