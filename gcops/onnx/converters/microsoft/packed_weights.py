"""Matmuls and lookups on weights of a few bits, which stay packed on the device."""

import math
from typing import Literal

import numpy as np

import gcops as gc
from gcops.core.array import Array, HostArray
from gcops.core.backend import apply, constant_of
from gcops.core.constant import Constant, interned
from gcops.core.dtypes import FLOAT8S, UINT8, NumpyArray
from gcops.core.errors import ShapeError
from gcops.core.shapes import Shape, as_axis, ceil_div, replaced
from gcops.onnx.registry import converter
from gcops.ops.linalg.block_quantization import (
    TakeBlocks,
    repeat_blocks,
    unpack_levels,
)
from gcops.ops.linalg.quantized_matmul import BITS, BLOCK_MULTIPLE, CodebookMatMul

# What the levels of bitsandbytes stand for. FP4 has a sign bit, and NF4 is the quantiles of a
# normal distribution (Dettmers et al., QLoRA, appendix E).
FP4 = tuple(sign * x / 12 for sign in (1, -1) for x in (0, 0.0625, 8, 12, 4, 6, 2, 3))
NF4 = (
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
    -0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725,
    0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941,
    0.7229568362236023, 1.0,
)  # fmt: skip
CODEBOOKS = FP4, NF4  # by quant_type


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
            y = _regrouped_matmul(x, weights, scales, zero_points, g_idx, bits)
    return y if bias is None else y + _shaped("a bias", bias, (N,))


def _regrouped_matmul(
    x: Array, weights: Array, scales: Array, zero_points: Array | None, groups: Array, bits: int
) -> Array:
    """Element k of a row of weights takes the scale and zero point of block `groups[k]`."""
    (n, blocks, _), k = weights.shape, x.shape[-1]
    if groups.ndim != 1 or groups.size < k:
        raise ShapeError(f"needs a g_idx of {k} elements, got {groups.shape}")
    groups = groups[:k]
    known_weights, known_groups = constant_of(weights), constant_of(groups)
    if known_weights is not None and known_groups is not None:
        # GPTQ's groups are a permutation of blocks, and `x` can be permuted instead.
        order = np.argsort(known_groups.values, kind="stable")
        if np.array_equal(
            known_groups.values[order], np.arange(k) // (weights.shape[2] * 8 // bits)
        ):
            if np.any(order != np.arange(k)):
                x, weights = gc.take(x, order, -1), _permuted(interned(known_weights), order, bits)
            return gc.quantized_matmul(x, weights, scales, zero_points, bits)

    levels = gc.astype(unpack_levels(gc.flatten(weights, 1), bits, k), scales.dtype)
    if zero_points is None:
        zero_points = gc.full((n, blocks), 1 << bits - 1, scales.dtype)
    elif zero_points.dtype == UINT8:
        zero_points = gc.astype(unpack_levels(zero_points, bits, blocks), scales.dtype)
    return gc.linear(x, (levels - gc.take(zero_points, groups, 1)) * gc.take(scales, groups, 1))


def _permuted(weights: Constant, order: NumpyArray, bits: int) -> Constant:
    """Packed weights with the levels of each row in this order."""

    def compute() -> NumpyArray:
        rows = np.unpackbits(weights.values, bitorder="little").reshape(weights.shape[0], -1, bits)
        rows[:, : len(order)] = rows[:, order]
        return np.packbits(rows, bitorder="little").reshape(weights.shape)

    return weights.derive(("permuted", bits, order.tobytes()), weights.info, compute)


