"""Linear quantization, and the matrix multiplications and convolutions of quantized tensors."""

from typing import Unpack

import numpy as np

import gcops as gc
from gcops.core.array import Array, HostArray
from gcops.core.backend import apply, constant_of
from gcops.core.dtypes import (
    FLOAT8S,
    FLOAT32,
    INT32,
    DType,
    compute_dtype,
    is_float,
    wider_float,
)
from gcops.core.errors import ShapeError
from gcops.core.shapes import as_axis, ceil_div, replaced
from gcops.onnx.converters.nn.conv import ConvAttributes, conv_options
from gcops.onnx.registry import converter
from gcops.ops.linalg.block_quantization import LEVEL_TYPES, DequantizeBlocks, repeat_blocks
from gcops.ops.linalg.integer_products import integer_conv, integer_matmul


def _per_block(parameter: Array, x: Array, axis: int, block_size: int) -> Array:
    """A scale or zero point of the tensor, of each slice or of each block, with its shape checked.

    It broadcasts to `x`, except along an axis of blocks.
    """
    if parameter.size == 1 and not block_size:
        return gc.reshape(parameter, ())
    axis = as_axis("quantization", axis, x.ndim)
    extent = x.shape[axis]
    wanted = replaced(x.shape, axis, ceil_div(extent, block_size)) if block_size else (extent,)
    if parameter.shape != wanted:
        raise ShapeError(f"needs scales and zero points of shape {wanted}, got {parameter.shape}")
    return parameter if block_size else gc.reshape(parameter, (extent, *[1] * (x.ndim - axis - 1)))


def _per_axis(parameter: Array, x: Array, axis: int, block_size: int = 0) -> Array:
    """Like `_per_block`, but ready to broadcast."""
    parameter = _per_block(parameter, x, axis, block_size)
    if not block_size:
        return parameter
    return repeat_blocks(parameter, axis % x.ndim, block_size, x.shape[axis])


def _dequantized_matrix(
    x: Array, scale: Array, zero_point: Array | None, axis: int, block_size: int
) -> Array:
    """As one operator, which a matmul or a lookup after it can see through."""
    zero: Array = HostArray(np.zeros((), x.dtype))
    if zero_point is not None:
        zero = _per_block(zero_point, x, axis, block_size)
    parameters = _per_block(scale, x, axis, block_size), zero
    block_shape = x.shape
    if block_size:
        block_shape = replaced((1, 1), axis % 2, block_size)
    elif any(p.ndim for p in parameters):
        block_shape = replaced(x.shape, axis % 2, 1)
    matrices = (gc.reshape(p, (1, 1, *p.shape)[-2:]) for p in parameters)
    return apply(DequantizeBlocks(block_shape), x, *matrices)


@converter("QuantizeLinear")
def quantize_linear(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
    precision: DType | None = None,
    saturate: bool = True,
) -> Array:
    if precision is None:
        precision = scale.dtype if is_float(scale.dtype) else FLOAT32
    x, scale = gc.astype(x, precision), _per_axis(gc.astype(scale, precision), x, axis, block_size)
    zero = 0 if zero_point is None else _per_axis(zero_point, x, axis, block_size)
    dtype = output_dtype if zero_point is None else zero_point.dtype
    if saturate or dtype is None or dtype not in FLOAT8S:
        return gc.quantize_linear(x, scale, zero, output_dtype)
    x, scale = (gc.astype(y, compute_dtype(precision)) for y in (x, scale))
    return gc.astype(x / scale - (0 - gc.astype(zero, x.dtype)), dtype)  # this keeps -0


@converter("DequantizeLinear")
def dequantize_linear(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
) -> Array:
    precision = scale.dtype if is_float(scale.dtype) else FLOAT32
    dtype = precision if output_dtype is None else output_dtype
    scale = gc.astype(scale, wider_float(dtype, precision))
    if x.ndim == 2 and x.dtype in LEVEL_TYPES and constant_of(x) is not None and x.size:
        return gc.astype(_dequantized_matrix(x, scale, zero_point, axis, block_size), dtype)
    scale = _per_axis(scale, x, axis, block_size)
    zero = 0 if zero_point is None else _per_axis(zero_point, x, axis, block_size)
    return gc.astype(gc.dequantize_linear(x, scale, zero), dtype)


