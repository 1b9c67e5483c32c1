"""The strided copy behind every change of layout."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from gcops.core.dims import hint
from gcops.core.dtypes import COMPLEX64, INT64, NumpyArray, is_complex
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import MAX_RANK, Shape, ceil_div, merge_axes, next_power_of_two
from gcops.core.tensor_info import (
    NO_BORDER,
    Border,
    TensorInfo,
    is_broadcast,
    is_symbolic,
    with_layout,
)
from gcops.lowering.builder import PlanBuilder
from gcops.lowering.ir import View
from gcops.lowering.split import split_views

MAX_VECTOR_BYTES = 16
TILE_SIDE = 32  # of a transpose's tile, unless an axis is shorter
NARROW_TILE_ELEMENTS = 2048  # where they have 8 or 16 bits; otherwise a square of that side
SHORTEST_TILED_AXIS = 8
MIN_ELEMENTS_TO_REORDER = 1 << 19  # fewer are stored out of order in less time than a copy takes


def merged(views: list[View]) -> list[View]:
    """Views of one shape, with their axes sorted by the last one's strides and then coalesced."""
    order = views[-1].info.memory_order
    shape, strides = merge_axes(
        tuple(views[-1].shape[axis] for axis in order),
        [tuple(view.strides[axis] for axis in order) for view in views],
    )
    return [v.seen_as(v.info.strided(shape, s)) for v, s in zip(views, strides, strict=True)]


def vector_width(*views: View) -> int:
    """The elements in the longest vector load, up to 16 bytes, that all the views' rows allow."""
    width = MAX_VECTOR_BYTES // views[0].dtype.itemsize
    while width > 1 and not all(view.vectorizable(width) for view in views):
        width //= 2
    return width