@converter("com.microsoft.MatMulBnb4", ignores=["training_mode"])
def matmul_bnb4(
    x: Array,
    weights: Array,
    absmax: Array,
    *,
    K: int,  # noqa: N803
    N: int,  # noqa: N803
    block_size: int,
    quant_type: Literal[0, 1],
    transB: bool = True,  # noqa: N803
) -> Array:
    """Its blocks run through the flattened matrix, so they may straddle its rows."""
    _check_sizes(x, *((K, N) if transB else (N, K)), block_size)
    weights = _shaped("weights", weights, (ceil_div(N * K, 2),))
    absmax = _shaped("an absmax", absmax, (ceil_div(N * K, block_size),))
    codebook = HostArray(np.array(CODEBOOKS[quant_type], np.float32))
    part = math.gcd(K, block_size)
    if transB and part % BLOCK_MULTIPLE == 0:
        if part < block_size:
            absmax = repeat_blocks(absmax, 0, block_size // part, N * K // part)
        weights, scales = (
            gc.reshape(weights, (N, K // part, part // 2)),
            gc.reshape(absmax, (N, K // part)),
        )
        return apply(CodebookMatMul(), x, weights, scales, codebook)

    levels = gc.reshape(gc.stack([weights >> 4, weights & 15], 1), -1)[: N * K]
    matrix = gc.astype(gc.take(codebook, levels), x.dtype) * repeat_blocks(
        absmax, 0, block_size, N * K
    )
    matrix = gc.reshape(matrix, (N, K))
    return gc.linear(x, matrix) if transB else x @ matrix


@converter("com.microsoft.GatherBlockQuantized")
def gather_block_quantized(
    table: Array,
    indices: Array,
    scales: Array,
    zero_points: Array | None = None,
    *,
    gather_axis: int = 0,
    quantize_axis: int = 1,
    block_size: int = 128,
    bits: int = 4,
) -> Array:
    axis, along = (as_axis("gather", n, table.ndim) for n in (gather_axis, quantize_axis))
    last, shape, is_packed = table.ndim - 1, table.shape, table.dtype == UINT8
    if is_packed:
        if bits not in BITS or (axis, along) != (0, last) or axis == along:
            raise ShapeError(
                "needs uint8 data of 2, 4 or 8 bits, gathered on its first axis and quantized on "
                f"its last; got {bits} bits, and axes {gather_axis} and {quantize_axis} of {shape}"
            )
        shape = replaced(shape, last, shape[last] * 8 // bits)
    if block_size == 0 and table.dtype in FLOAT8S:
        block_size = max(shape[along], 1)
    else:
        _check_block_size(block_size)
    blocks = replaced(shape, along, ceil_div(shape[along], block_size))
    if scales.ndim != table.ndim or any(
        ours != theirs and (ours != 1 or n == along or table.dtype not in FLOAT8S)
        for n, (ours, theirs) in enumerate(zip(scales.shape, blocks, strict=True))
    ):
        raise ShapeError(f"needs scales of shape {blocks}, got {scales.shape}")

    ones = (1,) * table.ndim
    if zero_points is None:
        zero_points, blocks = (
            HostArray(np.full(ones, 1 << bits - 1 if is_packed else 0, table.dtype)),
            ones,
        )
    wanted = replaced(blocks, last, ceil_div(blocks[last] * bits, 8)) if is_packed else blocks
    if (zero_points.shape, zero_points.dtype) != (wanted, table.dtype):
        raise ShapeError(f"needs {table.dtype} zero points of shape {wanted}, got {zero_points!r}")

    op = TakeBlocks(axis, replaced(ones, along, block_size))
    known_table, known_zero_points = constant_of(table), constant_of(zero_points)
    if is_packed:
        op = TakeBlocks(axis, op.block_shape, bits, shape[last], blocks[last])
    elif known_table is not None and known_zero_points is not None:
        op, table, zero_points = op.packed(interned(known_table), interned(known_zero_points))

    # Unlike Gather, it gives zeros for an index that is out of range.
    inside = (indices >= -shape[axis]) & (indices < shape[axis])
    rows = apply(op, table, gc.where(inside, indices, 0), scales, zero_points)
    return gc.where(gc.reshape(inside, (*indices.shape, *ones[axis + 1 :])), rows, 0)


def _check_sizes(x: Array, k: int, n: int, block_size: int) -> None:
    if min(k, n) < 0 or x.shape[-1:] != (k,):
        raise ShapeError(f"needs rows of K={k} elements, and N={n} of 0 or more; got {x.shape}")
    _check_block_size(block_size)


def _check_block_size(block_size: int) -> None:
    if block_size < 16 or block_size & block_size - 1:
        raise ShapeError(f"needs a block_size that is a power of two from 16 on, got {block_size}")


def _shaped(what: str, x: Array, shape: Shape) -> Array:
    """Older files have these flat."""
    if x.size != math.prod(shape):
        raise ShapeError(f"needs {what} of shape {shape}, got {x.shape}")
    return x if x.shape == shape else gc.reshape(x, shape)
