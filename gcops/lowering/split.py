"""Splits work that is too large for a binding, or for 32-bit counts, into parts that fit.

The work is a grid of positions: the elements of a copy, or the pixels and channels of a
convolution's output. A caller says which views a part of the grid binds, and `split` halves the
grid until they all fit. Where the parts depend on one another, the caller combines their results.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from gcops.core.dtypes import DType
from gcops.core.errors import LimitError
from gcops.core.shapes import Shape, next_power_of_two, replaced
from gcops.core.tensor_info import dense_info
from gcops.lowering.builder import PlanBuilder
from gcops.lowering.ir import View, VirtualBuffer


class Part(NamedTuple):
    """A box in the grid."""

    starts: Shape
    shape: Shape

    def of(self, view: View, axes: Iterable[int | None] | None = None) -> View:
        """The slice of `view` under this part. An axis of extent 1 broadcasts, and stays whole.

        `axes` has the view's axis for each axis of the grid, or None where it has no such axis.
        By default the grid's first axis is the view's first, and so on.
        """
        axes = range(view.ndim) if axes is None else axes
        for axis, start, count in zip(axes, self.starts, self.shape, strict=False):
            if axis is not None and view.shape[axis] not in (1, count):
                view = view.sliced(axis, start, count)
        return view

    def halves(self, axis: int) -> list["Part"]:
        """The first half's extent is a power of two, so that parts start at aligned addresses."""
        start, extent = self.starts[axis], self.shape[axis]
        middle = next_power_of_two(extent) // 2
        return [
            Part(replaced(self.starts, axis, first), replaced(self.shape, axis, count))
            for first, count in [(start, middle), (start + middle, extent - middle)]
        ]


def split(
    plan: PlanBuilder, grid: Shape, bound: Callable[[Part], Sequence[View]]
) -> Iterator[Part]:
    """Parts that cover `grid`, such that each of the views in `bound(part)` fits a binding.

    Work that fits is one part. Along any axis, the parts come in ascending order.
    """
    pending = [Part((0,) * len(grid), grid)]
    while pending:
        part = pending.pop()
        oversized = next((n for n, view in enumerate(bound(part)) if not plan.fits(view)), None)
        if oversized is None:
            yield part
        else:
            pending += reversed(part.halves(_axis_to_halve(plan, part, bound, oversized)))


def split_views(plan: PlanBuilder, grid: Shape, *views: View) -> Iterator[Part]:
    """`split`, for work that binds `part.of(view)` for each of `views`."""
    return split(plan, grid, lambda part: [part.of(view) for view in views])


def stand_in(shape: Shape, dtype: DType) -> View:
    """A dense view with no memory. It tells `split` of scratch that a part will allocate."""
    info = dense_info(shape, dtype)
    return View(VirtualBuffer(info.nbytes), info)


def _axis_to_halve(
    plan: PlanBuilder, part: Part, bound: Callable[[Part], Sequence[View]], oversized: int
) -> int:
    """The axis that is outermost in the oversized view, which keeps the halves contiguous.

    An axis comes last if the halves would mostly overlap, as the halos of a convolution can.
    """
    view = bound(part)[oversized]
    merits = {}
    for axis in (axis for axis, extent in enumerate(part.shape) if extent > 1):
        half = min((bound(half)[oversized] for half in part.halves(axis)), key=lambda x: x.size)
        sliced = (ours != theirs for ours, theirs in zip(half.shape, view.shape, strict=True))
        if strides := list(itertools.compress(view.strides, sliced)):
            merits[axis] = 4 * half.size <= 3 * view.size, max(map(abs, strides))
    if not merits:
        raise LimitError(
            f"{plan.name}: the smallest part of its work needs {view.nbytes:,} bytes of one "
            f"tensor, and this device binds at most {plan.capabilities.binding_bytes:,}"
        )
    return max(merits, key=merits.__getitem__)
