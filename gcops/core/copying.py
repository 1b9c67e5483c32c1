"""The strided copy behind every change of layout."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from gcops.core.axes import Shape, ceil_div, merge_axes
from gcops.core.splitting import halves
from gcops.core.steps import View

if TYPE_CHECKING:
    from gcops.core.plan import Plan

WIDEST_UNIT = 16
UNITS_PER_THREAD = 4
TILE = 32
SHORTEST_TILED_AXIS = 8


def merged(views: list[View]) -> list[View]:
    """Views of one shape with the fewest axes, in the order in which the last lies in memory."""
    order = views[-1].info.memory_order
    shape, strides = merge_axes(
        tuple(views[-1].shape[axis] for axis in order),
        [tuple(view.strides[axis] for axis in order) for view in views],
    )
    return [v.seen_as(v.info.strided(shape, s)) for v, s in zip(views, strides, strict=True)]


def copy(plan: Plan, source: View, target: View, name: str) -> None:
    assert source.shape == target.shape, f"can't copy {source} to {target}"
    if target.size == 0:
        return
    source, target = merged([source, target])
    for view in (source, target):
        if not plan.fits(view):
            axis = view.info.memory_order[0]
            for part in halves(view.shape[axis]):
                copy(plan, source.sliced(axis, *part), target.sliced(axis, *part), name)
            return

    along = source.strides.index(1) if 1 in source.strides[:-1] else None
    if (
        along is not None
        and abs(source.strides[-1]) > 1
        and target.strides[-1] == 1
        and min(source.shape[along], source.shape[-1]) >= SHORTEST_TILED_AXIS
        and not plan.capabilities.is_cpu
    ):
        _transpose(plan, source, target, along, name)
    else:
        _copy_units(plan, source, target, name)


def _copy_units(plan: Plan, source: View, target: View, name: str) -> None:
    """Moves the widest units, of up to 16 bytes, into which both sides' rows divide."""
    width = 1
    if source.strides[-1] == target.strides[-1] == 1:
        width = math.gcd(
            WIDEST_UNIT // source.dtype.itemsize,
            source.shape[-1],
            source.info.offset,
            target.info.offset,
            *source.strides[:-1],
            *target.strides[:-1],
        )

    def in_units(strides: Shape) -> Shape:
        return strides[-1], *(stride // width for stride in strides[-2::-1])

    units = target.size // width
    per_thread = 1 if plan.capabilities.is_cpu else UNITS_PER_THREAD
    plan.dispatch(
        "movement/copy",
        {"source": source, "target": target},
        name=name,
        threads=ceil_div(units, per_thread),
        constants={"RANK": target.ndim, "WIDTH": width, "ITEMS": per_thread},
        push={
            "units": units,
            "shape": (target.shape[-1] // width, *target.shape[-2::-1]),
            "source_strides": in_units(source.strides),
            "target_strides": in_units(target.strides),
        },
    )


def _transpose(plan: Plan, source: View, target: View, along: int, name: str) -> None:
    """Turns tiles in shared memory, where the two sides are contiguous along different axes."""
    last = target.ndim - 1
    order = [last, along, *(axis for axis in reversed(range(last)) if axis != along)]
    source, target = source.permuted(order), target.permuted(order)
    columns, rows, *outer = target.shape
    plan.dispatch(
        "movement/transpose",
        {"source": source, "target": target},
        name=name,
        groups=ceil_div(columns, TILE) * ceil_div(rows, TILE) * math.prod(outer),
        constants={"RANK": target.ndim, "TILE": TILE},
        push={
            "shape": target.shape,
            "source_strides": source.strides,
            "target_strides": target.strides,
        },
    )
