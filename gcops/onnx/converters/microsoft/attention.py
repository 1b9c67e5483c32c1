"""The attention nodes that ONNX Runtime's optimizer makes, and its rotary embedding."""

from collections.abc import Collection, Sequence
from typing import TypedDict, Unpack

import numpy as np

import gcops as gc
from gcops.core.array import Array, operand
from gcops.core.backend import apply
from gcops.core.dtypes import ALL_FLOATS, FLOAT32, INT8, INT32, UINT8
from gcops.core.errors import ModelError, ShapeError
from gcops.onnx.converters.microsoft.integer_matmul import matmul_integer_to_float
from gcops.onnx.converters.nn.attention import merge_heads, split_heads
from gcops.onnx.registry import converter
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.attention_operands import Operands
from gcops.ops.nn.cache import UpdatedCache
from gcops.ops.nn.masking import KeptBelow

ROTARY_BASE = 10000
LOWEST = float(np.finfo(FLOAT32).min)  # the score of a later key, where the scores are an output


class SelfAttention(TypedDict, total=False):
    qkv_hidden_sizes: tuple[int, ...]
    unidirectional: bool
    scale: float
    mask_filter_value: float
    do_rotary: bool
    rotary_embedding_dim: int
    past_present_share_buffer: bool


@converter("com.microsoft.Attention", dtypes=ALL_FLOATS)
def attention(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    past: Array | None = None,
    attention_bias: Array | None = None,
    past_length: Array | None = None,
    *,
    num_heads: int,
    **attributes: Unpack[SelfAttention],
) -> Sequence[Array]:
    projected = x @ weights if bias is None else x @ weights + bias
    return _self_attention(
        projected, num_heads, mask, past, attention_bias, past_length, **attributes
    )


@converter("com.microsoft.QAttention", dtypes=[INT8, UINT8])
def quantized_attention(
    x: Array,
    weights: Array,
    bias: Array,
    x_scale: Array,
    weight_scale: Array,
    mask: Array | None = None,
    x_zero_point: Array | None = None,
    weight_zero_point: Array | None = None,
    past: Array | None = None,
    *,
    num_heads: int,
    **attributes: Unpack[SelfAttention],
) -> Sequence[Array]:
    quantization = x_scale, weight_scale, x_zero_point, weight_zero_point
    projected = matmul_integer_to_float(x, weights, *quantization, bias)
    return _self_attention(projected, num_heads, mask, past, None, None, **attributes)


