"""Lowers scatters. Every run gives the same result, whatever order the threads arrive in.

All operands are seen as (outer, middle, inner), and the indices point along the middle axis.
"""

import math
from typing import NamedTuple

import numpy as np

from gcops.core.dims import same, upper_bound
from gcops.core.dtypes import (
    INT32,
    INT64,
    DType,
    bit_words,
    compute_dtype,
    is_float,
    storage_code,
    value_type,
)
from gcops.core.errors import LimitError
from gcops.core.shapes import Shape, ceil_div, replaced
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split, stand_in
from gcops.ops.creation import fill
from gcops.ops.elementwise.cast import Astype
from gcops.ops.indexing.kernels import (
    MAX_ROWS,
    OUT_OF_RANGE,
    gather,
    is_sparse,
    linear_indices,
    reshapable,
)
from gcops.ops.indexing.scatter_sum import sum_in_shared_memory
from gcops.ops.reduction.reduce_kernel import Combination, combination_code, identity_of
from gcops.ops.sorting.launch import INDEX, RADIX_BINS, Order, ValuesAndIndices
from gcops.ops.sorting.layout import lower_top_k
from gcops.spirv.shader import symbols

COMBINATIONS: dict[str, Combination] = {
    "add": "sum",
    "multiply": "prod",
    "max": "max",
    "min": "min",
}
CHUNK = 32  # updates that a thread of the segmented reduction combines

# The axes that each kind of operand has, of the grid (outer, updates, inner, rows).
UPDATE_AXES, PLACE_AXES = (0, 1, 2, None), (0, None, 2, 1)
OPERAND_AXES = {
    "indices": UPDATE_AXES,
    "values": UPDATE_AXES,
    "target": PLACE_AXES,
    "table": (0, None, 2, None),
}


class Updates(NamedTuple):
    """On an outer or inner axis of extent 1, the indices broadcast to the values."""

    indices: View
    values: View


def scatter(
    plan: Plan, reduction: str | None, x: View, axis: int, updates: Updates, output: View
) -> None:
    """Writes `x` to `output`, which may be `x` itself, with the updates along `axis`."""
    shape = _around(x.shape, axis)
    whole = reshapable(plan, output, shape)
    x, target = plan.reshape(x, shape), whole.reshaped(*shape)
    updates = _in_three_axes(plan, updates, axis)
    if reduction is None:
        _overwrite(plan, x, updates, target)
    else:
        _combine(plan, reduction, x, updates, target)
    plan.copy(whole, output)


def _around(shape: Shape, axis: int) -> Shape:
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def _in_three_axes(plan: Plan, updates: Updates, axis: int) -> Updates:
    indices, values = updates
    outer, _, inner = _around(indices.shape, axis)
    shape = (
        *(indices if outer == 1 else values).shape[: axis + 1],
        *(indices if inner == 1 else values).shape[axis + 1 :],
    )
    return Updates(
        plan.reshape(indices.broadcast_to(shape), _around(shape, axis)),
        plan.reshape(values, _around(values.shape, axis)),
    )


def _combine(plan: Plan, reduction: str, x: View, updates: Updates, target: View) -> None:
    indices, values = updates
    if reduction == "add" and sum_in_shared_memory(plan, x, indices, values, target):
        return
    wide = compute_dtype(x.dtype)
    if _has_atomic(reduction, x.dtype):
        plan.copy(x, target, plan.name)
        _for_each_update(plan, reduction, x.shape[1], indices, values=values, target=target)
    elif _has_atomic(reduction, wide) and not is_sparse(values.size, x.size):
        totals, terms = (plan.call(Astype(wide), view)[0] for view in (x, values))
        _for_each_update(plan, reduction, x.shape[1], indices, values=terms, target=totals)
        plan.call(Astype(x.dtype), totals, outputs=[target])
    else:
        plan.copy(x, target, plan.name)
        _sort_and_reduce(plan, COMBINATIONS[reduction], updates, target)


def _has_atomic(reduction: str, dtype: DType) -> bool:
    """Whether Vulkan guarantees one, and its result is the same in any order."""
    if reduction == "add":
        return dtype.kind in "iu" and dtype.itemsize >= 4
    return reduction in ("max", "min") and dtype.itemsize == 4


def _overwrite(plan: Plan, x: View, updates: Updates, target: View) -> None:
    """An atomic maximum finds the last update of each place, and only that one is stored."""
    indices, values = updates
    count, rows = indices.shape[1], target.shape[1]
    if count > MAX_ROWS:
        raise LimitError(f"{plan.name}: takes {MAX_ROWS:,} indices along an axis, got {count:,}")
    hashed = replaced(indices.shape, 1, 4 * count)  # two slots of two words for each update
    sparse = is_sparse(count, rows) and plan.fits(stand_in(hashed, INT32))
    writers = plan.empty(hashed if sparse else replaced(indices.shape, 1, rows), INT32)
    fill(plan, writers, np.array(-1, INT32))
    if sparse or not all(map(same, x.strides, target.strides)):
        plan.copy(x, target, plan.name)
        x = target
    if sparse:
        _for_each_update(plan, "enter", rows, indices, table=writers)
        table = writers.broadcast_to(replaced(target.shape, 1, hashed[1]))
        _for_each_update(plan, "store", rows, indices, values=values, target=target, table=table)
    else:
        _for_each_update(plan, "claim", rows, indices, target=writers)
        gather(plan, values, 1, writers, target, default=x)


