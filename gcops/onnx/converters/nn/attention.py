"""Attention and rotary embedding."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

import gcops as gc
from gcops.core.array import Array, operand
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, INT64, DType, compute_dtype, is_float
from gcops.core.errors import ModelError, ShapeError
from gcops.onnx.registry import converter
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.attention_operands import Operands
from gcops.ops.nn.masking import KeptBelow

PRODUCTS, CAPPED, SCORES, WEIGHTS = range(4)  # what `qk_matmul_output_mode` can ask for


def split_heads(x: Array, heads: int) -> Array:
    """From the (B, S, H * D) of a model's activations to the (B, H, S, D) of attention."""
    if x.ndim != 3 or heads < 1 or x.shape[2] % heads:
        raise ShapeError(f"needs (batch, length, a multiple of {heads} heads), got {x.shape}")
    return gc.permute_dims(gc.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), (0, 2, 1, 3))


def merge_heads(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return gc.reshape(gc.permute_dims(x, (0, 2, 1, 3)), (batch, length, heads * size))


@converter("RotaryEmbedding", since=23)
def rotary_embedding(
    x: Array,
    cos: Array,
    sin: Array,
    positions: Array | None = None,
    *,
    interleaved: bool = False,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Array:
    heads = x if x.ndim == 4 else split_heads(x, num_heads)
    if 2 * cos.shape[-1] != (width := rotary_embedding_dim or heads.shape[3]):
        raise ShapeError(f"needs an angle for each pair of {width} elements, got {cos.shape}")
    if positions is not None:
        cos, sin = gc.take(cos, positions, 0), gc.take(sin, positions, 0)
    rotated = gc.rotary_embedding(heads, cos[:, None], sin[:, None], None, interleaved)
    return rotated if x.ndim == 4 else merge_heads(rotated)


@converter("Attention", since=23, ignores=["softmax_precision"])
def attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    lengths: Array | None = None,
    *,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float | None = None,
    is_causal: bool = False,
    softcap: float = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0,
    named_outputs: Collection[int],
) -> Sequence[Array]:
    q = query if query.ndim == 4 else split_heads(query, q_num_heads)
    k, v = (x if x.ndim == 4 else split_heads(x, kv_num_heads) for x in (key, value))
    offset = None if lengths is None else lengths - q.shape[2]
    if past_key is not None and past_value is not None:
        offset = operand(past_key.shape[2])
        k, v = gc.concat([past_key, k], 2), gc.concat([past_value, v], 2)
    elif past_key is not None or past_value is not None:
        raise ModelError("needs both a past key and a past value, or neither")

    dtype = compute_dtype(q.dtype)
    mask = None if mask is None else _added_mask(mask, k.shape[2], dtype)
    if left_window_size >= 0 or right_window_size >= 0:
        distances = _distances(q.shape[2], k.shape[2], offset)
        mask = gc.zeros((), dtype) if mask is None else mask
        for distance, most in ((distances, left_window_size), (-distances, right_window_size)):
            if most >= 0:
                mask = apply(KeptBelow(-math.inf), mask, distance, operand(most + 1))
    # This sink outweighs only keys that are masked, so a query that has no others gives zeros.
    sinks = None if mask is None else operand(np.finfo(dtype).min)
    x = Operands(q, k, gc.astype(v, q.dtype), mask, offset if is_causal else None, lengths, sinks)
    op = Attention(scale, is_causal, softcap=softcap if softcap > 0 else None)
    result = op.applied(x) if query.ndim == 4 else merge_heads(op.applied(x))
    if 3 not in named_outputs:
        return result, k, v
    return result, k, v, gc.astype(_scores(op, x, qk_matmul_output_mode), q.dtype)


def _added_mask(mask: Array, keys: int, dtype: DType) -> Array:
    """What is finite in it stays above the lowest number."""
    if mask.dtype == BOOL:
        added = gc.log(gc.astype(mask, dtype))
    elif mask.dtype == dtype:
        raised = gc.maximum(mask, float(np.finfo(dtype).min) / 2)
        added = apply(KeptBelow(-math.inf), raised, -mask, operand(dtype.type(math.inf)))
    else:
        added = mask if is_float(mask.dtype) else gc.astype(mask, dtype)
    if mask.ndim and mask.shape[-1] < keys:
        widths = [*[(0, 0)] * (mask.ndim - 1), (0, keys - mask.shape[-1])]
        return gc.pad(added, widths, value=-math.inf)
    return added


def _distances(queries: int, keys: int, offset: Array | None) -> Array:
    """How far each key lies before each query."""
    distances = gc.arange(queries, dtype=INT64)[:, None] - gc.arange(keys, dtype=INT64)
    return distances if offset is None else distances + gc.reshape(offset, (-1, 1, 1, 1))


def _scores(op: Attention, x: Operands[Array], stage: int) -> Array:
    if stage in (PRODUCTS, CAPPED):
        op = replace(op, causal=False, softcap=op.softcap if stage == CAPPED else None)
        return op.in_stages(Operands(*x[:3])).scores()
    return op.in_stages(x).scores() if stage == SCORES else op.in_stages(x).weights()
