"""Launches the attention kernels of shaders/nn, on operands of any layout."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import divisible, is_dim, same, upper_bound
from gcops.core.dtypes import FLOAT32, FLOAT64
from gcops.core.shapes import Shape, ceil_div, merge_axes
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.linalg.gemm_kernel import shader_strides
from gcops.ops.nn import attention_tiles as tiles
from gcops.ops.nn.attention_operands import (
    Operands,
    Scoring,
    group_size,
    varies_by_sample,
)

MAX_KEYS = 1 << 20
FEW_QUERIES = 4
SHORT_CONTEXT = 256  # so few keys that a second dispatch would cost more than a split saves
BINDINGS = 8
ABSENT, FOR_ALL, BY_SAMPLE = range(3)  # as in attention.glsl


class Heads(NamedTuple):
    """All the batch axes as two. On the inner one, `group` neighbours share keys and values."""

    outer: int
    inner: int
    group: int


def has_kernel(device: Capabilities, x: Operands[TensorInfo], result: TensorInfo) -> bool:
    dense = x.map(TensorInfo.dense)
    given = [info for info in (*dense, result) if info is not None]
    keys, key_size = x.k.shape[-2:]
    sizes = key_size, result.shape[-1]
    # A composed attention reads the whole cache, however little of it is valid.
    return (
        (device.tuning.flash_attention or (x.is_bounded and _has_few_queries(result)))
        and device.bindings >= BINDINGS
        and all(info.dtype != FLOAT64 and info.nbytes <= device.binding_bytes for info in given)
        and all(n % 4 == 0 and 0 < n <= tiles.MAX_HEAD_SIZE for n in sizes)
        and 0 < keys <= MAX_KEYS
        and (tiles.has_portable_tile(device, max(sizes)) or _has_few_queries(result))
        and _heads(dense, result.dense()) is not None
    )


def _has_few_queries(result: TensorInfo) -> bool:
    return result.shape[-2] <= FEW_QUERIES


def _heads(x: Operands[TensorInfo], result: TensorInfo) -> Heads | None:
    """None if two axes can't address all the operands."""
    batch, group = result.shape[:-2], group_size(x.q.shape, x.k.shape, x.v.shape)
    matrices = [info for info in (x.k, x.v, x.q, x.mask, result) if info is not None]
    strides = [info.broadcast_to((*batch, *(1, 1, *info.shape)[-2:])).strides for info in matrices]
    if group > 1:
        outer, _ = merge_axes(batch[:-1], [s[:-3] for s in strides])
        return Heads(outer[0], batch[-1], int(group)) if len(outer) == 1 else None
    extents, (k_strides, v_strides, *_) = merge_axes(batch, [s[:-2] for s in strides])
    if len(extents) > 2:
        return None
    *_, outer_heads, inner = 1, *extents
    is_shared = same(k_strides[-1], 0) and same(v_strides[-1], 0) and not is_dim(inner)
    if varies_by_sample([x.offset, x.lengths]):
        is_shared = is_shared and divisible(math.prod(batch[1:]), inner)
    return Heads(outer_heads, inner, inner if is_shared else 1)


def _heads_of(x: Operands[View], result: View) -> Heads | None:
    return _heads(x.map(lambda view: view.info), result.info)


def is_usable(plan: Plan, matrices: View) -> bool:
    return matrices.vectorizable(4) and plan.fits(matrices)


def attend(plan: Plan, x: Operands[View], output: View, scoring: Scoring) -> None:
    """For operands that `has_kernel` accepts."""
    q, k, v = (view if is_usable(plan, view) else plan.contiguous(view) for view in x[:3])
    mask = x.mask if x.mask is None or plan.fits(x.mask) else plan.contiguous(x.mask)
    x = x._replace(q=q, k=k, v=v, mask=mask)
    result = output if is_usable(plan, output) else plan.empty(output.shape, output.dtype)
    if _heads_of(x, result) is None:
        # The batch axes of dense tensors do merge.
        x = x.map(plan.contiguous)
        if not plan.is_contiguous(result):
            result = plan.empty(output.shape, output.dtype)
    launch = Launch(plan, x, result, scoring)
    if _has_few_queries(result.info):
        launch.split("nn/split_attention", context=x.k.shape[-2])
    else:
        launch.flash()
    if result is not output:
        plan.copy(result, output)


