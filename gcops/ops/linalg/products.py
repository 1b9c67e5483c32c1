"""Products that are written in terms of matmul, or of multiplications and a sum."""

import math
from collections.abc import Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import DType, NumpyArray, check_kind, compute_dtype, is_complex, is_float
from gcops.core.errors import ArgumentError, ShapeError, UnsupportedError
from gcops.core.promotion import array_operands, promote_types
from gcops.core.shapes import (
    Shape,
    ShapeLike,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    broadcast,
    is_sequence,
)
from gcops.lowering.composite import Composite
from gcops.ops.complex.parts import conj
from gcops.ops.elementwise.cast import astype
from gcops.ops.grids import eye
from gcops.ops.linalg.matmul import matmul
from gcops.ops.movement.axes import moveaxis
from gcops.ops.movement.concat import stack
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import broadcast_to, permute_dims
from gcops.ops.reduction import reduce
from gcops.ops.reduction.reduce import as_64_bit
from gcops.runtime.memoization import memoized

__all__ = [
    "Cross",
    "MatrixPower",
    "Outer",
    "Tensordot",
    "Vecdot",
    "cross",
    "matrix_power",
    "outer",
    "tensordot",
    "vecdot",
]


class Product(Composite):
    """Inputs of mixed dtypes are promoted."""

    takes_complex = True

    def result_dtype(self, *inputs: Array | NumpyArray) -> DType:
        dtype = promote_types(self.name, *(x.dtype for x in inputs))
        check_kind(self.name, dtype, "iufc")
        return dtype

    def widened(self, a: NumpyArray, b: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        """The inputs as the references take them."""
        dtype = self.result_dtype(a, b)
        return as_64_bit(a.astype(dtype)), as_64_bit(b.astype(dtype))


class Tensordot(Product):
    """Sums the products over `axes1` of the first input, paired with `axes2` of the second."""

    axes1: Shape
    axes2: Shape

    def compose(self, a: Array, b: Array) -> Array:
        dtype = self.result_dtype(a, b)
        summed_a = as_axes(self.name, self.axes1, a.ndim)
        summed_b = as_axes(self.name, self.axes2, b.ndim)
        inner = [a.shape[n] for n in summed_a]
        if inner != [b.shape[n] for n in summed_b]:
            raise ShapeError(
                f"{self.name}: axes {self.axes1} of {a.shape} must match "
                f"axes {self.axes2} of {b.shape}"
            )
        a = permute_dims(a, [*(n for n in range(a.ndim) if n not in summed_a), *summed_a])
        b = permute_dims(b, [*summed_b, *(n for n in range(b.ndim) if n not in summed_b)])
        rows, columns = a.shape[: a.ndim - len(inner)], b.shape[len(inner) :]
        m, k, n = map(math.prod, (rows, inner, columns))
        product = matmul(reshape(astype(a, dtype), (m, k)), reshape(astype(b, dtype), (k, n)))
        return reshape(product, rows + columns)

    def reference(self, a: NumpyArray, b: NumpyArray) -> NumpyArray:
        return np.tensordot(*self.widened(a, b), (self.axes1, self.axes2))


class VectorProduct(Product):
    """A product of the vectors along `axis` of each input. The other axes broadcast."""

    axis: int = -1

    def vectors(self, a: Array, b: Array) -> tuple[Array, Array]:
        """The inputs with their vectors last. 16-bit floats widen, so that they round once."""
        dtype = self.result_dtype(a, b)
        works_in = compute_dtype(dtype) if is_float(dtype) else dtype
        u, v = (moveaxis(x, as_axis(self.name, self.axis, x.ndim), -1) for x in (a, b))
        if u.shape[-1] != v.shape[-1]:
            raise ShapeError(
                f"{self.name}: needs vectors of one length along axis {self.axis}, "
                f"got {a.shape} and {b.shape}"
            )
        broadcast(self.name, u.shape, v.shape)
        return astype(u, works_in), astype(v, works_in)


class Vecdot(VectorProduct):
    def compose(self, a: Array, b: Array) -> Array:
        u, v = self.vectors(a, b)
        u = conj(u) if is_complex(u.dtype) else u
        return astype(reduce.sum(u * v, -1), self.result_dtype(a, b))

    def reference(self, a: NumpyArray, b: NumpyArray) -> NumpyArray:
        u, v = (np.moveaxis(x, self.axis, -1) for x in self.widened(a, b))
        return np.asarray(np.vecdot(u, v))


class Cross(VectorProduct):
    def compose(self, a: Array, b: Array) -> Array:
        u, v = self.vectors(a, b)
        if u.shape[-1] != 3:
            raise ShapeError(f"{self.name}: needs 3 elements along axis {self.axis}, got {a.shape}")
        pairs = (1, 2), (2, 0), (0, 1)
        components = [u[..., i] * v[..., j] - u[..., j] * v[..., i] for i, j in pairs]
        return astype(stack(components, self.axis), self.result_dtype(a, b))

    def reference(self, a: NumpyArray, b: NumpyArray) -> NumpyArray:
        return np.cross(*self.widened(a, b), axis=self.axis)


class Outer(Product):
    def compose(self, a: Array, b: Array) -> Array:
        self.result_dtype(a, b)
        return reshape(a, (a.size, 1)) * reshape(b, b.size)

    def reference(self, a: NumpyArray, b: NumpyArray) -> NumpyArray:
        return np.outer(*self.widened(a, b))


class MatrixPower(Product):
    """By repeated squaring."""

    n: int

    def compose(self, x: Array) -> Array:
        dtype, n = self.result_dtype(x), as_int(self.name, "n", self.n)
        if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
            raise ShapeError(f"{self.name}: needs square matrices, got shape {x.shape}")
        if n < 0:
            raise UnsupportedError(f"{self.name}: gcops has no inverse, so needs n >= 0, got {n}")
        if n == 0:
            return broadcast_to(eye(x.shape[-1], dtype=dtype), x.shape)
        power = x
        for bit in f"{int(n):b}"[1:]:
            power = matmul(power, power)
            if bit == "1":
                power = matmul(power, x)
        return power

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.linalg.matrix_power(as_64_bit(x), self.n)


@memoized
def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[ShapeLike] = 2) -> Array:
    """Sums products over the last `axes` axes of `x1` and the first of `x2`, as one matmul.

    `axes` may also be a pair: the axes of `x1`, and those of `x2` that go with them.
    """
    a, b = array_operands("tensordot", (x1, x2))
    if not is_sequence(axes):
        count = as_int("tensordot", "axes", axes, minimum=0)
        if count > min(a.ndim, b.ndim):
            raise ShapeError(f"tensordot: can't sum {count} axes of {a.shape} and {b.shape}")
        return apply(Tensordot(tuple(range(-count, 0)), tuple(range(count))), a, b)
    pair = [as_ints("tensordot", "axis", each) for each in axes]  # type: ignore[union-attr]
    if len(pair) != 2:
        raise ArgumentError(f"tensordot: axes must be a number or a pair, got {axes}")
    return apply(Tensordot(*pair), a, b)


@memoized
def vecdot(x1: ArrayLike, x2: ArrayLike, /, axis: int = -1) -> Array:
    """The dot products along `axis`, with `x1` conjugated. The other axes broadcast."""
    return apply(Vecdot(as_int("vecdot", "axis", axis)), *array_operands("vecdot", (x1, x2)))


@memoized
def cross(x1: ArrayLike, x2: ArrayLike, /, axis: int = -1) -> Array:
    """The cross products of the 3-vectors along `axis`. The other axes broadcast."""
    return apply(Cross(as_int("cross", "axis", axis)), *array_operands("cross", (x1, x2)))


@memoized
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The matrix of each element of `x1` times each of `x2`. Both are flattened first."""
    return apply(Outer(), *array_operands("outer", (x1, x2)))


@memoized
def matrix_power(x: ArrayLike, n: int) -> Array:
    """Each square matrix times itself, with `n` factors in all. `n` is not negative."""
    return apply(MatrixPower(as_int("matrix_power", "n", n)), operand(x))
