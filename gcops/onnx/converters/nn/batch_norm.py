"""Batch normalization, in inference and in training."""

import math

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import compute_dtype, wider_float
from gcops.onnx.registry import converter


@converter("BatchNormalization")
def batch_normalization(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float,
    momentum: float,
    spatial: bool = True,
    training_mode: bool = False,
    outputs: int,
) -> list[Array]:
    # Before opset 14, a node trains if it asks for the statistics.
    trains = training_mode or outputs > 1
    dtype = wider_float(compute_dtype(x.dtype) if trains else x.dtype, scale.dtype)
    dtype = wider_float(dtype, mean.dtype)
    y = gc.astype(x, dtype)
    if x.ndim == 1 or not spatial:
        y = gc.reshape(y, (x.shape[0], math.prod(x.shape[1:])))
    given = (gc.astype(s, dtype) for s in (scale, bias, mean, variance))
    scale, bias, *running = (s if s.ndim == 1 else gc.reshape(s, s.size) for s in given)
    used, statistics = running, []
    if trains:
        used = _moments(y)
        pairs = zip(running, used, strict=True)
        statistics = [*(old * momentum + new * (1 - momentum) for old, new in pairs), *used]
    y = gc.batch_norm(y, used[0], used[1], scale, bias, epsilon)
    return [
        gc.astype(y if y.shape == x.shape else gc.reshape(y, x.shape), x.dtype),
        *(gc.reshape(gc.astype(s, mean.dtype), mean.shape) for s in statistics),
    ]


def _moments(x: Array) -> list[Array]:
    """Each channel's mean and variance."""
    others = (0, *range(2, x.ndim))
    mean = gc.mean(x, others, keepdims=True)
    return [gc.reshape(mean, mean.size), gc.mean(gc.square(x - mean), others)]
