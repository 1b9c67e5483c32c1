"""Norms of vectors and matrices, and the trace."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.arguments import as_float
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import (
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    DType,
    NumpyArray,
    compute_dtype,
    is_complex,
)
from gcops.core.errors import ArgumentError, ShapeError, UnsupportedError
from gcops.core.shapes import Shape, ShapeLike, as_axes, as_ints
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.ops.elementwise import arithmetic
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import fn
from gcops.ops.movement.axes import diagonal
from gcops.ops.reduction import reduce
from gcops.ops.reduction.reduce import magnitude_dtype
from gcops.ops.reduction.reduce_kernel import Combination, Reducer
from gcops.runtime.memoization import memoized

__all__ = ["MatrixNorm", "VectorNorm", "matrix_norm", "matrix_trace", "vector_norm"]

# The orders whose power and root the reduction kernel takes itself.
_COMBINATIONS: dict[float, Combination] = {1: "sum", 2: "sum", math.inf: "max", -math.inf: "min"}


class _Norm(reduce.Reduction):
    """A norm of real numbers, of an order in `_COMBINATIONS`."""

    order: float = 2
    dtype: DType = FLOAT32
    name = "norm"

    def result_dtype(self, dtype: DType) -> DType:
        return self.dtype

    def empty_result(self, dtype: DType) -> float | None:
        return None if self.order < 0 else 0

    def reducer(self, x: TensorInfo) -> Reducer:
        how, squares = _COMBINATIONS[self.order], self.order == 2
        return Reducer(how, compute_dtype(self.dtype), 2 if squares else 1, takes_root=squares)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return VectorNorm(self.axis, self.keepdims, self.order).reference(x)


class _PowerOfMagnitude(Elementwise):
    """`abs(x) ** exponent`, in `dtype`."""

    exponent: float
    dtype: DType
    name = "norm"

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        return compute_dtype(self.dtype)

    def result_dtype(self, dtype: DType) -> DType:
        return self.dtype

    def expression(self, x: Expression) -> Expression:
        return fn.pow(fn.abs(x), self.exponent)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.asarray(np.abs(x.astype(FLOAT64)) ** self.exponent)


def _norm(x: Array, axes: Shape, keepdims: bool, order: float, dtype: DType) -> Array:
    if order == 0:
        return astype(reduce.count_nonzero(x, axes, keepdims), dtype)
    works_in = compute_dtype(dtype)
    x, _ = reduce.accumulated("norm", arithmetic.abs(x) if is_complex(x.dtype) else x, works_in)
    if order in _COMBINATIONS:
        return apply(_Norm(axes, keepdims, order, dtype), x)
    total = reduce.sum(apply(_PowerOfMagnitude(order, works_in), x), axes, keepdims)
    return apply(_PowerOfMagnitude(1 / order, dtype), total)


class VectorNorm(Composite):
    """The `ord`-norm of the elements along `axis`: one axis, several, or None for all."""

    axis: ShapeLike | None = None
    keepdims: bool = False
    ord: float = 2
    takes_complex = True

    def __post_init__(self) -> None:
        if self.axis is not None:
            object.__setattr__(self, "axis", as_ints(self.name, "axis", self.axis))
        object.__setattr__(self, "keepdims", bool(self.keepdims))
        object.__setattr__(self, "ord", as_float(self.name, "ord", self.ord))

    def compose(self, x: Array) -> Array:
        axes = as_axes(self.name, self.axis, x.ndim)
        return _norm(x, axes, self.keepdims, self.ord, magnitude_dtype(x.dtype))

    def reference(self, x: NumpyArray) -> NumpyArray:
        axes, sizes = as_axes(self.name, self.axis, x.ndim), np.abs(x.astype(COMPLEX128))
        if self.ord == math.inf:  # NumPy before 2.3 refuses an empty vector
            return np.asarray(sizes.max(axes, keepdims=self.keepdims, initial=0))
        return np.asarray(
            np.linalg.vector_norm(sizes, axis=axes, keepdims=self.keepdims, ord=self.ord)
        )


class MatrixNorm(Composite):
    """The norms that need no singular values: "fro", and 1, -1, inf and -inf."""

    keepdims: bool = False
    ord: float | str = "fro"
    takes_complex = True

    def compose(self, x: Array) -> Array:
        if x.ndim < 2:
            raise ShapeError(f"{self.name}: needs at least 2 dimensions, got shape {x.shape}")
        dtype = magnitude_dtype(x.dtype)
        if self.ord == "fro":
            return _norm(x, (-2, -1), self.keepdims, 2, dtype)
        if self.ord in (1, -1, math.inf, -math.inf):
            order = float(self.ord)
            sums = _norm(x, (-1 if math.isinf(order) else -2,), True, 1, compute_dtype(dtype))
            return _norm(sums, (-2, -1), self.keepdims, math.copysign(math.inf, order), dtype)
        if self.ord in (2, -2, "nuc"):
            raise UnsupportedError(f"{self.name}: gcops has no SVD, which ord={self.ord!r} needs")
        raise ArgumentError(f"{self.name}: ord is 'fro', 1, -1, inf or -inf, got {self.ord!r}")

    def reference(self, x: NumpyArray) -> NumpyArray:
        sizes = np.abs(x.astype(COMPLEX128))
        if self.ord in (1, math.inf):  # NumPy before 2.3 refuses an empty matrix
            sizes = np.pad(sizes, [(0, 0)] * (x.ndim - 2) + [(0, 1)] * 2)
        return np.asarray(np.linalg.matrix_norm(sizes, keepdims=self.keepdims, ord=self.ord))  # type: ignore[arg-type]


@memoized
def vector_norm(
    x: ArrayLike, axis: ShapeLike | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """`sum(abs(x) ** ord) ** (1 / ord)` over `axis`. Integers give float32.

    An `ord` of 0 counts the nonzero elements; inf and -inf give the largest and the smallest size.
    """
    return apply(VectorNorm(axis, keepdims, ord), operand(x))


@memoized
def matrix_norm(x: ArrayLike, keepdims: bool = False, ord: float | str = "fro") -> Array:
    """Each matrix's Frobenius norm, or its largest column sum (`ord` 1) or row sum (inf) of sizes.

    -1 and -inf give the smallest such sum.
    """
    order = ord if isinstance(ord, str) else as_float("matrix_norm", "ord", ord)
    return apply(MatrixNorm(bool(keepdims), order), operand(x))


@memoized
def matrix_trace(x: ArrayLike, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of each matrix's `diagonal`, in `dtype` or that of `x`."""
    return reduce.sum(diagonal(x, offset), -1, dtype=dtype)
