"""Scaled dot-product attention."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from gcops.core.arguments import as_finite
from gcops.core.array import Array, ArrayLike, operand, operand_of
from gcops.core.backend import apply
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import FLOAT32, NumpyArray, check_kind, common_dtype
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.shapes import as_int, broadcast
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.linalg.matmul import reference_matmul
from gcops.ops.nn import attention_kernels
from gcops.ops.nn.attention_composed import ComposedAttention
from gcops.ops.nn.attention_operands import Operands, Scoring, group_size, with_query_heads
from gcops.runtime.memoization import memoized

__all__ = ["Attention", "attention"]

EXTRAS = ("offset", "lengths", "sinks")

T = TypeVar("T")


class Attention(Composite):
    """Takes q (..., L, D), k (..., S, D), v (..., S, E), maybe a mask, and then its `extras`.

    On a GPU it is a flash attention kernel. A CPU, float64 and unusual heads take `compose`.
    """

    scale: float | None = None
    causal: bool = False
    window: int | None = None
    softcap: float | None = None
    extras: tuple[str, ...] = ()  # the names of the last inputs: "offset", "lengths" or "sinks"
    safe_softmax: bool = False  # a query whose softmax is NaN gives zeros, as in PyTorch's exports

    def applied(self, x: Operands[Array]) -> Array:
        """Applies this operator, with the extras that `x` has."""
        extras = tuple(name for name in EXTRAS if getattr(x, name) is not None)
        return apply(replace(self, extras=extras), *(array for array in x if array is not None))

    def _operands(self, inputs: Sequence[T]) -> Operands[T]:
        count = len(inputs) - len(self.extras)
        if count not in (3, 4) or len(set(self.extras) & set(EXTRAS)) < len(self.extras):
            raise ArgumentError(
                f"attention: takes q, k, v, maybe a mask, and its extras, which are of {EXTRAS}; "
                f"got {len(inputs)} inputs and the extras {self.extras}"
            )
        return Operands(*inputs[:count], **dict(zip(self.extras, inputs[count:], strict=True)))

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.scale, self.causal, self.window, self.softcap, self.safe_softmax)

    def infer(
        self, q: TensorInfo, k: TensorInfo, v: TensorInfo, *others: TensorInfo, **_: Any
    ) -> TensorInfo:
        x = self._operands([q, k, v, *others])
        self._check_attributes()
        check_kind(self.name, common_dtype(self.name, q.dtype, k.dtype, v.dtype), "f")
        if min(q.ndim, k.ndim, v.ndim) < 2 or k.shape[-2:] != (v.shape[-2], q.shape[-1]):
            raise ShapeError(
                "attention: needs q (..., L, D), k (..., S, D) and v (..., S, E), "
                f"got {q.shape}, {k.shape} and {v.shape}"
            )
        group = group_size(q.shape, k.shape, v.shape)
        shapes = q.shape, with_query_heads(k.shape, group), with_query_heads(v.shape, group)
        batch = broadcast(self.name, *(shape[:-2] for shape in shapes))
        if x.mask:
            check_kind(self.name, x.mask.dtype, "f")
            scores = (*batch, q.shape[-2], k.shape[-2])
            if broadcast(self.name, scores, x.mask.shape) != scores:
                raise ShapeError(f"attention: the mask, {x.mask.shape}, must broadcast to {scores}")
        # The axis of grouped heads can't also be that of the samples.
        samples = (batch if group == 1 else batch[:-1])[:1]
        for name, info, kinds, shape, each in (
            ("offset", x.offset, "iu", samples, "sample"),
            ("lengths", x.lengths, "iu", samples, "sample"),
            ("sinks", x.sinks, "f", batch[-1:], "head"),
        ):
            if info:
                check_kind(self.name, info.dtype, kinds)
                if info.shape not in ((), (1,), shape):
                    raise ShapeError(
                        f"attention: {name} needs one element, or one for each {each} of "
                        f"q {q.shape} and k {k.shape}, got shape {info.shape}"
                    )
        return dense_info((*batch, q.shape[-2], v.shape[-1]), q.dtype)

    def _check_attributes(self) -> None:
        if self.window is not None:
            as_int(self.name, "window", self.window, minimum=1)
        if not self.causal and (self.window is not None or "offset" in self.extras):
            raise ArgumentError("attention: an offset or a window needs causal=True")
        if (
            self.softcap is not None
            and not 0 < as_finite(self.name, "softcap", self.softcap) < 1e38
        ):
            raise ArgumentError(f"attention: softcap is above 0 and below 1e38, got {self.softcap}")

    def reference(self, *inputs: NumpyArray, **_: Any) -> NumpyArray:
        q, k, v, mask, offset, lengths, sinks = self._operands(inputs)
        if (group := group_size(q.shape, k.shape, v.shape)) > 1:
            k, v = (x.repeat(group, -3) if x.ndim > 2 and x.shape[-3] > 1 else x for x in (k, v))
        scores = reference_matmul(q, k.swapaxes(-1, -2)) * self.scoring.factor(q.shape[-1])
        if self.softcap is not None:
            scores = self.softcap * np.tanh(scores / self.softcap)
        scores = scores if mask is None else scores + mask

        def by_sample(x: NumpyArray) -> NumpyArray:
            return x.astype(np.float64).reshape(-1, *[1] * (max(scores.ndim, v.ndim) - 1))

        queries, keys = np.indices(scores.shape[-2:])
        seen = keys < (np.inf if lengths is None else by_sample(lengths))
        if self.causal:
            seen = seen & (keys <= queries + (0 if offset is None else by_sample(offset)))
        v = np.where(np.expand_dims(seen.any(-2), -1), v, 0)
        if self.window is not None:
            seen = seen & (np.cumsum(seen[..., ::-1], -1)[..., ::-1] <= self.window)
        scores = np.where(seen, scores, -np.inf)
        sink = np.asarray(-np.inf if sinks is None else sinks).squeeze()[..., None, None]
        largest = np.maximum(scores.max(-1, keepdims=True, initial=-np.inf), sink)
        weights = np.exp(scores - largest)
        weights /= weights.sum(-1, keepdims=True) + np.exp(sink - largest)
        if self.safe_softmax:
            weights = np.where(np.isnan(weights), 0, weights)
        return reference_matmul(np.where(seen.any(-1, keepdims=True), weights, 0), v)

    def compose(self, *inputs: Array, **_: Any) -> Array:
        x = self._operands(inputs)
        queries = x.q.shape[-2]
        if self.causal and x.offset is None and x.k.shape[-2] > queries:
            mask = x.mask[..., :queries] if x.mask is not None and x.mask.ndim else x.mask
            x = x._replace(k=x.k[..., :queries, :], v=x.v[..., :queries, :], mask=mask)
        return self.in_stages(x).result()

    def in_stages(self, x: Operands[Array]) -> ComposedAttention:
        return ComposedAttention(x, self.scoring)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        """That of `q`, so that merging the heads again afterwards is a view and no copy."""
        q = inputs[0]
        if q.shape[:-1] != output.shape[:-1] or q.strides[-1] != 1 or not all(q.strides):
            return output
        last = q.ndim - 1
        return output.stored_in_order([*(n for n in q.memory_order if n != last), last])

    def has_kernel(self, device: Capabilities, *inputs: TensorInfo, **_: Any) -> bool:
        return attention_kernels.has_kernel(device, self._operands(inputs), self.infer(*inputs))

    def lower_kernel(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        attention_kernels.attend(plan, self._operands(inputs), outputs[0], self.scoring)


@memoized
def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    mask: ArrayLike | None = None,
    scale: float | None = None,
    causal: bool = False,
    *,
    offset: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    window: int | None = None,
    softcap: float | None = None,
    sinks: ArrayLike | None = None,
) -> Array:
    """`softmax(scale * q @ k.T + mask) @ v` on the last two axes.

    `scale` defaults to 1 / sqrt(D). `k` and `v` may have fewer heads (axis -3) than `q`, each for
    a group of neighbours. Only the first `lengths` keys are valid. With `causal`, query i sees keys
    0 to `offset + i`, or the last `window` valid ones of those. `offset` and `lengths` are an
    integer, or one for each sample (axis 0), and may be on the device. Rows of `k` and `v` past the
    last one that is seen never reach the result, and a query that sees no key gives zeros.

    `softcap` makes each score `softcap * tanh(score / softcap)` before the mask is added. `sinks`
    holds one more score for each head, which has no value.
    """
    sinks = None if sinks is None else operand_of("attention", sinks, FLOAT32)
    x = Operands(q, k, v, mask, offset, lengths, sinks).map(operand)
    return Attention(scale, causal, window, softcap).applied(x)