class Launch:
    """The arguments that attention.glsl declares, and the kernels that take them."""

    def __init__(self, plan: Plan, x: Operands[View], result: View, scoring: Scoring) -> None:
        heads = _heads_of(x, result)
        assert heads is not None
        self._plan, self._group, self._heads = plan, heads.group, heads.outer * heads.inner
        batch, (self._queries, value_size) = result.shape[:-2], result.shape[-2:]
        self._keys, key_size = x.k.shape[-2:]
        self._sizes = key_size, value_size
        self._flops = 2 * self._heads * self._queries * self._keys * (key_size + value_size)

        def by_head(view: View, matrix: Shape) -> View:
            """For its strides alone: grouped keys and values have fewer heads than this shows."""
            return view.broadcast_to((*batch, *matrix)).reshaped(heads.outer, heads.inner, *matrix)

        matrices = {"q": x.q, "k": x.k, "v": x.v, "result": result}
        self._matrices = {name: by_head(view, view.shape[-2:]) for name, view in matrices.items()}
        vectors = {"offsets": x.offset, "lengths": x.lengths, "sinks": x.sinks}
        # Not broadcast: a mask could then have more elements than a binding takes.
        self._tensors = {**matrices, "mask": x.mask}
        self._tensors |= {n: plan.contiguous(t) for n, t in vectors.items() if t is not None}
        self._constants = {
            "KEY_SIZE": key_size,
            "VALUE_SIZE": value_size,
            "GROUP": heads.group,
            "MASKED": x.mask is not None,
            "CAUSAL": bool(scoring.causal),
            "WINDOW": min(scoring.window or 0, MAX_KEYS),
            "SOFTCAP": scoring.softcap or 0,
            "SINKS": 0 if x.sinks is None else x.sinks.size,
            "OFFSETS": _kind_of(x.offset),
            "LENGTHS": _kind_of(x.lengths),
        }
        mask = None if x.mask is None else by_head(x.mask, (self._queries, self._keys))
        self._push = {
            **{f"{name}_strides": shader_strides(t)[1:] for name, t in self._matrices.items()},
            "mask_strides": shader_strides(mask),
            "queries": self._queries,
            "keys": self._keys,
            "heads": self._heads,
            "inner_heads": heads.inner,
            "sample_heads": math.prod(batch[1:]),
            "scale": scoring.factor(key_size),
        }

    def flash(self) -> None:
        device = self._plan.capabilities
        if tiles.suits_coopmat2(device, self._matrices.values()):
            tile = tiles.coopmat2_tile(max(self._sizes))
        else:
            tile = tiles.portable_tile(device, self._heads, self._queries, *self._sizes)
        self._plan.dispatch(
            tile.shader,
            self._tensors,
            groups=self._heads * ceil_div(self._queries, tile.queries),
            constants={**self._constants, "QUERIES": tile.queries, "KEYS": tile.keys},
            push=self._push,
            flops=self._flops,
        )

    def split(
        self,
        shader: str,
        context: int,
        tensors: Mapping[str, View | None] = {},
        constants: Mapping[str, Any] = {},
        push: Mapping[str, Any] = {},
        fault: str | None = None,
    ) -> None:
        """Runs a shader that includes split_attention.glsl, with the arguments that it adds.

        `context` is the most keys that are expected to be valid. It only chooses the tile.
        """
        plan, groups = self._plan, self._heads // self._group
        rows = upper_bound(self._queries, FEW_QUERIES) * self._group
        size, is_short = max(self._sizes), context <= SHORT_CONTEXT
        tile = tiles.split_tile(plan.capabilities, groups, rows, size, self._keys, is_short)
        tensors, vectors = {**self._tensors, **tensors}, self._sizes[1] // 4
        parts = None
        if tile.parts > 1:
            shape = self._heads * self._queries, vectors + 1, tile.parts, 4
            parts = tensors["result"] = plan.empty(shape, FLOAT32)
        plan.dispatch(
            shader,
            tensors,
            groups=groups * ceil_div(self._queries * self._group, tile.queries) * tile.parts,
            constants={
                **self._constants,
                **constants,
                "QUERIES": tile.queries,
                "KEYS": tile.keys,
                "PARTS": tile.parts,
                "THREADS": tile.threads,
                "THREADS_PER_ROW": tile.lanes,
            },
            push={**self._push, **push},
            fault=fault,
            flops=self._flops,
        )
        if parts is not None:
            self._merge(parts, tile)

    def _merge(self, parts: View, tile: tiles.SplitTile) -> None:
        value_vectors, lanes = self._sizes[1] // 4, min(tile.parts, tiles.MAX_LANES, tile.threads)
        vectors = parts.shape[0] * value_vectors
        self._plan.dispatch(
            "nn/merge_attention",
            {"parts": parts, "result": self._tensors["result"]},
            name="merge_attention",
            threads=vectors * lanes,
            constants={
                "VALUE_VECTORS": value_vectors,
                "PARTS": tile.parts,
                "THREADS": tile.threads,
                "THREADS_PER_ROW": lanes,
            },
            push={**self._push, "vectors": vectors},
        )


def _kind_of(bounds: View | None) -> int:
    return ABSENT if bounds is None else BY_SAMPLE if varies_by_sample([bounds]) else FOR_ALL
