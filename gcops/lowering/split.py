"""Gives an operator operands that it can bind: in the layout that it takes, and small enough."""

import math
from collections.abc import Sequence

from gcops.core.operator import Layout, Operator, SplitAxes
from gcops.core.shapes import halves
from gcops.lowering.builder import PlanBuilder
from gcops.lowering.copy import contiguous, strided_copy
from gcops.lowering.ir import View


def split_to_fit(plan: PlanBuilder, view: View, axis: int) -> list[tuple[int, int]]:
    """(start, count) parts along `axis` that each fit a binding, or have a count of 1.

    For operators that must combine their parts themselves, as a reduction or a gather does.
    """
    done, pending = [], [(0, view.shape[axis])]
    while pending:
        start, count = pending.pop()
        if count <= 1 or plan.fits(view.sliced(axis, start, count)):
            done.append((start, count))
        else:
            pending += [(start + skip, part) for skip, part in reversed(halves(count))]
    return done


def lower_split(
    plan: PlanBuilder, op: Operator, inputs: Sequence[View], outputs: Sequence[View]
) -> None:
    views = [*inputs, *outputs]
    split = _best_split(plan, op, inputs, views)
    if split is None:
        _lower_whole(plan, op, inputs, outputs)
        return
    extent = max(view.shape[n] for view, n in zip(views, split, strict=True) if n is not None)
    for start, count in halves(extent):
        # An operand that broadcasts along the split axis is used whole.
        parts = [
            view if axis is None or view.shape[axis] == 1 else view.sliced(axis, start, count)
            for view, axis in zip(views, split, strict=True)
        ]
        lower_split(plan, op, parts[: len(inputs)], parts[len(inputs) :])


def _best_split(
    plan: PlanBuilder, op: Operator, inputs: Sequence[View], views: list[View]
) -> SplitAxes | None:
    """The outermost split of an operand that is too large, if splitting can make it fit."""
    limit = plan.capabilities.binding_bytes
    for n, view in enumerate(views):
        if view.nbytes <= limit or (op.layout is Layout.STRIDED and plan.fits(view)):
            continue
        splits = {
            axis: split
            for split in op.split_axes(*(x.info for x in inputs))
            if (axis := split[n]) is not None and view.shape[axis] > 1
        }
        if splits and view.nbytes // math.prod(view.shape[axis] for axis in splits) <= limit:
            return splits[max(splits, key=lambda axis: abs(view.strides[axis]))]
    return None


def _lower_whole(
    plan: PlanBuilder, op: Operator, inputs: Sequence[View], outputs: Sequence[View]
) -> None:
    def usable(view: View) -> bool:
        if op.layout is Layout.DENSE:
            return plan.is_contiguous(view)
        return plan.fits(view) or view.nbytes > plan.capabilities.binding_bytes

    targets = [view if usable(view) else plan.allocate(view.info.dense()) for view in outputs]
    op.lower(plan, [view if usable(view) else contiguous(plan, view) for view in inputs], targets)
    for target, output in zip(targets, outputs, strict=True):
        if target is not output:
            strided_copy(plan, target, output)
