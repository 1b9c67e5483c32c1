"""Matmuls and convolutions of 8-bit integers less their zero points, with exact int32 sums."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, HostArray
from gcops.core.backend import apply, constant_of
from gcops.core.dtypes import FLOAT32, INT32, NumpyArray, common_dtype
from gcops.core.errors import DTypeError, ShapeError
from gcops.core.shapes import Shape, broadcast, replaced
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View, transposed
from gcops.lowering.plan import Plan
from gcops.ops.linalg.epilogue import Epilogue, EpilogueOperator
from gcops.ops.linalg.gemm_kernel import GemmOperands
from gcops.ops.linalg.integer_kernel import dispatch_integer_gemm
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.movement.reshape import reshape
from gcops.ops.nn.conv import Conv
from gcops.ops.nn.conv_kernel import (
    ConvOperands,
    as_image,
    gemm_operands,
    grouped_filters,
    without_idle_window,
)


class IntegerProduct(EpilogueOperator):
    """Takes two operands and their zero points. If `scaled`, it takes three more and gives float32:
    an int32 bias, which is added first, and two scales, of which the first is a scalar.

    All but the operands broadcast to the result.
    """

    symmetric: bool = False  # the second zero point is known to be 0
    scaled: bool = False

    def channel_axis(self, rank: int) -> int:
        """The axis of the result along which the second operand's columns or filters lie."""
        raise NotImplementedError

    def exact_sums(self, a: Any, b: Any, a_zero: Any, b_zero: Any) -> NumpyArray:
        """For the reference."""
        raise NotImplementedError

    def biases(self, inputs: int) -> int:
        return 0

    def infer(self, *inputs: Any, **_: Any) -> TensorInfo:
        a, b, *parameters = inputs
        for x, zero in zip((a, b), parameters, strict=False):
            if common_dtype(self.name, x.dtype, zero.dtype) not in (np.int8, np.uint8):
                raise DTypeError(f"{self.name}: needs int8 or uint8, got {x.dtype}")
        sums = super().infer(a.dense(INT32), b.dense(INT32))
        assert isinstance(sums, TensorInfo)
        return sums.dense(FLOAT32) if self.scaled else sums

    def reference(self, *inputs: Any, **_: Any) -> NumpyArray:
        sums = self.exact_sums(*(x.astype(INT32) for x in inputs[:4]))
        if not self.scaled:
            return sums
        bias, a_scale, b_scale = inputs[4:]
        return np.asarray((sums + bias).astype(FLOAT32) * (a_scale * b_scale))

    def lower_with_epilogue(
        self, plan: Plan, inputs: Sequence[View], output: View, epilogue: Epilogue
    ) -> None:
        # As inputs of the epilogue, the parameters are split and reshaped along with the output.
        epilogue = epilogue._replace(inputs=(*inputs[2:], *epilogue.inputs))
        super().lower_with_epilogue(plan, inputs[:2], output, epilogue)

    def dispatch(self, plan: Plan, gemm: GemmOperands) -> None:
        dispatch_integer_gemm(plan, gemm, self.scaled, self.symmetric)


class IntegerMatMul(IntegerProduct, MatMul):
    name = "integer_matmul"

    def channel_axis(self, rank: int) -> int:
        return rank - 1

    def exact_sums(self, a: Any, b: Any, a_zero: Any, b_zero: Any) -> NumpyArray:
        return np.asarray((a - a_zero) @ (b - b_zero))


class IntegerConv(IntegerProduct, Conv):
    def channel_axis(self, rank: int) -> int:
        return 1

    def exact_sums(self, a: Any, b: Any, a_zero: Any, b_zero: Any) -> NumpyArray:
        return Conv.reference(self, a - a_zero, b - b_zero[..., None])

    def lower_part(self, plan: Plan, operands: ConvOperands) -> None:
        filters = grouped_filters(plan, operands)
        _, groups, outputs, inputs, taps = filters.shape
        columns = plan.contiguous(filters.permuted((0, 1, 2, 4, 3)))
        b = transposed(columns.reshaped(1, groups, outputs, taps * inputs))
        with gemm_operands(plan, operands, as_image(plan, operands), b, planar=False) as gemm:
            self.dispatch(plan, without_idle_window(gemm))


def integer_matmul(a: Array, b: Array, a_zero: Array | None, b_zero: Array | None) -> Array:
    """`(a - a_zero) @ (b - b_zero)`. A zero point broadcasts to its operand, and not along K."""
    shape = MatMul().infer(a.info.dense(INT32), b.info.dense(INT32)).shape
    a = a if a.ndim > 1 else reshape(a, (1, a.size))
    b = b if b.ndim > 1 else reshape(b, (b.size, 1))
    a_zero = _zero_point(a, a_zero, replaced(a.shape, a.ndim - 1, 1))
    b_zero = _zero_point(b, b_zero, replaced(b.shape, b.ndim - 2, 1))
    sums = apply(IntegerMatMul(symmetric=_is_zero(b_zero)), a, b, a_zero, b_zero)
    return sums if sums.ndim == len(shape) else reshape(sums, shape)


def integer_conv(
    x: Array, weights: Array, x_zero: Array | None, weights_zero: Array | None, **options: Any
) -> Array:
    """Like `conv`, with its options. `weights_zero` is a scalar, or has one for each filter."""
    x_zero = _zero_point(x, x_zero, ())
    weights_zero = _zero_point(weights, weights_zero, weights.shape[:1])
    weights_zero = reshape(weights_zero, (weights_zero.size, *[1] * (weights.ndim - 2)))
    op = IntegerConv(**options, symmetric=_is_zero(weights_zero))
    return apply(op, x, weights, x_zero, weights_zero)


def _zero_point(x: Array, zero: Array | None, shape: Shape) -> Array:
    if zero is None:
        return HostArray(np.zeros((), x.dtype))
    if zero.size == 1:
        return reshape(zero, ())
    if broadcast("the zero point", zero.shape, shape) != shape:
        raise ShapeError(f"needs a zero point that broadcasts to {shape}, got {zero.shape}")
    return zero


def _is_zero(x: Array) -> bool:
    known = constant_of(x)
    return known is not None and not known.values.any()
