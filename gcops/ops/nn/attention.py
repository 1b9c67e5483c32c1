"""Scaled dot-product attention."""

import math
from collections.abc import Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, HostArray
from gcops.core.backend import apply
from gcops.core.dtypes import FLOAT16, FLOAT64, NumpyArray, check_kind, common_dtype, compute_dtype
from gcops.core.errors import ShapeError
from gcops.core.shapes import broadcast, ceil_div
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.cast import astype
from gcops.ops.linalg.gemm_kernel import shader_strides
from gcops.ops.linalg.matmul import batch_axes, given_operands, matmul, reference_matmul
from gcops.ops.movement.views import matrix_transpose
from gcops.ops.nn.softmax import softmax
from gcops.spirv.shader import variant_macros

__all__ = ["Attention", "attention"]

LARGEST_HEAD = 128
MOST_KEYS = 1 << 20


class Attention(Composite):
    """Takes q (..., L, D), k (..., S, D), v (..., S, E) and maybe a mask to add to the scores.

    One kernel does it all on a GPU. A CPU, float64 and unusual heads take the composed form.
    """

    scale: float | None = None
    causal: bool = False

    def _scale(self, head_size: int) -> float:
        return 1 / math.sqrt(max(head_size, 1)) if self.scale is None else float(self.scale)

    def infer(
        self, q: TensorInfo, k: TensorInfo, v: TensorInfo, mask: TensorInfo | None = None
    ) -> TensorInfo:
        check_kind(self.name, common_dtype(self.name, q.dtype, k.dtype, v.dtype), "f")
        if min(q.ndim, k.ndim, v.ndim) < 2 or (q.shape[-1], v.shape[-2]) != k.shape[:-3:-1]:
            raise ShapeError(
                "attention: needs q (..., L, D), k (..., S, D) and v (..., S, E), "
                f"got {q.shape}, {k.shape} and {v.shape}"
            )
        rows = (*broadcast(self.name, *(x.shape[:-2] for x in (q, k, v))), q.shape[-2])
        if mask:
            check_kind(self.name, mask.dtype, "f")
            scores = (*rows, k.shape[-2])
            if broadcast(self.name, scores, mask.shape) != scores:
                raise ShapeError(f"attention: the mask, {mask.shape}, must broadcast to {scores}")
        return dense_info((*rows, v.shape[-1]), q.dtype)

    def reference(
        self, q: NumpyArray, k: NumpyArray, v: NumpyArray, mask: NumpyArray | None = None
    ) -> NumpyArray:
        scores = reference_matmul(q, k.swapaxes(-1, -2)) * self._scale(q.shape[-1])
        scores = scores if mask is None else scores + mask
        if self.causal:
            scores = np.where(np.tril(np.ones(scores.shape[-2:], bool)), scores, -np.inf)
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        return reference_matmul(weights / weights.sum(-1, keepdims=True), v)

    def compose(self, q: Array, k: Array, v: Array, mask: Array | None = None) -> Array:
        wide = compute_dtype(q.dtype)
        scaled = astype(q, wide) * self._scale(q.shape[-1])
        scores = matmul(scaled, matrix_transpose(astype(k, wide)))
        if mask is not None:
            scores = scores + astype(mask, wide)
        if self.causal:
            scores = scores + HostArray(np.triu(np.full(scores.shape[-2:], -np.inf, wide), 1))
        return matmul(astype(softmax(scores), v.dtype), v)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        """Heads were split from a wider row as a rule, and are about to be joined again."""
        q = inputs[0]
        if q.shape[:-1] != output.shape[:-1] or q.strides[-1] != 1 or not all(q.strides):
            return output
        last = q.ndim - 1
        return output.stored_in_order([*(n for n in q.memory_order if n != last), last])

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        q, k, v, *mask = inputs
        (result,) = outputs
        *batch, queries, value_size = result.shape
        keys, key_size = k.shape[-2:]

        def spread(x: View) -> View:
            return x.broadcast_to((*batch, *x.shape[-2:]))

        masks = [x.broadcast_to((*batch, queries, keys)) for x in mask]
        if (
            not plan.tuning.flash_attention
            or any(x.dtype == FLOAT64 or not plan.fits(x) for x in (*inputs, result))
            or any(size % 4 or not 0 < size <= LARGEST_HEAD for size in (key_size, value_size))
            or not 0 < keys <= MOST_KEYS
            or not result.vectorizable(4)
        ):
            super().lower(plan, inputs, outputs)
            return
        views = [spread(x if x.vectorizable(4) else plan.contiguous(x)) for x in (q, k, v)]
        batches = (1, *batch_axes([*views, result, *masks]))
        if len(batches) > 3:
            super().lower(plan, inputs, outputs)
            return

        names = "q", "k", "v", "result", "mask"
        tensors = {
            name: x.reshaped(*batches[-2:], *x.shape[-2:])
            for name, x in zip(names, [*views, result, *masks], strict=False)
        }
        heads = math.prod(batches)
        if _suits_tensor_cores(plan, [tensors[name] for name in names[:4]]):
            shader, block = "nn/flash_attention_coopmat2", (64, 64)
        else:
            # Two queries for each thread halve the reads of shared memory, if they fit in it.
            plenty = heads * ceil_div(queries, 32) >= plan.capabilities.compute_units
            small = max(key_size, value_size) <= LARGEST_HEAD // 2
            shader, block = "nn/flash_attention", (32 if plenty and small else 16, 32)
        plan.dispatch(
            shader,
            tensors,
            groups=heads * ceil_div(queries, block[0]),
            constants={
                "QUERIES": block[0],
                "KEYS": block[1],
                "KEY_SIZE": key_size,
                "VALUE_SIZE": value_size,
                "MASKED": bool(mask),
                "CAUSAL": bool(self.causal),
            },
            push={
                **{f"{name}_strides": shader_strides(tensors[name])[1:] for name in names[:4]},
                "mask_strides": shader_strides(tensors.get("mask")),
                "queries": queries,
                "keys": keys,
                "batches": heads,
                "inner_batches": batches[-1],
                "scale": self._scale(key_size),
            },
            flops=2 * heads * queries * keys * (key_size + value_size),
        )


def _suits_tensor_cores(plan: Plan, views: Sequence[View]) -> bool:
    return (
        "cooperative_matrix2" in plan.capabilities.features
        and variant_macros("nn/flash_attention_coopmat2") is not None
        and all(x.dtype == FLOAT16 and x.shape[-1] % 32 == 0 for x in views)
        and all(x.vectorizable(8) and x.strides[-2] >= x.shape[-1] for x in views)
    )


def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    mask: ArrayLike | None = None,
    scale: float | None = None,
    causal: bool = False,
) -> Array:
    """`softmax(scale * q @ k.T + mask) @ v` on the last two axes.

    `scale` defaults to 1 / sqrt(D). With `causal`, query i sees keys 0 to i.
    """
    return apply(Attention(scale, causal), *given_operands(q, k, v, mask))
