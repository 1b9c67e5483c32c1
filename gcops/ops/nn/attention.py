"""Scaled dot-product attention."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import (
    FLOAT64,
    INT32,
    DType,
    NumpyArray,
    check_kind,
    common_dtype,
    compute_dtype,
)
from gcops.core.errors import ShapeError
from gcops.core.shapes import Shape, broadcast, ceil_div, merge_axes
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import arange
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.expression import Expression, call
from gcops.ops.linalg.gemm_kernel import shader_strides
from gcops.ops.linalg.matmul import matmul, present_operands, reference_matmul
from gcops.ops.movement.views import matrix_transpose
from gcops.ops.nn.attention_tiles import COOPMAT2_TILE, MAX_HEAD_SIZE, portable_tile, suits_coopmat2
from gcops.ops.nn.softmax import softmax

__all__ = ["Attention", "attention"]

MAX_KEYS = 1 << 20
MAX_BATCH_AXES = 2  # that the kernels have strides for


class Attention(Composite):
    """Takes q (..., L, D), k (..., S, D), v (..., S, E) and maybe a mask to add to the scores.

    On a GPU it is one flash attention kernel. A CPU, float64 and unusual heads take `compose`.
    """

    scale: float | None = None
    causal: bool = False

    def _scale(self, head_size: int) -> float:
        return 1 / math.sqrt(max(head_size, 1)) if self.scale is None else float(self.scale)

    def infer(
        self, q: TensorInfo, k: TensorInfo, v: TensorInfo, mask: TensorInfo | None = None
    ) -> TensorInfo:
        check_kind(self.name, common_dtype(self.name, q.dtype, k.dtype, v.dtype), "f")
        if min(q.ndim, k.ndim, v.ndim) < 2 or k.shape[-2:] != (v.shape[-2], q.shape[-1]):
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
            scores, v = scores[..., : q.shape[-2]], v[..., : q.shape[-2], :]
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        return reference_matmul(weights / weights.sum(-1, keepdims=True), v)

    def compose(self, q: Array, k: Array, v: Array, mask: Array | None = None) -> Array:
        queries = q.shape[-2]
        if self.causal and k.shape[-2] > queries:
            k, v = k[..., :queries, :], v[..., :queries, :]
            if mask is not None and mask.ndim:
                mask = mask[..., :queries]
        dtype = compute_dtype(q.dtype)
        scaled = astype(q, dtype) * self._scale(q.shape[-1])
        scores = matmul(scaled, matrix_transpose(astype(k, dtype)))
        if mask is not None:
            scores = scores + astype(mask, dtype)
        if self.causal:
            query_positions = arange(queries, dtype=INT32)[:, None]
            key_positions = arange(k.shape[-2], dtype=INT32)
            scores = apply(CausalMask(), scores, query_positions, key_positions)
        return matmul(astype(softmax(scores), v.dtype), v)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        """That of `q`, so that merging the heads again afterwards is a view and no copy."""
        q = inputs[0]
        if q.shape[:-1] != output.shape[:-1] or q.strides[-1] != 1 or not all(q.strides):
            return output
        last = q.ndim - 1
        return output.stored_in_order([*(n for n in q.memory_order if n != last), last])

    def has_kernel(self, device: Capabilities, *inputs: TensorInfo, **_: Any) -> bool:
        result = self.infer(*inputs)
        keys, key_size = inputs[1].shape[-2:]
        dense = [x.dense() for x in (*inputs, result)]
        return (
            device.tuning.flash_attention
            and all(x.dtype != FLOAT64 and x.nbytes <= device.binding_bytes for x in dense)
            and all(n % 4 == 0 and 0 < n <= MAX_HEAD_SIZE for n in (key_size, result.shape[-1]))
            and 0 < keys <= MAX_KEYS
            and len(_batch_axes(dense, result.shape[:-2])) <= MAX_BATCH_AXES
        )

    def lower_kernel(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        q, k, v, *masks = inputs
        (output,) = outputs
        queries = q.shape[-2]
        if self.causal and k.shape[-2] > queries:
            # Drop the keys that no query sees: a weight of zero would not cancel a NaN in `v`.
            k, v = k.sliced(k.ndim - 2, 0, queries), v.sliced(v.ndim - 2, 0, queries)
            masks = [
                x.sliced(x.ndim - 1, 0, queries) if x.ndim and x.shape[-1] > 1 else x for x in masks
            ]

        def usable(view: View) -> bool:
            return view.vectorizable(4) and plan.fits(view)

        operands = [x if usable(x) else plan.contiguous(x) for x in (q, k, v)]
        operands += [x if plan.fits(x) else plan.contiguous(x) for x in masks]
        result = output if usable(output) else plan.empty(output.shape, output.dtype)
        infos = [x.info for x in (*operands, result)]
        if len(_batch_axes(infos, output.shape[:-2])) > MAX_BATCH_AXES:
            # `has_kernel` found that the batch axes of dense tensors merge.
            operands = [plan.contiguous(x) for x in operands]
            if not plan.is_contiguous(result):
                result = plan.empty(output.shape, output.dtype)
        self._dispatch(plan, result, *operands)
        if result is not output:
            plan.copy(result, output)

    def _dispatch(
        self, plan: Plan, result: View, q: View, k: View, v: View, mask: View | None = None
    ) -> None:
        batch, (queries, value_size) = result.shape[:-2], result.shape[-2:]
        keys, key_size = k.shape[-2:]
        tensors = {"q": q, "k": k, "v": v, "result": result}
        if mask is not None:
            tensors["mask"] = mask
        batches = (1, *_batch_axes([x.info for x in tensors.values()], batch))[-2:]
        heads = math.prod(batches)

        def by_head(view: View, matrix: Shape) -> View:
            return view.broadcast_to((*batch, *matrix)).reshaped(*batches, *matrix)

        matrices = {name: by_head(x, x.shape[-2:]) for name, x in tensors.items() if name != "mask"}
        scores_mask = None if mask is None else by_head(mask, (queries, keys))
        if suits_coopmat2(plan.capabilities, matrices.values()):
            tile = COOPMAT2_TILE
        else:
            tile = portable_tile(plan.capabilities, heads, queries, key_size, value_size)
        plan.dispatch(
            tile.shader,
            tensors,  # not broadcast: a mask could then have more elements than a binding takes
            groups=heads * ceil_div(queries, tile.queries),
            constants={
                "QUERIES": tile.queries,
                "KEYS": tile.keys,
                "KEY_SIZE": key_size,
                "VALUE_SIZE": value_size,
                "MASKED": mask is not None,
                "CAUSAL": bool(self.causal),
            },
            push={
                **{f"{name}_strides": shader_strides(x)[1:] for name, x in matrices.items()},
                "mask_strides": shader_strides(scores_mask),
                "queries": queries,
                "keys": keys,
                "batches": heads,
                "inner_batches": batches[-1],
                "scale": self._scale(key_size),
            },
            flops=2 * heads * queries * keys * (key_size + value_size),
        )


def _batch_axes(infos: Sequence[TensorInfo], batch: Shape) -> Shape:
    """The extents of the fewest axes that address all of `infos`, broadcast to `batch`."""
    matrices = [x.broadcast_to((*batch, *(1, 1, *x.shape)[-2:])) for x in infos]
    return merge_axes(batch, [x.strides[:-2] for x in matrices])[0]


class CausalMask(Elementwise):
    """Scores, with minus infinity where the key's position is past the query's.

    It selects, since adding minus infinity would keep a NaN. Unlike `where` it needs no bool
    tensor, which some devices can't store.
    """

    arity = 3

    def expression(self, scores: Expression, query: Expression, key: Expression) -> Expression:
        return call("where", call("less", query, key), -math.inf, scores)

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        return dtypes[0]

    def reference(self, scores: NumpyArray, query: NumpyArray, key: NumpyArray) -> NumpyArray:
        return np.where(query < key, -np.inf, scores)


def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    mask: ArrayLike | None = None,
    scale: float | None = None,
    causal: bool = False,
) -> Array:
    """`softmax(scale * q @ k.T + mask) @ v` on the last two axes.

    `scale` defaults to 1 / sqrt(D). With `causal`, query i sees keys 0 to i, whatever later keys
    and the mask hold. Rows of `k` and `v` past the last query's position are never read.
    """
    return apply(Attention(scale, causal), *present_operands(q, k, v, mask))
