"""Matrix multiplication: matmul, gemm and linear."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype, kind_of
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.operator import SplitAxes
from gcops.core.shapes import Shape, broadcast, merge_axes
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split, stand_in
from gcops.ops.linalg.epilogue import Epilogue, EpilogueOperator
from gcops.ops.linalg.gemm_kernel import GemmOperands, as_epilogue_input, dispatch_gemm
from gcops.ops.linalg.operands import repacked
from gcops.ops.movement.views import matrix_transpose
from gcops.runtime.memoization import memoized

__all__ = ["Gemm", "Linear", "MatMul", "gemm", "linear", "matmul"]


def reference_matmul(a: NumpyArray, b: NumpyArray) -> NumpyArray:
    """For references: floats are summed in float64."""
    dtype = {"f": np.float64, "c": np.complex128}.get(kind_of(a.dtype), a.dtype)
    return np.asarray(np.matmul(a.astype(dtype), b.astype(dtype)))


class MatMul(EpilogueOperator):
    """As NumPy's matmul. A third input is a bias, which broadcasts to the result."""

    name = "matmul"

    def infer(self, a: TensorInfo, b: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        dtype = common_dtype(self.name, a.dtype, b.dtype, (bias or a).dtype)
        check_kind(self.name, dtype, "iufc")
        if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
            raise ShapeError(
                f"matmul: the rows of a must be as long as the columns of b, got {a.shape} "
                f"and {b.shape}"
            )
        columns = b.shape[-1:] if b.ndim > 1 else ()
        shape = (*broadcast(self.name, a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns)
        if bias and broadcast(self.name, shape, bias.shape) != shape:
            raise ShapeError(f"matmul: the bias, {bias.shape}, must broadcast to {shape}")
        return dense_info(shape, dtype)

    def reference(self, a: NumpyArray, b: NumpyArray, bias: NumpyArray | None = None) -> NumpyArray:
        return reference_matmul(a, b) + (0 if bias is None else bias)

    def split_axes(self, *inputs: TensorInfo, **_: Any) -> Iterator[SplitAxes]:
        a, b, *bias = inputs
        rank = self.infer(a, b).ndim
        batch = max(a.ndim, b.ndim, 2) - 2
        absent = -1  # any negative axis: the operand is not split
        for axis in range(rank):
            if axis < batch:
                own = [axis - batch + x.ndim - 2 for x in (a, b)]
            elif axis == batch and a.ndim > 1:  # M
                own = [a.ndim - 2, absent]
            else:  # N
                own = [absent, b.ndim - 1]
            axes = *own, *(axis - rank + x.ndim for x in bias), axis
            yield tuple(n if n >= 0 else None for n in axes)

    def lower_with_epilogue(
        self, plan: Plan, inputs: Sequence[View], output: View, epilogue: Epilogue
    ) -> None:
        a, b, *bias = inputs
        if bias:
            epilogue = epilogue.with_bias(*bias)
        a = a if a.ndim > 1 else a.reshaped(1, a.size)
        b = b if b.ndim > 1 else b.reshaped(b.size, 1)
        batch = broadcast(self.name, a.shape[:-2], b.shape[:-2])
        rows, columns = a.shape[-2], b.shape[-1]
        if math.prod(b.shape[:-2]) == 1:
            # One matrix for all batches, so their rows form a single tall matrix.
            batch, rows = (), math.prod(a.shape[:-1])
            a, b = plan.reshape(a, (rows, a.shape[-1])), b.reshaped(*b.shape[-2:])
        elif len(batch) > 2 and not all(plan.fits(x) for x in _expanded(batch, a, b)):
            self._lower_in_parts(plan, batch, a, b, output, epilogue)
            return
        a, b = repacked(plan, a, columns, is_right=False), repacked(plan, b, rows, is_right=True)

        # The kernels store contiguous rows, over two batch axes. Other outputs take a copy.
        shape = (*batch, rows, columns)
        info = output.info.reshaped(shape)
        if info is not None and (columns == 1 or info.strides[-1] == 1):
            c = output.seen_as(info)
        else:
            c = plan.empty(shape, output.dtype)
        operands = [x.broadcast_to((*batch, *x.shape[-2:])) for x in (a, b)]
        if len(batch_axes([*operands, c])) > 2:
            # An empty operand counts as contiguous, whatever its strides.
            operands = [
                plan.contiguous(x) if x.size else plan.empty(x.shape, x.dtype) for x in operands
            ]
            c = plan.empty(shape, output.dtype)

        batches = (1, *batch_axes([*operands, c]))[-2:]
        a, b, target = (x.reshaped(*batches, *x.shape[-2:]) for x in (*operands, c))
        epilogue_inputs = tuple(
            as_epilogue_input(plan, plan.reshape(x.broadcast_to(output.shape), target.shape))
            for x in epilogue.inputs
        )
        self.dispatch(plan, GemmOperands(a, b, target, epilogue._replace(inputs=epilogue_inputs)))
        if c.buffer is not output.buffer:
            plan.copy(c.reshaped(*output.shape), output)

    def _lower_in_parts(
        self, plan: Plan, batch: Shape, a: View, b: View, output: View, epilogue: Epilogue
    ) -> None:
        """Past two batch axes a broadcast operand may be copied out, which must fit a binding."""
        operands = [x.broadcast_to((*batch, *x.shape[-2:])) for x in (a, b)]
        terms = [x.broadcast_to(output.shape) for x in epilogue.inputs]
        for part in split(plan, batch, lambda part: _expanded(part.shape, a, b)):
            sliced = Epilogue(epilogue.expression, tuple(map(part.of, terms)))
            MatMul.lower_with_epilogue(
                self, plan, [*map(part.of, operands)], part.of(output), sliced
            )

    def dispatch(self, plan: Plan, gemm: GemmOperands) -> None:
        dispatch_gemm(plan, gemm)


def _expanded(batch: Shape, *operands: View) -> list[View]:
    return [stand_in((*batch, *x.shape[-2:]), x.dtype) for x in operands]


def batch_axes(views: Sequence[View]) -> Shape:
    """The extents of the fewest batch axes that address all of `views`. Kernels take two."""
    return merge_axes(views[0].shape[:-2], [view.strides[:-2] for view in views])[0]


class Gemm(Composite):
    """`alpha * a @ b + beta * c` for matrices, of which `a` and `b` may be transposed first."""

    alpha: float = 1.0
    beta: float = 1.0
    transpose_a: bool = False
    transpose_b: bool = False
    takes_complex = True

    def compose(self, a: Array, b: Array, c: Array | None = None) -> Array:
        if a.ndim != 2 or b.ndim != 2:
            raise ShapeError(f"gemm: needs two matrices, got {a.shape} and {b.shape}")
        if kind_of(a.dtype) not in "fc" and (self.alpha % 1 or self.beta % 1):
            raise ArgumentError(f"gemm: integers need whole factors, got {self.alpha}, {self.beta}")
        a = matrix_transpose(a) if self.transpose_a else a
        b = matrix_transpose(b) if self.transpose_b else b
        if c is None or self.beta == 0:
            return _scaled(matmul(a, b), self.alpha)
        MatMul().validate(a.info, b.info, c.info)
        if self.alpha == 1:
            return apply(MatMul(), a, b, _scaled(c, self.beta))
        return _scaled(matmul(a, b), self.alpha) + _scaled(c, self.beta)

    def reference(self, a: NumpyArray, b: NumpyArray, c: NumpyArray | None = None) -> NumpyArray:
        product = reference_matmul(a.T if self.transpose_a else a, b.T if self.transpose_b else b)
        alpha, beta = np.array([self.alpha, self.beta]).astype(product.dtype)
        result: NumpyArray = alpha * product + (0 if c is None or beta == 0 else beta * c)
        return result


def _scaled(x: Array, factor: float) -> Array:
    return x if factor == 1 else x * factor


class Linear(Composite):
    """A fully connected layer. The weights are (outputs, inputs)."""

    takes_complex = True

    def compose(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        if weights.ndim != 2 or x.shape[-1:] != weights.shape[1:]:
            raise ShapeError(
                f"linear: needs x of (..., I) and weights of (O, I), got {x.shape}, {weights.shape}"
            )
        return apply(MatMul(), x, matrix_transpose(weights), *present_operands(bias))

    def reference(
        self, x: NumpyArray, weights: NumpyArray, bias: NumpyArray | None = None
    ) -> NumpyArray:
        return reference_matmul(x, weights.T) + (0 if bias is None else bias)


def present_operands(*inputs: ArrayLike | None) -> list[Array]:
    """The inputs as operands, without the optional ones that were left out."""
    return [operand(x) for x in inputs if x is not None]


_MATMUL = MatMul()


def matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """`a @ b`, as in NumPy. float16 accumulates in float32, and integers wrap."""
    return apply(_MATMUL, operand(a), operand(b))


@memoized
def gemm(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Array:
    """`alpha * a @ b + beta * c` for matrices, of which `a` and `b` may be transposed first."""
    return apply(Gemm(alpha, beta, transpose_a, transpose_b), *present_operands(a, b, c))


@memoized
def linear(x: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = None) -> Array:
    """A fully connected layer: `x @ weights.T + bias`."""
    return apply(Linear(), *present_operands(x, weights, bias))
