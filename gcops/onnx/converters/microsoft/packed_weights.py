"""Matmuls and lookups on weights of a few bits, which stay packed on the device."""

from typing import Literal

import numpy as np

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import UINT8
from gcops.core.errors import ShapeError
from gcops.core.shapes import Shape, ceil_div
from gcops.onnx.registry import converter


# accuracy_level is the least accuracy that a model accepts, and activations are never quantized.
@converter("com.microsoft.MatMulNBits", ignores=["accuracy_level"])
def matmul_n_bits(
    x: Array,
    weights: Array,
    scales: Array,
    zero_points: Array | None = None,
    g_idx: Array | None = None,
    bias: Array | None = None,
    *,
    K: int,  # noqa: N803
    N: int,  # noqa: N803
    block_size: int,
    bits: Literal[2, 4, 8] = 4,
    weight_prepacked: Literal[0] = 0,
) -> Array:
    _check_sizes(x, K, N, block_size)
    if weights.size == 0:  # a projection that the model leaves out
        y = gc.zeros((*x.shape[:-1], N), x.dtype)
    else:
        blocks = ceil_div(K, block_size)
        weights = _shaped("weights", weights, (N, blocks, block_size * bits // 8))
        scales = _shaped("scales", scales, (N, blocks))
        if zero_points is not None:
            width = ceil_div(blocks * bits, 8) if zero_points.dtype == UINT8 else blocks
            zero_points = _shaped("zero points", zero_points, (N, width))
        if g_idx is None:
            y = gc.quantized_matmul(x, weights, scales, zero_points, bits)
        else:
            y = gc.linear(x, _regrouped(weights, scales, zero_points, g_idx, K, bits))
    return y if bias is None else y + _shaped("a bias", bias, (N,))


def _regrouped(
    weights: Array, scales: Array, zero_points: Array | None, groups: Array, k: int, bits: int
) -> Array:
    """The matrix (N, K), whose columns take the scales and zero points that `groups` name."""
    if groups.ndim != 1 or groups.size < k:
        raise ShapeError(f"needs a g_idx of {k} elements, got {groups.shape}")
    groups, zero = groups[:k], 1 << bits - 1
    levels = gc.astype(_unpacked(gc.flatten(weights, 1), bits)[:, :k], scales.dtype)
    if zero_points is None:
        return (levels - zero) * gc.take(scales, groups, axis=1)
    if zero_points.dtype == UINT8:
        zero_points = gc.astype(_unpacked(zero_points, bits), scales.dtype)
    return (levels - gc.take(zero_points, groups, axis=1)) * gc.take(scales, groups, axis=1)


def _check_sizes(x: Array, k: int, n: int, block_size: int) -> None:
    if min(k, n) < 0 or x.shape[-1:] != (k,):
        raise ShapeError(f"needs rows of K={k} elements, and N={n} of 0 or more; got {x.shape}")
    if block_size < 16 or block_size & block_size - 1:
        raise ShapeError(f"needs a block_size that is a power of two from 16 on, got {block_size}")


def _shaped(what: str, x: Array, shape: Shape) -> Array:
    """Older files have these flat."""
    if x.size != np.prod(shape):
        raise ShapeError(f"needs {what} of shape {shape}, got {x.shape}")
    return x if x.shape == shape else gc.reshape(x, shape)


def _unpacked(packed: Array, bits: int) -> Array:
    """The levels along the last axis, one in each byte."""
    if bits == 8:
        return packed
    shifted = gc.bitwise_right_shift(packed[..., None], np.arange(0, 8, bits, UINT8))
    return gc.reshape(shifted & (1 << bits) - 1, (*packed.shape[:-1], packed.shape[-1] * 8 // bits))