def _self_attention(
    projected: Array,
    num_heads: int,
    mask: Array | None,
    past: Array | None,
    attention_bias: Array | None,
    past_length: Array | None,
    *,
    qkv_hidden_sizes: tuple[int, ...] = (),
    unidirectional: bool = False,
    scale: float = 0,
    mask_filter_value: float = -10000,
    do_rotary: bool = False,
    rotary_embedding_dim: int = 0,
    past_present_share_buffer: bool = False,
) -> Sequence[Array]:
    q_size, k_size, v_size = qkv_hidden_sizes or (projected.shape[-1] // 3,) * 3
    if q_size + k_size + v_size != projected.shape[-1]:
        raise ShapeError(f"needs weights for q, k and v side by side, got {projected.shape[-1]}")
    q, k, v = (
        split_heads(part, num_heads) for part in gc.split(projected, [q_size, q_size + k_size], -1)
    )

    start: int | Array = 0 if past is None else past.shape[3]
    if past is not None and past_present_share_buffer:
        if past_length is None:
            raise ModelError("past_present_share_buffer needs the past's length")
        start = past_length
    if do_rotary:
        cos, sin = _angles(start, q.shape[2], rotary_embedding_dim or q.shape[3])
        q, k = gc.rotary_embedding(q, cos, sin), gc.rotary_embedding(k, cos, sin)
    if past is None:
        present = [gc.stack([k, v])] if k_size == v_size else []
    else:
        present = [_extended(past, gc.stack([k, v]), start)]
        k, v = present[0]
    operands = _operands(q, k, v, mask, mask_filter_value, attention_bias, start, unidirectional)
    return merge_heads(_operator(operands, scale).applied(operands)), *present


@converter("com.microsoft.MultiHeadAttention", dtypes=ALL_FLOATS)
def multi_head_attention(
    query: Array,
    key: Array | None = None,
    value: Array | None = None,
    bias: Array | None = None,
    mask: Array | None = None,
    attention_bias: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    past_length: Array | None = None,
    beams: Array | None = None,
    *,
    num_heads: int,
    unidirectional: bool = False,
    scale: float = 0,
    mask_filter_value: float = -10000,
    named_outputs: Collection[int],
) -> Sequence[Array]:
    q, k, v = _unpacked(query, key, value, num_heads)
    if bias is not None:
        q_size = num_heads * q.shape[3]
        parts = gc.split(bias, [q_size, 2 * q_size])
        q_bias, k_bias, v_bias = (gc.reshape(part, (num_heads, 1, -1)) for part in parts)
        q = q + q_bias
        if key is None or key.ndim != 4:  # keys that come by head are an earlier run's present
            k, v = k + k_bias, v + v_bias

    start: int | Array = 0
    if past_key is not None and past_value is not None:
        start = past_key.shape[2] if past_length is None else past_length
        k, v = _extended(past_key, k, start), _extended(past_value, v, start)
    elif past_key is not None or past_value is not None:
        raise ModelError("needs both a past key and a past value, or neither")
    present = k, v
    if beams is not None:
        k, v = (_from_beams(x, beams, start) for x in present)
    operands = _operands(q, k, v, mask, mask_filter_value, attention_bias, start, unidirectional)
    op = _operator(operands, scale)
    results = merge_heads(op.applied(operands)), *present
    if 3 not in named_outputs:
        return results
    return *results, gc.astype(op.in_stages(operands).scores(LOWEST), q.dtype)


@converter(
    "com.microsoft.RotaryEmbedding", dtypes=ALL_FLOATS, ignores=["scale", "is_packed_batching"]
)
def rotary_embedding(
    x: Array,
    positions: Array,
    cos: Array,
    sin: Array,
    *,
    interleaved: bool = False,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Array:
    heads = x if x.ndim == 4 else split_heads(x, num_heads or x.shape[-1] // (2 * cos.shape[1]))
    if (pairs := rotary_embedding_dim // 2) not in (0, cos.shape[1]):
        # ONNX Runtime reads a wider table as if its rows were only so long.
        cos, sin = (
            gc.reshape(gc.reshape(t, -1)[: len(t) * pairs], (-1, pairs)) for t in (cos, sin)
        )
    if positions.ndim < 2:  # the first one alone
        positions = gc.reshape(positions, (1, 1)) + gc.arange(heads.shape[2], dtype=positions.dtype)
    rotated = gc.rotary_embedding(heads, cos, sin, positions[:, None], interleaved)
    return rotated if x.ndim == 4 else merge_heads(rotated)


def _unpacked(query: Array, key: Array | None, value: Array | None, heads: int) -> Sequence[Array]:
    def parts(packed: Array) -> list[Array]:
        return list(gc.permute_dims(packed, (3, 0, 2, 1, 4)))

    if key is None:
        return parts(query)
    if value is None:
        return split_heads(query, heads), *parts(key)
    k, v = (x if x.ndim == 4 else split_heads(x, heads) for x in (key, value))
    return split_heads(query, heads), k, v


def _angles(start: int | Array, length: int, width: int) -> tuple[Array, Array]:
    positions = gc.astype(gc.arange(length, dtype=INT32) + start, FLOAT32)
    angles = positions[:, None] * ROTARY_BASE ** (gc.arange(0, width, 2, FLOAT32) / -width)
    return gc.cos(angles), gc.sin(angles)


def _extended(past: Array, new: Array, start: int | Array) -> Array:
    """A `start` on the device means that the past has room for the new rows."""
    if isinstance(start, Array):
        return apply(UpdatedCache(-2), past, new, start)
    return gc.concat([past, new], -2)


def _from_beams(cache: Array, beams: Array, start: int | Array) -> Array:
    """Each past row from the beam that made it. `beams` is (batch, beam, row)."""
    samples, width, rows = beams.shape
    own = gc.reshape(gc.arange(samples * width, dtype=INT32), (samples, width, 1))
    sources = gc.where(gc.arange(rows, dtype=INT32) < start, own - own % width + beams, own)
    indices = gc.broadcast_to(gc.reshape(sources, (-1, 1, rows, 1)), cache.shape)
    return gc.take_along_axis(cache, indices, 0)


def _operator(x: Operands[Array], scale: float) -> Attention:
    return Attention(scale or None, causal=x.offset is not None)


def _operands(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    masked_score: float,
    bias: Array | None,
    start: int | Array,
    causal: bool,
) -> Operands[Array]:
    (batch, _, length, _), keys = q.shape, k.shape[2]
    if mask is not None:
        scores = gc.where(_kept_keys(mask, batch, length, keys), gc.zeros(()), masked_score)
        bias = scores if bias is None else scores + gc.astype(bias, FLOAT32)
    lengths = start + length if isinstance(start, Array) else None
    if lengths is not None and bias is not None:  # it covers only the valid keys
        k, v = k[:, :, : bias.shape[-1]], v[:, :, : bias.shape[-1]]
    offset = operand(start) if causal and length > 1 else None
    if offset is not None and lengths is None and keys > start + length:
        # ONNX Runtime lets the last query see every key.
        ends = gc.pad(gc.arange(1, length, dtype=INT32) + start, [(0, 1)], value=keys)[:, None]
        bias = gc.zeros((), FLOAT32) if bias is None else bias
        return Operands(q, k, v, apply(KeptBelow(-np.inf), bias, gc.arange(keys), ends))
    return Operands(q, k, v, bias, offset, lengths)


def _kept_keys(mask: Array, batch: int, length: int, keys: int) -> Array:
    """Whether each key is kept. It broadcasts to the scores."""
    if mask.ndim == 4:  # for the longest sequence
        mask = mask[:, :, keys - length : keys, :keys]
    elif mask.ndim > 1:
        mask = mask[:, None] if mask.ndim == 3 else mask[:, None, None]
    else:  # where each sample's keys end, and then maybe where they begin
        positions, bounds = gc.arange(keys, dtype=mask.dtype), mask[:, None, None, None]
        before_end = bounds[:batch] - positions
        has_starts = mask.size == 2 * batch
        mask = gc.minimum(before_end, positions + 1 - bounds[batch:]) if has_starts else before_end
    return mask > 0
