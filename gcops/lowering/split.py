"""Gives an operator operands that it can bind: in the layout that it takes, and small enough."""

import math
from collections.abc import Sequence

from gcops.core.operator import Layout, Operator, SplitAxes
from gcops.core.shapes import halves
from gcops.lowering.builder import PlanBuilder
from gcops.lowering.copy import contiguous, strided_copy
from gcops.lowering.ir import View


def pieces(plan: PlanBuilder, view: View, axis: int) -> list[tuple[int, int]]:
    """(start, count) parts along `axis` that each fit a binding, or are one step long.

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


def lower_in_parts(
    plan: PlanBuilder, op: Operator, inputs: Sequence[View], outputs: Sequence[View]
) -> None:
    views = [*inputs, *outputs]
    cut = _best_cut(plan, op, inputs, views)
    if cut is None:
        _lower_whole(plan, op, inputs, outputs)
        return
    extent = max(view.shape[n] for view, n in zip(views, cut, strict=True) if n is not None)
    for start, count in halves(extent):
        # An operand that broadcasts along the cut is used whole.
        parts = [
            view if axis is None or view.shape[axis] == 1 else view.sliced(axis, start, count)
            for view, axis in zip(views, cut, strict=True)
        ]
        lower_in_parts(plan, op, parts[: len(inputs)], parts[len(inputs) :])


def _best_cut(
    plan: PlanBuilder, op: Operator, inputs: Sequence[View], views: list[View]
) -> SplitAxes | None:
    """The outermost cut through an operand that is too large, and that cuts can make fit."""
    limit = plan.capabilities.binding_bytes
    for n, view in enumerate(views):
        if view.nbytes <= limit or (op.layout is Layout.STRIDED and plan.fits(view)):
            continue
        cuts = {
            axis: cut
            for cut in op.split_axes(*(x.info for x in inputs))
            if (axis := cut[n]) is not None and view.shape[axis] > 1
        }
        if cuts and view.nbytes // math.prod(view.shape[axis] for axis in cuts) <= limit:
            return cuts[max(cuts, key=lambda axis: abs(view.strides[axis]))]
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
