"""Products of 8-bit integers with float results. The graph's passes fuse their parts again."""

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import FLOAT32, INT8, UINT8
from gcops.onnx.converters.quantized import matmul_integer, matmul_scale
from gcops.onnx.registry import converter


@converter("com.microsoft.MatMulIntegerToFloat", dtypes=[INT8, UINT8])
def matmul_integer_to_float(
    a: Array,
    b: Array,
    a_scale: Array,
    b_scale: Array,
    a_zero_point: Array | None = None,
    b_zero_point: Array | None = None,
    bias: Array | None = None,
) -> Array:
    sums = matmul_integer(a, b, a_zero_point, b_zero_point)
    y = gc.dequantize_linear(sums, matmul_scale(a, a_scale, b, b_scale))
    return gc.astype(y if bias is None else y + gc.astype(bias, FLOAT32), a_scale.dtype)


@converter("com.microsoft.DynamicQuantizeMatMul", dtypes=[FLOAT32])
def dynamic_quantize_matmul(
    a: Array, b: Array, b_scale: Array, b_zero_point: Array | None = None, bias: Array | None = None
) -> Array:
    levels, a_scale, a_zero_point = gc.dynamic_quantize_linear(a)
    return matmul_integer_to_float(levels, b, a_scale, b_scale, a_zero_point, b_zero_point, bias)
