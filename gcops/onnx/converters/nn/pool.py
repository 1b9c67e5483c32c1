"""Pooling."""

import math
from collections.abc import Sequence

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.dtypes import INT64
from gcops.core.errors import ShapeError
from gcops.core.shapes import Shape
from gcops.onnx.converters.nn.conv import AutoPad
from gcops.onnx.converters.reduction import lp_norm
from gcops.onnx.registry import converter, ints
from gcops.ops.nn.pool import MaxPoolIndices, SumPool
from gcops.ops.nn.window import Pads, per_axis


@converter("MaxPool", "AveragePool", "LpPool")
def pool(
    x: Array,
    *,
    kernel_shape: Shape,
    auto_pad: AutoPad,
    strides: Shape = (1,),
    pads: Shape = (0,),
    dilations: Shape = (1,),
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    storage_order: bool = False,
    p: int = 2,
    operator: str,
    outputs: int,
) -> Array | Sequence[Array]:
    padding: Pads = pads if auto_pad == "NOTSET" else auto_pad.lower()
    window = kernel_shape, strides, padding, dilations, ceil_mode
    if operator == "AveragePool":
        return gc.average_pool(x, *window, count_include_pad)
    if operator == "LpPool":
        return lp_norm(x, p, lambda terms: apply(SumPool(*window), terms))
    maxima = gc.max_pool(x, *window)
    if outputs == 1:
        return maxima
    starts = gc.arange(math.prod(x.shape[:2]), dtype=INT64) * math.prod(x.shape[2:])
    starts = gc.reshape(starts, (*x.shape[:2], *(1,) * (x.ndim - 2)))
    return maxima, apply(MaxPoolIndices(*window, storage_order), x) + starts


@converter("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(x: Array, *, p: int = 2, operator: str) -> Array:
    axes = range(2, x.ndim)
    if operator == "GlobalLpPool":
        return lp_norm(x, p, lambda terms: gc.sum(terms, axes, keepdims=True))
    return (gc.max if operator == "GlobalMaxPool" else gc.mean)(x, axes, keepdims=True)


@converter("MaxUnpool")
def max_unpool(
    x: Array,
    indices: Array,
    output_shape: Array | None = None,
    *,
    kernel_shape: Shape,
    strides: Shape = (1,),
    pads: Shape = (0,),
) -> Array:
    if x.ndim < 3 or indices.shape != x.shape:
        raise ShapeError(f"needs (N, C, ...) and as many indices, got {x.shape}, {indices.shape}")
    if output_shape is None:
        rank = x.ndim - 2
        kernel = per_axis("max_unpool", "kernel_shape", kernel_shape, rank, 1)
        strides = per_axis("max_unpool", "strides", strides, rank, 1)
        widths = per_axis("max_unpool", "pads", pads, 2 * rank, 0)
        axes = zip(x.shape[2:], strides, kernel, widths[:rank], widths[rank:], strict=True)
        shape = *x.shape[:2], *((n - 1) * s + k - before - after for n, s, k, before, after in axes)
    else:
        shape = ints(output_shape)
    zeros = gc.reshape(gc.zeros(shape, x.dtype), -1)
    return gc.reshape(gc.put_along_axis(zeros, gc.reshape(indices, -1), gc.reshape(x, -1)), shape)
