"""Matrix products and convolutions."""

import math
from typing import Literal, TypeAlias

import gcops as gc
from gcops.core.array import Array
from gcops.core.errors import ShapeError
from gcops.core.shapes import Shape
from gcops.onnx.registry import converter

AutoPad: TypeAlias = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]


@converter("MatMul")
def matmul(a: Array, b: Array) -> Array:
    return gc.matmul(a, b)


@converter("Gemm")
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float,
    beta: float,
    transA: bool,  # noqa: N803
    transB: bool,  # noqa: N803
) -> Array:
    if a.ndim == 2:
        return gc.gemm(a, b, c, alpha, beta, transA, transB)
    # From opset 29 on, `a` is any number of rows along its last axis.
    a = gc.matrix_transpose(a) if transA and a.ndim > 1 else a
    shape = (*a.shape[:-1], b.shape[0 if transB else 1])
    if c is not None and c.ndim > 1:
        c = _as_rows(gc.broadcast_to(c, shape))
    return gc.reshape(gc.gemm(_as_rows(a), b, c, alpha, beta, False, transB), shape)


def _as_rows(x: Array) -> Array:
    return gc.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))


def _check_kernel(kernel_shape: Shape | None, weights: Array) -> None:
    if kernel_shape not in (None, weights.shape[2:]):
        raise ShapeError(f"kernel_shape is {kernel_shape}, but the weights are {weights.shape}")


@converter("Conv")
def conv(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad,
    dilations: Shape = (),
    group: int,
    kernel_shape: Shape | None = None,
    pads: Shape = (),
    strides: Shape = (),
) -> Array:
    _check_kernel(kernel_shape, weights)
    padding = (pads or 0) if auto_pad == "NOTSET" else auto_pad.lower()
    return gc.conv(x, weights, bias, strides or 1, padding, dilations or 1, group)


@converter("ConvTranspose")
def conv_transpose(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    auto_pad: AutoPad,
    dilations: Shape = (),
    group: int,
    kernel_shape: Shape | None = None,
    output_padding: Shape = (),
    output_shape: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Array:
    _check_kernel(kernel_shape, weights)
    rank = x.ndim - 2
    strides, dilations = strides or (1,) * rank, dilations or (1,) * rank
    more = output_padding or (0,) * rank
    if not output_shape and auto_pad.startswith("SAME"):
        output_shape = tuple(n * stride for n, stride in zip(x.shape[2:], strides, strict=True))
    if output_shape:
        axes = x.shape[2:], strides, weights.shape[2:], dilations, more, output_shape[-rank:]
        excess = [
            (n - 1) * stride + (size - 1) * dilation + 1 + extra - wanted
            for n, stride, size, dilation, extra, wanted in zip(*axes, strict=True)
        ]
        # What is too much is cut from both ends; what is too little is added at the far one.
        more = tuple(extra + max(-n, 0) for extra, n in zip(more, excess, strict=True))
        smaller, larger = ([max(n + odd, 0) // 2 for n in excess] for odd in (0, 1))
        pads = (*smaller, *larger) if auto_pad == "SAME_UPPER" else (*larger, *smaller)
    return gc.conv_transpose(x, weights, bias, strides, pads or 0, dilations, group, more)
