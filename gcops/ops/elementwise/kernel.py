"""Launches shaders/elementwise/elementwise.comp."""

import math
from collections.abc import Sequence

from gcops.core.dims import divisible
from gcops.core.dtypes import DType, value_type
from gcops.core.shapes import ceil_div
from gcops.lowering.copy import MAX_VECTOR_BYTES, merged
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.expression import Expression, encode

MAX_MERGED_RANK = 4


def evaluate(
    plan: Plan, expression: Expression, dtype: DType, inputs: Sequence[View], result: View
) -> None:
    """Computes `expression` in `dtype`'s VALUE variant. Every view must fit a binding."""
    views = merged([*(x.broadcast_to(result.shape) for x in inputs), result])
    if views[0].ndim > MAX_MERGED_RANK:
        # Rare enough to pay for copies: contiguous operands merge into one axis.
        copies = [plan.contiguous(x.broadcast_to(result.shape)) for x in inputs]
        dense = plan.allocate(result.info.dense())
        evaluate(plan, expression, dtype, copies, dense)
        plan.move(dense, result)
        return

    *outer, row = views[0].shape
    vectors = math.prod(outer) * ceil_div(row, 4)
    itemsize = max(view.dtype.itemsize for view in views)
    items = ceil_div(plan.tuning.elementwise_bytes, 4 * itemsize)
    access_16_bytes = items > 1 and all(_takes_16_byte_accesses(x, itemsize) for x in views)
    encoded = encode(expression, dtype)
    tensors = dict(zip([*"abcd"[: len(inputs)], "result"], views, strict=True))
    literals = None if encoded.literals is None else plan.constant(encoded.literals)
    plan.dispatch(
        "elementwise/elementwise",
        {**tensors, "literals": literals},
        threads=ceil_div(vectors, items),
        variant={"VALUE": value_type(dtype)},
        constants={
            **encoded.constants,
            "INPUTS": len(inputs),
            "RANK": views[0].ndim,
            "ITEMS": items,
            "ACCESS_16_BYTES": access_16_bytes,
            "RAGGED": not divisible(row, 4),
            "VECTORIZED": _mask([view.rows_aligned(4) for view in views]),
            "BROADCAST": _mask([view.strides[-1] == 0 for view in views]),
        },
        push={
            **{f"{name}_strides": () for name in "abcd"},
            **{f"{name}_strides": view.strides[::-1] for name, view in tensors.items()},
            "shape": views[0].shape[::-1],
            "vectors": vectors,
        },
    )


def _takes_16_byte_accesses(view: View, itemsize: int) -> bool:
    """Whether `view` is one broadcast element, or a flat row of 16-byte vectors of `itemsize`."""
    if view.strides == (0,):
        return True
    is_flat = view.ndim == 1 and view.dtype.itemsize == itemsize
    return is_flat and view.vectorizable(MAX_VECTOR_BYTES // itemsize)


def _mask(flags: Sequence[bool]) -> int:
    return sum(flag << n for n, flag in enumerate(flags))
