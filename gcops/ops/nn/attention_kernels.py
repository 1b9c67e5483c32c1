"""Launches the attention kernels of shaders/nn, on operands of any layout."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import divisible, is_dim, same, typical, upper_bound
from gcops.core.dtypes import FLOAT32, FLOAT64
from gcops.core.shapes import Shape, ceil_div, merge_axes, power_of_two_up_to, round_up
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.linalg.gemm_kernel import shader_strides
from gcops.ops.movement.pad import pad
from gcops.ops.nn import flash_blockings, flash_tiles, split_tiles
from gcops.ops.nn.attention_operands import (
    Operands,
    Scoring,
    group_size,
    varies_by_sample,
)

MAX_HEAD_SIZE = 256
MAX_KEYS = 1 << 20
FEW_QUERIES = 4
# The most queries of one group of heads for the split kernel. Tensor cores take over sooner, if
# there is a group for every so many compute units.
FEW_ROWS, FEW_MATRIX_ROWS, UNITS_PER_GROUP = 8, 3, 4
SHORT_CONTEXT = 256  # so few keys that a second dispatch would cost more than a split saves
BINDINGS = 8
ABSENT, FOR_ALL, BY_SAMPLE = range(3)  # as in attention.glsl


class Heads(NamedTuple):
    """All the batch axes as two. On the inner one, `group` neighbours share keys and values."""

    outer: int
    inner: int
    group: int


def has_kernel(device: Capabilities, x: Operands[TensorInfo], result: TensorInfo) -> bool:
    keys, key_size = x.k.shape[-2:]
    sizes = key_size, result.shape[-1]
    # A composed attention reads the whole cache, however little of it is valid.
    if not (device.tuning.flash_attention or (x.is_bounded and result.shape[-2] <= FEW_QUERIES)):
        return False
    # A kernel would pin a symbolic head size, and need a pipeline for each.
    if not all(0 < n <= MAX_HEAD_SIZE and (not is_dim(n) or n % 4 == 0) for n in sizes):
        return False
    width = _vector_width(device, x, result)
    q, k, v, result = (_padded_info(info, width) for info in (x.q, x.k, x.v, result))
    dense = x.map(TensorInfo.dense)._replace(q=q, k=k, v=v)
    given = [info for info in (*dense, result) if info is not None]
    return (
        device.bindings >= BINDINGS
        and all(info.dtype != FLOAT64 and info.nbytes <= device.binding_bytes for info in given)
        and 0 < keys <= MAX_KEYS
        and _heads(dense, result) is not None
    )


def _vector_width(device: Capabilities, x: Operands[TensorInfo], result: TensorInfo) -> int:
    """The elements that the kernel loads at a time. Each row is padded to a multiple of it."""
    return 4 if _suits_split(device, x, result) else flash_tiles.load_width(device, result.dtype)


def _padded_info(matrices: TensorInfo, width: int) -> TensorInfo:
    *rows, size = matrices.shape
    return dense_info((*rows, round_up(size, width)), matrices.dtype)


def _suits_split(device: Capabilities, x: Operands[TensorInfo], result: TensorInfo) -> bool:
    """Whether so few queries share each key that a flash kernel's tiles would be mostly empty."""
    if (queries := result.shape[-2]) > FEW_QUERIES:
        return False
    heads = _heads(x.map(TensorInfo.dense), result.dense())
    if heads is None or not device.tuning.flash_attention:
        return True
    rows, groups = queries * heads.group, heads.outer * heads.inner // heads.group
    if flash_blockings.has_matrices(device, result.dtype) and rows > FEW_MATRIX_ROWS:
        return rows <= FEW_ROWS and groups * UNITS_PER_GROUP < device.compute_units
    return rows <= FEW_ROWS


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


def is_usable(plan: Plan, matrices: View, width: int = 4) -> bool:
    return matrices.vectorizable(width) and plan.fits(matrices)


def _in_whole_vectors(plan: Plan, matrices: View, width: int) -> View:
    if missing := -matrices.shape[-1] % width:
        with plan.active():
            return plan.view_of(pad(matrices, [(0, 0)] * (matrices.ndim - 1) + [(0, missing)]))
    return matrices if is_usable(plan, matrices, width) else plan.contiguous(matrices)


