"""Norms with the sum before them. The graph's passes fuse the two again."""

from collections.abc import Collection, Sequence

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import ALL_FLOATS, FLOAT32, DType, compute_dtype
from gcops.core.errors import ShapeError
from gcops.onnx.converters.nn.norm import rms_normalization
from gcops.onnx.registry import converter

EPSILON = 1e-12  # the default of all but SimplifiedLayerNormalization
SUM = 3  # among the outputs of a skip norm


@converter("SimplifiedLayerNormalization", dtypes=ALL_FLOATS)
def simplified_layer_normalization(
    x: Array,
    scale: Array,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: DType = FLOAT32,
    outputs: int,
) -> Sequence[Array]:
    y = rms_normalization(x, scale, axis=axis, epsilon=epsilon)
    if outputs == 1:
        return [y]
    _, inverse_deviation = _statistics(x, axis, epsilon, centred=False)
    return y, gc.astype(inverse_deviation, stash_type)


@converter("com.microsoft.SkipSimplifiedLayerNormalization", dtypes=ALL_FLOATS)
def skip_simplified_layer_normalization(
    x: Array,
    skip: Array,
    scale: Array,
    bias: Array | None = None,
    *,
    epsilon: float = EPSILON,
    named_outputs: Collection[int],
) -> Sequence[Array | None]:
    # A sum that goes on as the residual must fit its dtype, and rounding it barely moves this norm.
    total = _total(x if SUM in named_outputs else widened(x), skip, bias)
    statistics = _skip_statistics(total, epsilon, named_outputs, centred=False)
    y = gc.rms_norm(total, like(scale, total), -1, epsilon)
    return like(y, x), *statistics, like(total, x)


@converter("com.microsoft.SkipLayerNormalization", dtypes=ALL_FLOATS)
def skip_layer_normalization(
    x: Array,
    skip: Array,
    scale: Array,
    shift: Array | None = None,
    bias: Array | None = None,
    *,
    epsilon: float = EPSILON,
    named_outputs: Collection[int],
) -> Sequence[Array | None]:
    total = _total(widened(x), skip, bias)
    statistics = _skip_statistics(total, epsilon, named_outputs, centred=True)
    y = gc.layer_norm(
        total, like(scale, total), shift if shift is None else like(shift, total), -1, epsilon
    )
    return like(y, x), *statistics, like(total, x)


@converter("com.microsoft.GroupNorm", "com.microsoft.SkipGroupNorm", dtypes=ALL_FLOATS)
def group_norm(
    x: Array,
    scale: Array,
    shift: Array,
    skip: Array | None = None,
    bias: Array | None = None,
    *,
    activation: bool,
    groups: int,
    channels_last: bool = True,
    epsilon: float = 1e-5,
) -> Sequence[Array]:
    def channels_first(y: Array) -> Array:
        if y.ndim < x.ndim:  # a value for each channel, or for each channel of each image
            return y[..., None, None]
        return gc.permute_dims(y, (0, 3, 1, 2)) if channels_last else y

    total = channels_first(x)
    if skip is not None:
        total = _total(total, channels_first(skip), None if bias is None else channels_first(bias))
    y = gc.group_norm(total, groups, gc.astype(scale, x.dtype), gc.astype(shift, x.dtype), epsilon)
    results = y * gc.sigmoid(y) if activation else y, total
    return [gc.permute_dims(y, (0, 2, 3, 1)) if channels_last else y for y in results]


def widened(x: Array) -> Array:
    """For a sum that is normalized: in half precision, a large mean would round the rest away."""
    return gc.astype(x, compute_dtype(x.dtype))


def like(x: Array, other: Array) -> Array:
    return gc.astype(x, other.dtype)


def _total(x: Array, skip: Array, bias: Array | None) -> Array:
    # The bias goes first, since it belongs to the matmul that made `x`.
    total = (x if bias is None else x + like(bias, x)) + like(skip, x)
    if total.shape != x.shape:
        raise ShapeError(f"needs a skip and a bias that broadcast to {x.shape}, got {total.shape}")
    return total


def _skip_statistics(
    total: Array, epsilon: float, named_outputs: Collection[int], centred: bool
) -> Sequence[Array | None]:
    if 1 not in named_outputs and 2 not in named_outputs:
        return None, None
    return [gc.astype(x, FLOAT32) for x in _statistics(total, -1, epsilon, centred)]


def _statistics(x: Array, axis: int, epsilon: float, centred: bool) -> tuple[Array, Array]:
    """The mean that the norm subtracts, and the factor that it then applies."""
    axes, x = range(axis % x.ndim, x.ndim), widened(x)
    mean = gc.mean(x, axes, keepdims=True)
    mean = mean if centred else gc.zeros(mean.shape, x.dtype)
    return mean, 1 / gc.sqrt(gc.mean(gc.square(x - mean), axes, keepdims=True) + epsilon)