def in_vectors(view: View, width: int) -> tuple[Shape, Shape]:
    """The shape and strides, counted in vectors of `width` elements, innermost axis first."""
    shape = (*view.shape[:-1], view.shape[-1] // width)
    strides = (*(stride // width for stride in view.strides[:-1]), view.strides[-1])
    return shape[::-1], strides[::-1]


def contiguous(plan: PlanBuilder, view: View) -> View:
    """`view` if it is contiguous, else a copy that is. A constant is copied once, on the host."""
    if plan.is_contiguous(view):
        return view
    constant = view.buffer.constant
    if constant is not None and not is_symbolic(view.info) and view.size <= constant.size:
        plan.constants_read.append(view.buffer)
        return plan.constant(constant.viewed(view.info))
    copy = plan.allocate(view.info.dense())
    strided_copy(plan, view, copy)
    return copy


def strided_copy(plan: PlanBuilder, source: View, target: View, name: str = "copy") -> None:
    assert source.shape == target.shape, f"can't copy {source} to {target}"
    if target.size == 0 or source.is_same_as(target):
        return
    if target.dtype == COMPLEX64:
        source, target = (x.seen_as(x.info.reinterpreted(INT64)) for x in (source, target))
    elif is_complex(target.dtype) and target.ndim == MAX_RANK:  # no axis is left for its words
        for index in range(2):
            source_part, target_part = (x.seen_as(x.info.part(index)) for x in (source, target))
            strided_copy(plan, source_part, target_part, name)
        return
    elif is_complex(target.dtype) or target.dtype.names:
        source, target = _as_words(source), _as_words(target)
    source, target = merged([source, target])
    for part in split_views(plan, target.shape, source, target):
        _copy_part(plan, part.of(source), part.of(target), name)


def _as_words(records: View) -> View:
    """With one more axis, along each record. Its words are bytes if that is all that divides it."""
    word = np.dtype(f"u{math.gcd(records.dtype.itemsize, 4)}")
    words = records.dtype.itemsize // word.itemsize
    shape, strides = (*records.shape, words), (*(x * words for x in records.strides), 1)
    return records.seen_as(
        with_layout(TensorInfo(shape, word), shape, strides, records.info.offset * words)
    )


def transposed_axis(plan: PlanBuilder, source: View, target: View) -> int | None:
    """The contiguous axis of `source`, if a copy between these merged views is best tiled."""
    axis = source.strides.index(1) if 1 in source.strides[:-1] else None
    is_tiled = (
        axis is not None
        and abs(source.strides[-1]) > 1
        and target.strides[-1] == 1
        and min(hint(source.shape[axis]), hint(source.shape[-1])) >= SHORTEST_TILED_AXIS
        and plan.tuning.tiled_transpose
    )
    return axis if is_tiled else None


def in_order_of(plan: PlanBuilder, x: View, result: View) -> View:
    """`x`, or a copy in the memory order of `result` where a kernel would have to transpose."""
    if is_symbolic(x.info) or x.size < MIN_ELEMENTS_TO_REORDER or is_broadcast(x.info):
        return x
    if transposed_axis(plan, *merged([x, result])) is None:
        return x
    copy = plan.allocate(x.info.stored_in_order(result.info.memory_order))
    strided_copy(plan, x, copy)
    return copy


def stored_like(plan: PlanBuilder, x: View, result: View) -> View:
    """`result`, or scratch for it in the memory order of `x` where a kernel would transpose."""
    if is_symbolic(result.info) or result.size < MIN_ELEMENTS_TO_REORDER:
        return result
    scratch = plan.allocate(result.info.stored_in_order(x.info.memory_order))
    return result if transposed_axis(plan, *merged([scratch, result])) is None else scratch


def _copy_part(plan: PlanBuilder, source: View, target: View, name: str) -> None:
    if (axis := transposed_axis(plan, source, target)) is None:
        _copy_vectors(plan, source, target, name)
    else:
        _transpose(plan, source, target, axis, name)


def _copy_vectors(plan: PlanBuilder, source: View, target: View, name: str) -> None:
    width = vector_width(source, target)
    _, source_strides = in_vectors(source, width)
    shape, target_strides = in_vectors(target, width)
    vectors = target.size // width
    per_thread = plan.items_to_fill(vectors, plan.tuning.copy_loads)
    plan.dispatch(
        "movement/copy",
        {"source": source, "target": target},
        name=name,
        threads=ceil_div(vectors, per_thread),
        constants={"RANK": target.ndim, "WIDTH": width, "ITEMS": per_thread},
        push={
            "vectors": vectors,
            "shape": shape,
            "source_strides": source_strides,
            "target_strides": target_strides,
        },
    )


def tile_shape(rows: int, columns: int, is_narrow: bool) -> tuple[int, int]:
    """The rows and columns of the tiles in which a matrix is transposed."""
    area = NARROW_TILE_ELEMENTS if is_narrow else TILE_SIDE**2
    tile_rows = min(next_power_of_two(hint(rows)), TILE_SIDE)
    tile_columns = min(next_power_of_two(hint(columns)), area // tile_rows)
    return area // tile_columns, tile_columns


def _transpose(plan: PlanBuilder, source: View, target: View, source_axis: int, name: str) -> None:
    """For a source that is contiguous along `source_axis`, and a target along the last axis."""
    last = target.ndim - 1
    order = [last, source_axis, *(axis for axis in reversed(range(last)) if axis != source_axis)]
    source, target = source.permuted(order), target.permuted(order)
    columns, rows, *outer = target.shape
    tile_rows, tile_columns = tile_shape(rows, columns, target.dtype.itemsize < 4)
    plan.dispatch(
        "movement/transpose",
        {"source": source, "target": target},
        name=name,
        groups=ceil_div(columns, tile_columns) * ceil_div(rows, tile_rows) * math.prod(outer),
        constants={"RANK": target.ndim, "TILE_0": tile_columns, "TILE_1": tile_rows},
        push={
            "shape": target.shape,
            "source_strides": source.strides,
            "target_strides": target.strides,
        },
    )


class Copy(Operator):
    """A copy in a new buffer: dense, or with room for `padding`."""

    padding: Border = NO_BORDER
    layout = Layout.ANY
    takes_records = True
    may_replace: ClassVar = {0: 0}
    takes_storage_dtypes = True
    takes_complex = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        return TensorInfo(x.shape, x.dtype, self.padding)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x.copy()

    def lower(self, plan: PlanBuilder, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        strided_copy(plan, inputs[0], outputs[0])


class Assign(Operator):
    """Overwrites its first input with its second, which has its dtype and broadcasts to it."""

    layout = Layout.ANY
    foldable = False
    takes_records = True
    takes_storage_dtypes = True
    takes_complex = True
    writes = (0,)

    def infer(self, target: TensorInfo, source: TensorInfo) -> TensorInfo:
        return target

    def reference(self, target: NumpyArray, source: NumpyArray) -> NumpyArray:
        return np.broadcast_to(source, target.shape)

    def lower(self, plan: PlanBuilder, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        target, source = inputs
        if not source.is_same_as(target):  # a broadcast would change the strides of axes of one
            strided_copy(plan, source.broadcast_to(target.shape), target)
