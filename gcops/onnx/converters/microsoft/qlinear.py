"""The operators of static quantization. Each dequantizes, computes in floats and quantizes."""

from typing import Any, TypedDict, Unpack

import gcops as gc
from gcops.core.array import Array
from gcops.core.errors import ArgumentError
from gcops.core.shapes import Shape
from gcops.onnx.converters.microsoft.fused import channels_first, channels_last
from gcops.onnx.converters.nn.conv import AutoPad
from gcops.onnx.converters.nn.pool import global_pool, pool
from gcops.onnx.converters.nn.softmax import softmax
from gcops.onnx.converters.quantized import dequantize_linear, matmul_integer, quantize_linear
from gcops.onnx.registry import converter


@converter("com.microsoft.DequantizeLinear")
def dequantized(x: Array, scale: Array, zero_point: Array | None = None, *, axis: int = 1) -> Array:
    return dequantize_linear(x, scale, zero_point, axis=axis)


@converter("com.microsoft.QuantizeLinear")
def quantized(x: Array, scale: Array, zero_point: Array | None = None, *, axis: int = 1) -> Array:
    return quantize_linear(x, scale, zero_point, axis=axis)


def _like(x: Array, values: Array, scale: Array, zero_point: Array | None) -> Array:
    """`values`, quantized to the dtype of `x`."""
    return quantize_linear(values, scale, zero_point, output_dtype=x.dtype)


@converter("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def binary(
    a: Array,
    a_scale: Array,
    a_zero_point: Array | None,
    b: Array,
    b_scale: Array,
    b_zero_point: Array | None,
    scale: Array,
    zero_point: Array | None = None,
    *,
    operator: str,
) -> Array:
    function = gc.add if operator == "QLinearAdd" else gc.multiply
    y = function(dequantized(a, a_scale, a_zero_point), dequantized(b, b_scale, b_zero_point))
    return _like(a, y, scale, zero_point)


@converter("com.microsoft.QLinearSigmoid", "com.microsoft.QLinearLeakyRelu")
def activation(
    x: Array,
    x_scale: Array,
    x_zero_point: Array | None,
    scale: Array,
    zero_point: Array | None = None,
    *,
    alpha: float = 0.01,
    operator: str,
) -> Array:
    values = dequantized(x, x_scale, x_zero_point)
    y = gc.sigmoid(values) if operator == "QLinearSigmoid" else gc.leaky_relu(values, alpha)
    return _like(x, y, scale, zero_point)


# Its attribute `opset` repeats the model's.
@converter("com.microsoft.QLinearSoftmax", ignores=["opset"])
def qlinear_softmax(
    x: Array,
    x_scale: Array,
    x_zero_point: Array | None,
    scale: Array,
    zero_point: Array,
    *,
    axis: int = -1,
    opset: int,
) -> Array:
    y = softmax(dequantized(x, x_scale, x_zero_point), axis=axis, opset=opset, operator="Softmax")
    return _like(x, y, scale, zero_point)


class PoolAttributes(TypedDict, total=False):
    auto_pad: AutoPad
    ceil_mode: bool
    channels_last: bool
    count_include_pad: bool
    kernel_shape: Shape
    pads: Shape
    strides: Shape


@converter("com.microsoft.QLinearAveragePool", "com.microsoft.QLinearGlobalAveragePool")
def average_pool(
    x: Array,
    x_scale: Array,
    x_zero_point: Array | None,
    scale: Array,
    zero_point: Array | None = None,
    *,
    operator: str,
    **attributes: Unpack[PoolAttributes],
) -> Array:
    window: dict[str, Any] = {"auto_pad": "NOTSET", **attributes}
    is_last = window.pop("channels_last", False)
    values = dequantized(channels_first(x) if is_last else x, x_scale, x_zero_point)
    if operator == "QLinearGlobalAveragePool":
        y = global_pool(values, operator="GlobalAveragePool")
    else:
        y = pool(values, **window, operator="AveragePool", outputs=1)  # type: ignore[assignment]
    return _like(x, channels_last(y) if is_last else y, scale, zero_point)


@converter("com.microsoft.QLinearConcat")
def concat(scale: Array, zero_point: Array, *triples: Array, axis: int) -> Array:
    if not triples or len(triples) % 3:
        raise ArgumentError("needs a tensor, a scale and a zero point for each part")
    parts = [dequantized(*triples[n : n + 3]) for n in range(0, len(triples), 3)]
    return gc.concat([quantized(x, scale, zero_point) for x in parts], axis)


@converter("com.microsoft.QLinearWhere")
def where(
    condition: Array,
    x: Array,
    x_scale: Array,
    x_zero_point: Array,
    y: Array,
    y_scale: Array,
    y_zero_point: Array,
    scale: Array,
    zero_point: Array,
) -> Array:
    choices = dequantized(x, x_scale, x_zero_point), dequantized(y, y_scale, y_zero_point)
    return quantized(gc.where(condition, *choices), scale, zero_point)


@converter("com.microsoft.QGemm")
def gemm(
    a: Array,
    a_scale: Array,
    a_zero_point: Array,
    b: Array,
    b_scale: Array,
    b_zero_point: Array,
    c: Array | None = None,
    scale: Array | None = None,
    zero_point: Array | None = None,
    *,
    alpha: float = 1.0,
    transA: bool = False,  # noqa: N803
    transB: bool = False,  # noqa: N803
) -> Array:
    """Without a scale for it, the result stays in floats."""
    a, b = gc.matrix_transpose(a) if transA else a, gc.matrix_transpose(b) if transB else b
    sums = matmul_integer(a, b, a_zero_point, b_zero_point)
    y = gc.dequantize_linear(sums if c is None else sums + c, a_scale * b_scale * alpha)
    return y if scale is None else _like(a, y, scale, zero_point)
