"""Matrix multiplication by weights of a few bits, which stay packed."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.dtypes import FLOAT64, UINT8, NumpyArray, check_kind, common_dtype
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.operator import SplitAxes
from gcops.core.shapes import as_int, ceil_div
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import stand_in
from gcops.ops.linalg.epilogue import Epilogue, EpilogueOperator
from gcops.ops.linalg.gemm_kernel import GemmOperands, as_epilogue_input
from gcops.ops.linalg.matmul import present_operands, reference_matmul
from gcops.ops.linalg.quantized_kernel import Encoding, Weights, dispatch_quantized
from gcops.runtime.memoization import memoized

__all__ = ["QuantizedMatMul", "quantized_matmul"]

BITS = 2, 4, 8
BLOCK_MULTIPLE = 16


class QuantizedMatMul(EpilogueOperator):
    """Takes x, packed weights, their scales, and optionally their zero points."""

    bits: int = 4

    name = "quantized_matmul"
    foldable = False  # the reference would unpack a whole layer on the host

    def biases(self, inputs: int) -> int:
        return 0

    def infer(
        self,
        x: TensorInfo,
        weights: TensorInfo,
        scales: TensorInfo,
        zero_points: TensorInfo | None = None,
    ) -> TensorInfo:
        if as_int(self.name, "bits", self.bits) not in BITS:
            raise ArgumentError(f"{self.name}: bits must be 2, 4 or 8, got {self.bits}")
        check_kind(self.name, common_dtype(self.name, x.dtype, scales.dtype), "f")
        if x.dtype == FLOAT64 or weights.dtype != UINT8:
            raise DTypeError(
                f"{self.name}: needs floats of up to 32 bits and weights packed in uint8, "
                f"got {x.dtype} and {weights.dtype}"
            )
        block_size = weights.shape[-1] * 8 // self.bits if weights.ndim == 3 else 0
        if block_size == 0 or block_size % BLOCK_MULTIPLE:
            raise ShapeError(
                f"{self.name}: needs weights of (N, blocks, bytes), with a multiple of "
                f"{BLOCK_MULTIPLE} weights in a block; got {weights.shape} at {self.bits} bits"
            )
        columns, blocks, _ = weights.shape
        if not x.ndim or ceil_div(x.shape[-1], block_size) != blocks:
            raise ShapeError(
                f"{self.name}: the rows of x must end in the last of {blocks} blocks of "
                f"{block_size}, got {x.shape}"
            )
        if scales.shape != (columns, blocks):
            raise ShapeError(
                f"{self.name}: needs scales of shape {(columns, blocks)}, got {scales.shape}"
            )
        if zero_points is not None:
            self._check_zero_points(zero_points, scales)
        return dense_info((*x.shape[:-1], columns), x.dtype)

    def _check_zero_points(self, zero_points: TensorInfo, scales: TensorInfo) -> None:
        columns, blocks = scales.shape
        if zero_points.dtype not in (UINT8, scales.dtype):
            raise DTypeError(
                f"{self.name}: needs zero points in uint8 or {scales.dtype}, "
                f"got {zero_points.dtype}"
            )
        wanted = columns, ceil_div(blocks * self.bits, 8) if zero_points.dtype == UINT8 else blocks
        if zero_points.shape != wanted:
            raise ShapeError(
                f"{self.name}: needs {zero_points.dtype} zero points of shape {wanted}, "
                f"got {zero_points.shape}"
            )

    def reference(
        self, x: NumpyArray, weights: NumpyArray, scales: NumpyArray, *zero_points: NumpyArray
    ) -> NumpyArray:
        blocks = self._unscaled(weights, *zero_points) * scales.astype(np.float64)[..., None]
        matrix = blocks.reshape(len(blocks), math.prod(blocks.shape[1:]))[:, : x.shape[-1]]
        return reference_matmul(x, matrix.T)

    def _unscaled(self, weights: NumpyArray, zero_points: NumpyArray | None = None) -> NumpyArray:
        """For the reference: (N, blocks, block size) in float64."""
        levels = _unpacked(weights, self.bits).astype(np.float64)
        if zero_points is None:
            return levels - (1 << self.bits) // 2
        if zero_points.dtype == UINT8:
            zero_points = _unpacked(zero_points, self.bits)[:, : weights.shape[1]]
        return levels - zero_points.astype(np.float64)[..., None]

    def split_axes(self, *inputs: TensorInfo, **_: Any) -> Iterator[SplitAxes]:
        x, *parameters = inputs
        for axis in range(x.ndim - 1):
            yield axis, *(None for _ in parameters), axis
        yield None, *(0 if p.ndim > 1 else None for p in parameters), x.ndim - 1

    def weights(self, levels: View, scales: View, zero_points: View | None = None) -> Weights:
        return Weights(levels, scales, zero_points, self.bits, self._encoding(zero_points))

    def _encoding(self, zero_points: View | None) -> Encoding:
        if zero_points is None:
            return Encoding.SYMMETRIC
        is_packed = zero_points.dtype == UINT8
        return Encoding.PACKED_ZERO_POINTS if is_packed else Encoding.FLOAT_ZERO_POINTS

    def lower_with_epilogue(
        self, plan: Plan, inputs: Sequence[View], output: View, epilogue: Epilogue
    ) -> None:
        x, *parameters = inputs
        weights = self.weights(*parameters)
        lower_rows(plan, x, output, epilogue, lambda gemm: dispatch_quantized(plan, gemm, weights))


class CodebookMatMul(QuantizedMatMul):
    """Its 4-bit levels index a table of 16 numbers, which takes the place of the zero points.

    The first level of a byte is in its high bits, as bitsandbytes stores them.
    """

    name = "quantized_matmul"

    def _check_zero_points(self, zero_points: TensorInfo, scales: TensorInfo) -> None:
        assert (self.bits, zero_points.shape) == (4, (16,))

    def _unscaled(self, weights: NumpyArray, zero_points: NumpyArray | None = None) -> NumpyArray:
        assert zero_points is not None
        return zero_points.astype(np.float64)[_unpacked(weights << 4 | weights >> 4, 4)]

    def _encoding(self, zero_points: View | None) -> Encoding:
        return Encoding.CODEBOOK


def _unpacked(packed: NumpyArray, bits: int) -> NumpyArray:
    levels: NumpyArray = packed[..., None] >> np.arange(0, 8, bits, dtype=UINT8) & (1 << bits) - 1
    return levels.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)


def lower_rows(
    plan: Plan, x: View, output: View, epilogue: Epilogue, dispatch: Callable[[GemmOperands], None]
) -> None:
    """Has `dispatch` compute `output` as one GEMM of all the rows of `x`, each contiguous."""
    rows, k, columns = math.prod(x.shape[:-1]), x.shape[-1], output.shape[-1]
    a, shape = plan.reshape(x, (1, 1, rows, k)), (1, 1, rows, columns)
    if k > 1 and a.strides[-1] != 1:
        a = plan.contiguous(a)
    info = output.info.reshaped(shape)
    in_place = info is not None and (columns == 1 or info.strides[-1] == 1)
    c = output.reshaped(*shape) if in_place else plan.empty(shape, output.dtype)
    inputs = tuple(
        as_epilogue_input(plan, plan.reshape(e.broadcast_to(output.shape), shape))
        for e in epilogue.inputs
    )
    b = stand_in((1, 1, k, columns), x.dtype)
    dispatch(GemmOperands(a, b, c, epilogue._replace(inputs=inputs)))
    if not in_place:
        plan.copy(c.reshaped(*output.shape), output)


@memoized
def quantized_matmul(
    x: ArrayLike,
    weights: ArrayLike,
    scales: ArrayLike,
    zero_points: ArrayLike | None = None,
    bits: int = 4,
) -> Array:
    """`x @ w.T` for x of (..., K), where `w = (level - zero_point) * scale` stays packed.

    The N rows of `w` are cut into blocks of a multiple of 16 levels, and the last may pass K.
    `weights` is uint8 of (N, blocks, bytes in a block), with the first level of a byte in its
    lowest 2, 4 or 8 `bits`. `scales` is (N, blocks), in the dtype of `x`. `zero_points` is like
    `scales`, or uint8 with each row packed as the levels are, or by default `2 ** (bits - 1)`.
    That is the layout of ONNX Runtime's MatMulNBits. Sums are in float32.
    """
    return apply(QuantizedMatMul(bits), *present_operands(x, weights, scales, zero_points))
