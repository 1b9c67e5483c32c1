"""Launches elementwise.comp and complex.comp."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from gcops.core.dims import divisible, hint, same
from gcops.core.dtypes import DType, is_complex, value_type
from gcops.core.shapes import ceil_div
from gcops.lowering.copy import MAX_VECTOR_BYTES, merged
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split, stand_in
from gcops.ops.elementwise.expression import Expression, encode

MAX_MERGED_RANK = 4
# The functions that every variant of complex.comp has.
COMPLEX_ARITHMETIC = frozenset({
    "identity", "add", "subtract", "multiply", "divide", "negative", "conj", "abs", "round",
    "maximum", "minimum", "equal", "not_equal", "where", "isnan", "isinf",
})  # fmt: skip
THREADS = 128  # in the shader's workgroup
MAX_ITEMS = 8

SECTOR_BYTES = 32  # the least that a GPU reads from memory
MAX_TILE_ROWS = 16
MIN_TILE_PITCH = 16  # with shorter rows, a workgroup covers a tile anyway


def evaluate(
    plan: Plan, expression: Expression, dtype: DType, inputs: Sequence[View], result: View
) -> None:
    """Computes `expression` in `dtype`'s VALUE variant. Every view must fit a binding."""
    views = merged([*(x.broadcast_to(result.shape) for x in inputs), result])
    if views[0].ndim > MAX_MERGED_RANK:
        _evaluate_by_copies(plan, expression, dtype, views)
        return
    if is_complex(dtype):
        _evaluate_complex(plan, expression, dtype, views)
        return

    shape, count = views[0].shape, views[0].size
    itemsize = max(view.dtype.itemsize for view in views)
    elements = max(plan.tuning.elementwise_bytes // itemsize, 4)  # for each thread
    width = _vector_width(views, min(elements, MAX_VECTOR_BYTES // itemsize))
    items = min(ceil_div(elements, width), MAX_ITEMS)
    has_tail = not divisible(count, width)
    tile_rows, tile_pitch = _tile(plan, views, width)
    tensors, constants, push = _arguments(plan, expression, dtype, views)
    plan.dispatch(
        "elementwise/elementwise",
        tensors,
        groups=ceil_div(count // width, THREADS * items) + has_tail,
        variant={"VALUE": value_type(dtype, [x.dtype for x in inputs])},
        constants={
            **constants,
            "WIDTH": width,
            "ITEMS": items,
            "CROSSES_ROWS": len(shape) > 1 and not divisible(shape[-1], width),
            "HAS_TAIL": has_tail,
            "TILE_ROWS": tile_rows,
            "DENSE": _mask(map(_is_dense, views)),
            "VECTORIZED": _mask(_is_vectorized(view, width) for view in views),
            "BROADCAST": _mask(_is_broadcast(view, width) for view in views),
        },
        push={**push, "count": count, "tile_pitch": tile_pitch},
    )


def _arguments(
    plan: Plan, expression: Expression, dtype: DType, views: Sequence[View]
) -> tuple[dict[str, View | None], dict[str, Any], dict[str, Any]]:
    """The tensors, specialization constants and push constants that both shaders take."""
    *inputs, result = views
    encoded = encode(expression, dtype)
    tensors = dict(zip([*"abcd"[: len(inputs)], "result"], views, strict=True))
    literals = None if encoded.literals is None else plan.constant(encoded.literals)
    constants = {**encoded.constants, "INPUTS": len(inputs), "RANK": result.ndim}
    push = {
        **{f"{name}_strides": () for name in "abcd"},
        **{f"{name}_strides": view.strides[::-1] for name, view in tensors.items()},
        "shape": result.shape[::-1],
    }
    return {**tensors, "literals": literals}, constants, push


def _evaluate_by_copies(
    plan: Plan, expression: Expression, dtype: DType, views: Sequence[View]
) -> None:
    """For a high rank, which is rare enough to pay for them. A copy may expand a broadcast."""
    widest = max((view.dtype for view in views), key=lambda x: x.itemsize)
    for part in split(plan, views[0].shape, lambda part: [stand_in(part.shape, widest)]):
        *sources, target = map(part.of, views)
        dense = plan.allocate(target.info.dense())
        evaluate(plan, expression, dtype, [_with_dense_rows(plan, x) for x in sources], dense)
        plan.move(dense, target)


def _with_dense_rows(plan: Plan, view: View) -> View:
    """`view`, or a copy whose axes merge into MAX_MERGED_RANK. The outer ones still broadcast."""
    for axis in range(MAX_MERGED_RANK - 1):
        if same(view.strides[axis], 0):
            view = view.sliced(axis, 0, 1)
    return plan.contiguous(view)


def _evaluate_complex(plan: Plan, expression: Expression, dtype: DType, views: list[View]) -> None:
    *inputs, result = views
    items = ceil_div(plan.tuning.elementwise_bytes, dtype.itemsize)
    tensors, constants, push = _arguments(plan, expression, dtype, views)
    plan.dispatch(
        "elementwise/complex",
        tensors,
        threads=ceil_div(result.size, items),
        variant={
            "VALUE": value_type(dtype, [x.dtype for x in inputs]),
            "ALL_FUNCTIONS": int(not COMPLEX_ARITHMETIC.issuperset(expression.functions)),
        },
        constants={**constants, "ITEMS": items},
        push={**push, "elements": result.size},
    )


def _is_dense(view: View) -> bool:
    """`is_dense` of a merged view, with no guard on a symbolic extent."""
    extents = (math.prod(view.shape[axis + 1 :]) for axis in range(view.ndim))
    return all(map(same, view.strides, extents))


def _is_vectorized(view: View, width: int) -> bool:
    """Whether each vector of `width` elements is contiguous and aligned."""
    return divisible(view.info.offset, width) if _is_dense(view) else view.vectorizable(width)


def _is_broadcast(view: View, width: int) -> bool:
    """Whether each vector of `width` elements repeats one."""
    repeats = [same(stride, 0) for stride in view.strides]
    return all(repeats) or (repeats[-1] and divisible(view.shape[-1], width))


def _vector_width(views: Sequence[View], widest: int) -> int:
    """The widest vector that takes one access in as many operands as a vec4 does."""
    if widest < 4 or not _is_vectorized(views[-1], 4):
        return 1  # a vec4 would take several accesses, and those don't coalesce

    def whole(width: int) -> list[bool]:
        return [_is_vectorized(view, width) or _is_broadcast(view, width) for view in views]

    return next((n for n in (16, 8) if n <= widest and whole(n) == whole(4)), 4)


def _tile(plan: Plan, views: Sequence[View], width: int) -> tuple[int, int]:
    """The rows of a tile that suits a transposed operand, and the vectors from one to the next."""
    for view in views if plan.tuning.tiled_transpose else ():
        steps = [abs(hint(stride)) for stride in view.strides]
        if 1 in steps[:-1] and steps[-1] > 1:
            axis = steps.index(1)
            pitch = ceil_div(math.prod(view.shape[axis + 1 :]), width)
            rows = min(SECTOR_BYTES // view.dtype.itemsize, MAX_TILE_ROWS, hint(view.shape[axis]))
            if hint(pitch) >= MIN_TILE_PITCH:
                return rows, pitch
    return 1, 0


def _mask(flags: Iterable[bool]) -> int:
    return sum(flag << n for n, flag in enumerate(flags))
