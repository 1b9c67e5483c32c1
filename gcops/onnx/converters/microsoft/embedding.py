"""BERT's embedding layer."""

from collections.abc import Sequence

import gcops as gc
from gcops.core.array import Array
from gcops.core.dtypes import INT32
from gcops.core.errors import ModelError, ShapeError
from gcops.onnx.converters.microsoft.norm import EPSILON, like, widened
from gcops.onnx.registry import converter


@converter("com.microsoft.EmbedLayerNormalization", ignores=["mask_index_type"])
def embed_layer_normalization(
    ids: Array,
    segment_ids: Array | None,
    words: Array,
    positions: Array,
    segments: Array | None,
    scale: Array,
    shift: Array,
    mask: Array | None = None,
    position_ids: Array | None = None,
    *,
    epsilon: float = EPSILON,
) -> Sequence[Array]:
    terms = [gc.take(words, ids, 0), _positions(positions, ids, position_ids)]
    if segments is not None and segment_ids is not None:
        terms.append(gc.take(segments, segment_ids, 0))
    total = sum(map(widened, terms[1:]), widened(terms[0]))
    y = gc.layer_norm(total, widened(scale), widened(shift), -1, epsilon)
    return like(y, words), _lengths(ids, mask), like(total, words)


@converter("com.microsoft.QEmbedLayerNormalization")
def quantized_embed_layer_normalization(
    ids: Array,
    segment_ids: Array | None,
    words: Array,
    positions: Array,
    segments: Array | None,
    scale: Array,
    shift: Array,
    mask: Array | None,
    *steps_and_zero_points: Array | None,
    epsilon: float = EPSILON,
) -> Sequence[Array]:
    """The five quantized inputs have a step each, and then a zero point each."""

    def dequantized(levels: Array, n: int) -> Array:
        step, zero_point = steps_and_zero_points[n::5]
        if step is None or zero_point is None:
            raise ModelError("needs a step and a zero point for each quantized input")
        return gc.dequantize_linear(levels, step, zero_point)

    total = dequantized(gc.take(words, ids, 0), 0) + dequantized(_positions(positions, ids), 1)
    if segments is not None and segment_ids is not None:
        total = total + dequantized(gc.take(segments, segment_ids, 0), 2)
    y = gc.layer_norm(total, dequantized(scale, 3), dequantized(shift, 4), -1, epsilon)
    return y, _lengths(ids, mask)


def _positions(table: Array, ids: Array, position_ids: Array | None = None) -> Array:
    if ids.ndim != 2:
        raise ShapeError(f"needs ids of (batch, length), got {ids.shape}")
    if position_ids is not None:
        return gc.take(table, position_ids, 0)
    if ids.shape[1] > table.shape[0]:
        raise ShapeError(f"has {table.shape[0]} positions, got a length of {ids.shape[1]}")
    return table[: ids.shape[1]]


def _lengths(ids: Array, mask: Array | None) -> Array:
    if mask is None:
        return gc.zeros(ids.shape[:1], INT32)
    return gc.sum(gc.astype(mask == 1, INT32), 1)
