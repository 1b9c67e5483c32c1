"""The norms, except batch normalization."""

from collections.abc import Sequence
from typing import Literal

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import DType, compute_dtype
from gcops.core.errors import ShapeError
from gcops.core.shapes import Shape
from gcops.onnx.converters.reduction import in_float, lp_norm
from gcops.onnx.registry import converter

FIRST_WITH_A_SCALE_FOR_EACH_CHANNEL = 21  # before that opset, GroupNormalization has one per group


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
    return gc.instance_norm(x, scale, bias, epsilon)


@converter("GroupNormalization", ignores=["stash_type"])
def group_normalization(
    x: Array, scale: Array, bias: Array, *, epsilon: float, num_groups: int, opset: int
) -> Array:
    if opset < FIRST_WITH_A_SCALE_FOR_EACH_CHANNEL:
        scale, bias = (_for_each_channel(p, num_groups, x) for p in (scale, bias))
    return gc.group_norm(x, num_groups, scale, bias, epsilon)


def _for_each_channel(parameter: Array, groups: int, x: Array) -> Array:
    if parameter.shape != (groups,):
        raise ShapeError(f"needs a scale and a bias for each of {groups} groups, got {parameter!r}")
    return gc.flatten(gc.broadcast_to(parameter[:, None], (groups, x.shape[1] // groups)))


@converter("MeanVarianceNormalization")
def mean_variance_normalization(x: Array, *, axes: Shape, epsilon: float = 1e-9) -> Array:
    """Before opset 29 its function body is E[x^2] - E[x]^2, which cancels far from zero."""

    def mean(y: Array) -> Array:
        return gc.mean(y, axes or None, keepdims=True)

    def normalized(y: Array) -> Array:
        y = y - mean(y)
        y = y - mean(y)  # removes the first mean's rounding error
        return y / (gc.sqrt(mean(y * y)) + epsilon)

    return in_float(normalized, x)


@converter("LpNormalization")
def lp_normalization(x: Array, *, axis: int, p: Literal[1, 2]) -> Array:
    def normalized(upcast: Array) -> Array:
        norm = lp_norm(upcast, p, lambda terms: gc.sum(terms, axis, keepdims=True))
        return upcast / gc.where(norm == 0, 1, norm)

    return in_float(normalized, x)


@converter("LRN")
def lrn(x: Array, *, size: int, alpha: float, beta: float, bias: float) -> Array:
    return gc.local_response_norm(x, size, alpha, beta, bias)
