"""The norms, except batch normalization."""

from collections.abc import Sequence
from typing import Literal

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply
from gcops.core.dtypes import DType, compute_dtype
from gcops.onnx.converters.reduction import in_float, lp_norm
from gcops.onnx.registry import converter
from gcops.ops.nn.norm import InstanceNorm


@converter("LayerNormalization")
def layer_normalization(
    x: Array,
    scale: Array,
    bias: Array | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: DType,
    outputs: int,
) -> Sequence[Array]:
    y = gc.layer_norm(x, scale, bias, axis, epsilon)
    if outputs == 1:
        return [y]
    axes, upcast = range(axis % x.ndim, x.ndim), gc.astype(x, compute_dtype(x.dtype))
    mean = gc.mean(upcast, axes, keepdims=True)
    variance = gc.mean(gc.square(upcast - mean), axes, keepdims=True)
    return y, gc.astype(mean, stash_type), gc.astype(1 / gc.sqrt(variance + epsilon), stash_type)


@converter("RMSNormalization", ignores=["stash_type"])
def rms_normalization(x: Array, scale: Array, *, axis: int, epsilon: float) -> Array:
    if x.dtype == scale.dtype:
        return gc.rms_norm(x, scale, axis, epsilon)
    return gc.astype(gc.rms_norm(x, None, axis, epsilon), scale.dtype) * scale


@converter("InstanceNormalization")
def instance_normalization(x: Array, scale: Array, bias: Array, *, epsilon: float) -> Array:
    return apply(InstanceNorm(epsilon=epsilon), x, scale, bias)


@converter("LpNormalization")
def lp_normalization(x: Array, *, axis: int, p: Literal[1, 2]) -> Array:
    def normalized(upcast: Array) -> Array:
        norm = lp_norm(upcast, p, lambda terms: gc.sum(terms, axis, keepdims=True))
        return upcast / gc.where(norm == 0, 1, norm)

    return in_float(normalized, x)


@converter("LRN")
def lrn(x: Array, *, size: int, alpha: float, beta: float, bias: float) -> Array:
    return gc.local_response_norm(x, size, alpha, beta, bias)
