"""A decoder's attention with its caches, as onnxruntime-genai's models have it."""

from collections.abc import Collection, Sequence
from typing import Literal

import gcops as gc
from gcops.core.array import Array
from gcops.core.backend import apply, apply_all
from gcops.core.dtypes import ALL_FLOATS, INT32
from gcops.core.errors import ModelError, ShapeError
from gcops.onnx.converters.microsoft.caches import Quantization, evicted, shifted
from gcops.onnx.converters.nn.attention import merge_heads, split_heads
from gcops.onnx.registry import converter, number
from gcops.ops.nn.attention import Attention
from gcops.ops.nn.attention_operands import Operands
from gcops.ops.nn.cache import ExtendedCache
from gcops.ops.nn.decode_step import DecodeStep
from gcops.ops.nn.rotary import RotaryEmbedding

SCORES = 1  # as `qk_output`; 2 asks for their softmax


@converter("com.microsoft.GroupQueryAttention", dtypes=ALL_FLOATS)
def group_query_attention(
    query: Array,
    key: Array | None,
    value: Array | None,
    past_key: Array | None,
    past_value: Array | None,
    last_positions: Array,
    total_length: Array,
    cos: Array | None = None,
    sin: Array | None = None,
    position_ids: Array | None = None,
    bias: Array | None = None,
    sinks: Array | None = None,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    q_norm_weight: Array | None = None,
    k_norm_weight: Array | None = None,
    query_lengths: Array | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0,
    causal: bool = True,
    local_window_size: int = -1,
    softcap: float = 0,
    smooth_softmax: int = 0,
    do_rotary: bool = False,
    rotary_interleaved: bool = False,
    qk_norm_epsilon: float = 1e-6,
    q_norm_epsilon: float | None = None,
    k_norm_epsilon: float | None = None,
    qk_output: Literal[0, 1, 2] = 0,
    sliding_window_cache: bool = False,
    k_quant_type: Literal["NONE", "PER_TENSOR", "PER_CHANNEL"] = "NONE",
    v_quant_type: Literal["NONE", "PER_TENSOR", "PER_CHANNEL"] = "NONE",
    kv_cache_bit_width: Literal[0, 4, 8] = 0,
    named_outputs: Collection[int],
) -> Sequence[Array | None]:
    q, k, v = _heads(query, key, value, num_heads, kv_num_heads)
    if q_norm_weight is not None:
        q = gc.rms_norm(q, q_norm_weight, -1, q_norm_epsilon or qk_norm_epsilon)
    if k_norm_weight is not None:
        k = gc.rms_norm(k, k_norm_weight, -1, k_norm_epsilon or qk_norm_epsilon)
    if sinks is None and smooth_softmax == 1:
        sinks = gc.zeros((), q.dtype)
    window = local_window_size if local_window_size >= 0 else None
    op = Attention(scale or None, causal, window, softcap if softcap > 0 else None)

    (batch, _, length, _), total = q.shape, number(total_length)
    starts = gc.reshape(last_positions, (batch,))
    lengths = starts + 1
    is_step = length == k.shape[2] == 1 and query_lengths is None
    if not is_step:  # A first prompt may be padded, and so have fewer tokens than rows.
        rows = gc.arange(length, length + 1, dtype=INT32)  # one node for all layers, and no upload
        starts = gc.maximum(lengths - (rows if query_lengths is None else query_lengths), 0)
    rotary = RotaryEmbedding(rotary_interleaved) if do_rotary else None
    angles = _angles(cos, sin, _positions(starts, position_ids, length, total)) if do_rotary else []

    is_plain = k_quant_type == v_quant_type == "NONE" and not sliding_window_cache
    if is_step and is_plain and causal and bias is None and 3 not in named_outputs:
        past_key, past_value = _past(past_key, k), _past(past_value, v)
        step = DecodeStep(op, ExtendedCache(max(past_key.shape[2], total)), rotary, total)
        inputs = q, k, v, past_key, past_value, starts, *angles, *([] if sinks is None else [sinks])
        result, keys, values = apply_all(step, *inputs)
        return merge_heads(result), keys, values

    if rotary is not None:
        q, k = (apply(rotary, x, *angles) if x.shape[2] else x for x in (q, k))
    key_form = Quantization.of(k_quant_type, k_scale, kv_cache_bit_width, kv_num_heads)
    value_form = Quantization.of(v_quant_type, v_scale, kv_cache_bit_width, kv_num_heads)
    k, v = key_form.stored(k), value_form.stored(v)
    past_key, past_value = _past(past_key, k), _past(past_value, v)
    capacity = past_key.shape[2]
    count = total if bias is None else min(total, bias.shape[-1])
    if sliding_window_cache:  # The step sees all that was there before it, and then its own rows.
        before, after = (evicted(x, capacity, window) for x in (starts, lengths))
        starts, lengths, count = starts - before, lengths - before, capacity + length
        bias = None if bias is None else shifted(bias, before, count, 3)

    # With no new keys, the layer reads the caches that an earlier one has extended.
    cache = ExtendedCache(count if sliding_window_cache else max(capacity, total))
    keys = apply(cache, past_key, k, starts if k.shape[2] else lengths)
    values = apply(cache, past_value, v, starts if k.shape[2] else lengths)
    x = Operands(
        q,
        key_form.loaded(keys[:, :, :count], q.dtype),
        value_form.loaded(values[:, :, :count], q.dtype),
        None if bias is None else bias[..., :count],
        starts if causal else None,
        lengths,
        sinks,
    )
    if sliding_window_cache:
        keys, values = (shifted(rows, after - before, capacity, 2) for rows in (keys, values))
    scores = None
    if 3 in named_outputs and qk_output and not sliding_window_cache:
        stages = op.in_stages(x)
        scores = gc.astype(stages.scores(0) if qk_output == SCORES else stages.weights(), q.dtype)
    return merge_heads(op.applied(x)), keys, values, scores


def _heads(
    query: Array, key: Array | None, value: Array | None, heads: int, kv_heads: int
) -> Sequence[Array]:
    if kv_heads < 1 or heads % kv_heads:
        raise ModelError(f"num_heads, {heads}, must be a multiple of kv_num_heads, {kv_heads}")
    if key is not None and value is not None:
        return split_heads(query, heads), split_heads(key, kv_heads), split_heads(value, kv_heads)
    if key is not None or value is not None:
        raise ModelError("needs both a key and a value, or all three packed in the query")
    return gc.split(split_heads(query, heads + 2 * kv_heads), [heads, heads + kv_heads], 1)


def _past(past: Array | None, new: Array) -> Array:
    if past is None:
        return new[:, :, :0]
    if past.ndim != 4 or past.shape[:2] != new.shape[:2] or past.shape[3] != new.shape[3]:
        raise ShapeError(f"needs a cache like the new rows, {new.shape}, got {past.shape}")
    return past


def _positions(starts: Array, given: Array | None, length: int, total: int) -> Array:
    """(batch or 1, length). Of a first prompt's, only the first counts."""
    if given is None:
        return starts[:, None] if length == 1 else starts[:, None] + gc.arange(length, dtype=INT32)
    if length == total:
        return gc.reshape(given, (1, -1))[:, :1] + gc.arange(length, dtype=given.dtype)
    return given[:, :length]


def _angles(cos: Array | None, sin: Array | None, positions: Array) -> list[Array]:
    """Every layer asks for the same rows, so a program gathers them once."""
    if cos is None or sin is None:
        raise ModelError("do_rotary needs the tables of cosines and sines")
    return [gc.take(table, positions[:, None], 0) for table in (cos, sin)]