def _for_each_update(plan: Plan, action: str, rows: int, indices: View, **views: View) -> None:
    shape = views.get("values", indices).shape
    views["indices"] = indices.broadcast_to(shape)

    def operands(part: Part) -> dict[str, View]:
        return {name: part.of(view, OPERAND_AXES[name]) for name, view in views.items()}

    per_thread = plan.tuning.copy_loads
    for part in split(plan, (*shape, rows), lambda part: [*operands(part).values()]):
        tensors = operands(part)
        tensors["target"] = tensors.pop("table" if action == "enter" else "target")
        plan.dispatch(
            "indexing/scatter",
            tensors,
            threads=ceil_div(tensors["indices"].size, per_thread),
            constants={
                "ACTION": symbols("scatter_actions")[f"SCATTER_{action.upper()}"],
                "ITEMS": per_thread,
            },
            push={
                **{f"{name}_strides": () for name in OPERAND_AXES},
                **{f"{name}_strides": view.strides for name, view in tensors.items()},
                "shape": part.shape[:3],
                "first_update": part.starts[1],
                "rows": rows,
                "first_row": part.starts[3],
                "bound_rows": part.shape[3],
                "slots": views["table"].shape[1] // 2 if "table" in views else 0,
            },
            fault=OUT_OF_RANGE,
        )


def _sort_and_reduce(plan: Plan, how: Combination, updates: Updates, target: View) -> None:
    """Sorts the indices, which brings each place's updates together in a fixed order."""
    rows = target.shape[1]
    digits = ceil_div((upper_bound(rows, RADIX_BINS) - 1).bit_length(), 8)
    by_index = Order(largest=False, nan_first=False, places=range(max(digits, 1)))

    def bound(part: Part) -> list[View]:
        scratch = stand_in(part.shape[:3], INT64)
        return [part.of(target, PLACE_AXES), part.of(updates.values), scratch]

    for part in split(plan, (*updates.values.shape, rows), bound):
        indices, values = map(part.of, updates)
        outer, count, inner = indices.shape
        keys, order = (plan.empty((outer, inner, count), x) for x in (INT32, INDEX))
        keys, order = keys.permuted((0, 2, 1)), order.permuted((0, 2, 1))
        unsorted = linear_indices(plan, indices, (rows,), indices.shape)
        lower_top_k(plan, unsorted, 1, by_index, ValuesAndIndices(keys, order))
        _reduce_segments(
            plan, how, keys, order, values, part.of(target, PLACE_AXES), part.starts[3]
        )


def _reduce_segments(
    plan: Plan,
    how: Combination,
    keys: View,
    order: View | None,
    values: View,
    target: View,
    first_row: int,
) -> None:
    """One level, which leaves two partial totals of each chunk for the next."""
    (outer, count, inner), accumulator = values.shape, compute_dtype(target.dtype)
    chunks = ceil_div(count, CHUNK)
    next_keys = next_values = None
    if chunks > 1:
        next_keys = plan.empty(replaced(keys.shape, 1, 2 * chunks), keys.dtype)
        next_values = plan.empty((outer, 2 * chunks, inner), accumulator)
    identity = identity_of(how, accumulator)
    if how == "sum" and is_float(accumulator):
        identity = np.negative(identity)  # adding 0.0 would lose the sign of -0.0

    def strides(view: View | None) -> Shape:
        return () if view is None else view.broadcast_to((outer, view.shape[1], inner)).strides

    plan.dispatch(
        "indexing/segmented_reduce",
        {
            "keys": keys,
            "order": order,
            "values": values,
            "target": target,
            "next_keys": next_keys,
            "next_values": next_values,
        },
        threads=outer * chunks * inner,
        variant={"VALUE": value_type(accumulator)},
        constants={
            "HOW": combination_code(how),
            "CHUNK": CHUNK,
            "LOADS": 2 * plan.tuning.reduction_loads,
            "HAS_ORDER": order is not None,
            "next_values_DTYPE": storage_code(accumulator),
        },
        push={
            "shape": values.shape,
            "keys_strides": strides(keys),
            "values_strides": values.strides,
            "target_strides": target.strides,
            "next_keys_strides": strides(next_keys),
            "identity_bits": bit_words(identity),
            "first_row": first_row,
            "bound_rows": target.shape[1],
        },
    )
    if next_keys is not None and next_values is not None:
        _reduce_segments(plan, how, next_keys, None, next_values, target, first_row)
