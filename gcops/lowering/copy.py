"""The strided copy behind every change of layout."""

import math
from collections.abc import Sequence

from gcops.core.dtypes import NumpyArray
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape, ceil_div, halves, merge_axes
from gcops.core.tensor_info import NO_BORDER, Border, TensorInfo
from gcops.lowering.builder import PlanBuilder
from gcops.lowering.ir import View

MAX_VECTOR_BYTES = 16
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


def contiguous(plan: PlanBuilder, view: View) -> View:
    """`view` itself if it is contiguous, else a copy that is. A constant is repacked only once."""
    if plan.is_contiguous(view):
        return view
    constant = view.buffer.constant
    if constant is not None and view.size <= constant.size:
        return plan.constant(constant.gathered(view.info))
    copy = plan.allocate(view.info.dense())
    strided_copy(plan, view, copy)
    return copy


def strided_copy(plan: PlanBuilder, source: View, target: View, name: str = "copy") -> None:
    assert source.shape == target.shape, f"can't copy {source} to {target}"
    if target.size == 0:
        return
    source, target = merged([source, target])
    for view in (source, target):
        if not plan.fits(view):
            axis = view.info.memory_order[0]
            for part in halves(view.shape[axis]):
                strided_copy(plan, source.sliced(axis, *part), target.sliced(axis, *part), name)
            return

    along = source.strides.index(1) if 1 in source.strides[:-1] else None
    if (
        along is not None
        and abs(source.strides[-1]) > 1
        and target.strides[-1] == 1
        and min(source.shape[along], source.shape[-1]) >= SHORTEST_TILED_AXIS
        and plan.tuning.tiled_transpose
    ):
        _transpose(plan, source, target, along, name)
    else:
        _copy_units(plan, source, target, name)


def _copy_units(plan: PlanBuilder, source: View, target: View, name: str) -> None:
    """Moves the widest units, of up to 16 bytes, into which both sides' rows divide."""
    width = 1
    if source.strides[-1] == target.strides[-1] == 1:
        width = math.gcd(
            MAX_VECTOR_BYTES // source.dtype.itemsize,
            source.shape[-1],
            source.info.offset,
            target.info.offset,
            *source.strides[:-1],
            *target.strides[:-1],
        )

    def in_units(strides: Shape) -> Shape:
        return strides[-1], *(stride // width for stride in strides[-2::-1])

    units = target.size // width
    per_thread = plan.tuning.copy_loads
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


def _transpose(plan: PlanBuilder, source: View, target: View, along: int, name: str) -> None:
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


class Copy(Operator):
    """A dense tensor of its own, or one with room for `padding`."""

    padding: Border = NO_BORDER
    layout = Layout.ANY

    def infer(self, x: TensorInfo) -> TensorInfo:
        return TensorInfo(x.shape, x.dtype, self.padding)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x.copy()

    def lower(self, plan: PlanBuilder, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        strided_copy(plan, inputs[0], outputs[0])