def attend(plan: Plan, x: Operands[View], output: View, scoring: Scoring) -> None:
    """For operands that `has_kernel` accepts."""
    scoring = scoring._replace(scale=scoring.factor(x.q.shape[-1]))  # of the unpadded head
    infos = x.map(lambda view: view.info)
    width = _vector_width(plan.capabilities, infos, output.info)
    q, k, v = (_in_whole_vectors(plan, view, width) for view in x[:3])
    mask = x.mask if x.mask is None or plan.fits(x.mask) else plan.contiguous(x.mask)
    x = x._replace(q=q, k=k, v=v, mask=mask)
    padded = _padded_info(output.info, width)
    result = output if is_usable(plan, output, width) else plan.allocate(padded)
    if _heads_of(x, result) is None:
        # The batch axes of dense tensors do merge.
        x = x.map(plan.contiguous)
        if not plan.is_contiguous(result):
            result = plan.allocate(padded)
    launch = Launch(plan, x, result, scoring)
    if _suits_split(plan.capabilities, infos, output.info):
        launch.split("nn/split_attention", context=x.k.shape[-2])
    else:
        launch.flash()
    if result is not output:
        plan.copy(result.sliced(result.ndim - 1, 0, output.shape[-1]), output)


class Launch:
    """The arguments that attention.glsl declares, and the kernels that take them."""

    def __init__(self, plan: Plan, x: Operands[View], result: View, scoring: Scoring) -> None:
        heads = _heads_of(x, result)
        assert heads is not None
        self._plan, self._group, self._heads = plan, heads.group, heads.outer * heads.inner
        batch, (self._queries, value_size) = result.shape[:-2], result.shape[-2:]
        self._keys, key_size = x.k.shape[-2:]
        self._sizes, self._result = (key_size, value_size), result
        self._seen_key_bounds = [self._keys, scoring.window or MAX_KEYS]
        if scoring.causal and x.offset is None:
            self._seen_key_bounds.append(self._queries)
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
            "SAFE_SOFTMAX": scoring.safe_softmax,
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
        seen_keys = min(map(typical, self._seen_key_bounds))
        groups, rows = self._heads // self._group, self._queries * self._group
        problem = flash_tiles.Problem(groups, rows, seen_keys, *self._sizes)
        dtype = self._matrices["q"].dtype
        tile, parts = flash_tiles.choose(self._plan.capabilities, problem, dtype)
        result = self._result_of(parts)
        self._plan.dispatch(
            tile.shader,
            {**self._tensors, "result": result},
            groups=problem.tile_count(tile) * parts,
            constants={**self._constants, **tile.constants, "PARTS": parts},
            push=self._push,
            subgroup_size=tile.subgroup_size,
            flops=self._flops,
        )
        if parts > 1:
            self._merge(result, tile.threads)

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
        tile = split_tiles.choose(plan.capabilities, groups, rows, size, self._keys, is_short)
        result = self._result_of(tile.parts)
        plan.dispatch(
            shader,
            {**self._tensors, **tensors, "result": result},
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
        if tile.parts > 1:
            self._merge(result, tile.threads)

    def _result_of(self, parts: int) -> View:
        """What a kernel writes if it splits the keys into `parts`; see merge_attention.comp."""
        if parts == 1:
            return self._result
        shape = self._heads * self._queries, self._sizes[1] // 4 + 1, parts, 4
        return self._plan.empty(shape, FLOAT32)

    def _merge(self, parts: View, most_threads: int) -> None:
        value_vectors, count = self._sizes[1] // 4, parts.shape[2]
        threads = power_of_two_up_to(most_threads)
        lanes = math.gcd(count, split_tiles.MAX_LANES, threads)
        vectors = parts.shape[0] * value_vectors
        self._plan.dispatch(
            "nn/merge_attention",
            {"parts": parts, "result": self._result},
            name="merge_attention",
            threads=vectors * lanes,
            constants={
                "VALUE_VECTORS": value_vectors,
                "SAFE_SOFTMAX": self._constants["SAFE_SOFTMAX"],
                "PARTS": count,
                "THREADS": threads,
                "THREADS_PER_ROW": lanes,
            },
            push={**self._push, "vectors": vectors},
        )


def _kind_of(bounds: View | None) -> int:
    return ABSENT if bounds is None else BY_SAMPLE if varies_by_sample([bounds]) else FOR_ALL
