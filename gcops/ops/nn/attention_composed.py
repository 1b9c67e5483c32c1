"""Attention in gcops functions: where it has no kernel, and for a model that wants its scores."""

import math
from functools import cached_property

from gcops.core.array import Array, operand_of
from gcops.core.backend import apply
from gcops.core.dims import is_dim
from gcops.core.dtypes import INT32, compute_dtype
from gcops.core.shapes import broadcast
from gcops.ops.creation import arange
from gcops.ops.elementwise.arithmetic import sqrt
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.compare import minimum
from gcops.ops.elementwise.transcendental import tanh
from gcops.ops.linalg.matmul import matmul
from gcops.ops.movement.concat import concat
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import broadcast_to, matrix_transpose
from gcops.ops.nn.attention_operands import Operands, Scoring, group_size
from gcops.ops.nn.masking import KeptBelow
from gcops.ops.nn.softmax import softmax


class ComposedAttention:
    def __init__(self, x: Operands[Array], scoring: Scoring) -> None:
        self._x, self._scoring, self._dtype = x, scoring, compute_dtype(x.q.dtype)
        self._group = group_size(x.q.shape, x.k.shape, x.v.shape)

    def scores(self, unseen: float = -math.inf) -> Array:
        """What the softmax takes."""
        x, (scale, causal, window, softcap, _), dtype = self._x, self._scoring, self._dtype
        q, size = astype(x.q, dtype), x.q.shape[-1]
        if scale is None and is_dim(size):  # its root on the host would pin it
            q = q / sqrt(arange(size, size + 1, dtype=dtype))
        else:
            q = q * self._scoring.factor(size)
        scores = self._product(q, matrix_transpose(astype(x.k, dtype)))
        if softcap is not None:
            scores = tanh(scores / softcap) * softcap
        if x.mask is not None:
            scores = scores + astype(x.mask, dtype)
        if causal or x.lengths is not None:
            scores = apply(KeptBelow(unseen), scores, self._keys, self._ends)
        if window is not None:
            scores = apply(KeptBelow(unseen), scores, self._ends - (window + 1), self._keys)
        return scores

    def weights(self) -> Array:
        scores, sinks = self.scores(), self._x.sinks
        if sinks is None:
            weights = softmax(scores)
        else:
            sinks = reshape(astype(sinks, self._dtype), (-1, 1, 1) if sinks.size > 1 else ())
            rows = broadcast("attention", scores.shape[:-1], sinks.shape[:-1])
            scores = broadcast_to(scores, (*rows, scores.shape[-1]))
            weights = softmax(concat([scores, broadcast_to(sinks, (*rows, 1))], -1))[..., :-1]
        if self._scoring.safe_softmax:  # only NaN is not below 2
            weights = apply(KeptBelow(0), weights, weights, operand_of("attention", 2, self._dtype))
        if not self._x.is_bounded:
            return weights
        return apply(KeptBelow(0), weights, operand_of("attention", 0, self._dtype), self._ends)

    def result(self) -> Array:
        v = self._x.v
        if self._x.is_bounded and self._x.q.shape[-2]:
            # A weight of zero would not cancel a NaN in a row that no query sees.
            v = apply(KeptBelow(0), v, self._keys[:, None], self._ends[..., -1:, :])
        return self._product(astype(self.weights(), v.dtype), v)

    @cached_property
    def _keys(self) -> Array:
        return arange(self._x.k.shape[-2], dtype=INT32)

    @cached_property
    def _ends(self) -> Array:
        """Where each query's keys end, as (..., L, 1). In floats, no offset can overflow."""
        x, dtype = self._x, self._dtype
        ones = [1] * (max(x.q.ndim, x.k.ndim, x.v.ndim) - 1)
        offset, lengths = (
            None if bounds is None else reshape(astype(bounds, dtype), (bounds.size, *ones))
            for bounds in (x.offset, x.lengths)
        )
        if lengths is not None and not self._scoring.causal:
            return lengths
        ends = arange(1, x.q.shape[-2] + 1, dtype=dtype)[:, None]
        ends = ends if offset is None else ends + offset
        ends = ends if lengths is None else minimum(ends, lengths)
        if self._scoring.window is not None:  # it counts back from the last key that there is
            keys = x.k.shape[-2]
            ends = minimum(ends, arange(keys, keys + 1, dtype=dtype))
        return ends

    def _product(self, a: Array, b: Array) -> Array:
        """The heads of `a` that share one of `b` become one taller matrix."""
        if self._group == 1:
            return matmul(a, b)
        *batch, heads, rows, columns = a.shape
        tall = reshape(a, (*batch, heads // self._group, self._group * rows, columns))
        product = matmul(tall, b)
        return reshape(product, (*product.shape[:-3], heads, rows, b.shape[-1]))