@converter("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Array) -> tuple[Array, ...]:
    return gc.dynamic_quantize_linear(x)


def _per_matrix_axis(parameter: Array, x: Array, axis: int) -> Array:
    """Like `_per_axis`, but the parameters of a batch of matrices broadcast as they are."""
    return parameter if parameter.ndim > 1 else _per_axis(parameter, x, axis)


def matmul_scale(a: Array, a_scale: Array, b: Array, b_scale: Array) -> Array:
    """The scale of the product of `a` and `b`, in float32."""
    rows, columns = _per_matrix_axis(a_scale, a, -2), _per_matrix_axis(b_scale, b, -1)
    return gc.astype(rows, FLOAT32) * gc.astype(columns, FLOAT32)


def _requantized(sums: Array, scale: Array, y_scale: Array, y_zero_point: Array) -> Array:
    y_scale = _per_matrix_axis(gc.astype(y_scale, FLOAT32), sums, -2)
    factor = scale / y_scale
    levels = sums * factor if is_float(sums.dtype) else gc.dequantize_linear(sums, factor)
    return gc.quantize_linear(levels, 1, _per_matrix_axis(y_zero_point, sums, -2))


@converter("MatMulInteger")
def matmul_integer(
    a: Array, b: Array, a_zero_point: Array | None = None, b_zero_point: Array | None = None
) -> Array:
    a_zero = None if a_zero_point is None else _per_matrix_axis(a_zero_point, a, -2)
    return integer_matmul(a, b, a_zero, b_zero_point)


@converter("QLinearMatMul")
def qlinear_matmul(
    a: Array,
    a_scale: Array,
    a_zero_point: Array,
    b: Array,
    b_scale: Array,
    b_zero_point: Array,
    y_scale: Array,
    y_zero_point: Array,
) -> Array:
    if a.dtype in FLOAT8S or b.dtype in FLOAT8S:
        rows = gc.dequantize_linear(a, 1, _per_matrix_axis(a_zero_point, a, -2))
        sums = rows @ gc.dequantize_linear(b, 1, _per_matrix_axis(b_zero_point, b, -1))
    else:
        sums = matmul_integer(a, b, a_zero_point, b_zero_point)
    return _requantized(sums, matmul_scale(a, a_scale, b, b_scale), y_scale, y_zero_point)


@converter("ConvInteger")
def conv_integer(
    x: Array,
    weights: Array,
    x_zero_point: Array | None = None,
    w_zero_point: Array | None = None,
    **attributes: Unpack[ConvAttributes],
) -> Array:
    options = conv_options(attributes, weights)
    if x_zero_point is None or x_zero_point.size == 1:
        return integer_conv(x, weights, x_zero_point, w_zero_point, **options)
    # ONNX allows only one, so the 8-bit kernel does not take one for each channel.
    x = gc.astype(x, INT32) - _per_axis(gc.astype(x_zero_point, INT32), x, 1)
    weights = gc.astype(weights, INT32)
    if w_zero_point is not None:
        weights = weights - _per_axis(gc.astype(w_zero_point, INT32), weights, 0)
    return gc.conv(x, weights, **options)


@converter("QLinearConv")
def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero_point: Array,
    weights: Array,
    w_scale: Array,
    w_zero_point: Array,
    y_scale: Array,
    y_zero_point: Array,
    bias: Array | None = None,
    **attributes: Unpack[ConvAttributes],
) -> Array:
    sums = conv_integer(x, weights, x_zero_point, w_zero_point, **attributes)
    if bias is not None:
        sums = sums + _per_axis(bias, sums, 1)
    return _requantized(sums, x_scale * _per_axis(w_scale, sums, 1), y_scale, y_zero_point)
