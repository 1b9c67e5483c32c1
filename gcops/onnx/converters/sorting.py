"""Operators that search and sort."""

from typing import Literal

import numpy as np

import gcops as gc
from gcops.core.array import Array, operand
from gcops.core.backend import apply
from gcops.core.errors import ShapeError
from gcops.core.shapes import as_axis
from gcops.onnx.converters.creation import positions_along
from gcops.onnx.converters.nn.softmax import FIRST_WITH_ONE_SOFTMAX_AXIS
from gcops.onnx.registry import Number, converter, number
from gcops.ops.sorting.nms import Suppress


@converter("ArgMax", "ArgMin")
def arg_best(
    x: Array, *, axis: int, keepdims: bool, operator: str, select_last_index: bool = False
) -> Array:
    search = gc.argmax if operator == "ArgMax" else gc.argmin
    if not select_last_index:
        return search(x, axis, keepdims)
    from_the_end = search(gc.flip(x, axis), axis, keepdims)
    return gc.subtract(x.shape[axis] - 1, from_the_end)


@converter("TopK", ignores=["sorted"])
def top_k(x: Array, k: Number, *, axis: int, largest: bool = True) -> tuple[Array, Array]:
    return gc.top_k(x, number(k), axis, largest)


@converter("Hardmax")
def hardmax(x: Array, *, axis: int, opset: int) -> Array:
    axis, rows = as_axis("hardmax", axis, x.ndim), x
    if x.size == 0:
        return x
    if opset < FIRST_WITH_ONE_SOFTMAX_AXIS:
        rows = gc.reshape(x, (*x.shape[:axis], -1))
    positions = positions_along(axis, rows.ndim, rows.shape[axis])
    is_best = gc.equal(gc.argmax(rows, axis, keepdims=True), positions)
    return gc.reshape(gc.astype(is_best, x.dtype), x.shape)


@converter("Unique", since=11)
def unique(x: Array, *, sorted: bool, axis: int | None = None) -> tuple[Array, ...]:
    x, axis = (gc.reshape(x, -1), 0) if axis is None else (x, as_axis("unique", axis, x.ndim))
    count = x.shape[axis]
    if count == 0:
        empty = operand(np.zeros(0, np.int64))
        return x, empty, empty, empty

    keys = _slice_keys(x, axis)
    order = gc.argsort(keys)
    boundaries = _differs_from_previous(gc.take(keys, order))
    starts = gc.concat([[0], gc.nonzero(boundaries)[0] + 1])
    firsts, counts = gc.take(order, starts), gc.concat([starts[1:], gc.reshape(count, 1)]) - starts
    inverse = _dense_ranks(boundaries, order)
    if not sorted:
        by_appearance = gc.argsort(firsts)
        firsts, counts = gc.take(firsts, by_appearance), gc.take(counts, by_appearance)
        inverse = gc.take(gc.argsort(by_appearance), inverse)
    return gc.take(x, firsts, axis), firsts, inverse, counts


def _slice_keys(x: Array, axis: int) -> Array:
    """A number for each slice along `axis`, such that the numbers compare as the slices do.

    The ranks of two neighbouring elements make one key, so each round halves the slices' length.
    """
    count = x.shape[axis]
    if x.size == 0:
        return gc.zeros(count, np.int64)
    others = [n for n in range(x.ndim) if n != axis]
    keys = gc.reshape(gc.permute_dims(x, (*others, axis)), (-1, count))
    while keys.shape[0] > 1:
        order = gc.argsort(keys)
        ranks = _dense_ranks(_differs_from_previous(gc.take_along_axis(keys, order)), order)
        pairs = ranks[:-1:2] * count + ranks[1::2]
        keys = gc.concat([pairs, ranks[-1:]]) if ranks.shape[0] % 2 else pairs
    return gc.reshape(keys, count)


def _differs_from_previous(ascending: Array) -> Array:
    """1 between two neighbours that differ, else 0. As in the sort, NaN equals NaN."""
    return gc.argmax(gc.stack([ascending[..., :-1], ascending[..., 1:]]), axis=0)


def _dense_ranks(boundaries: Array, order: Array) -> Array:
    """For each element of the unsorted row, how many distinct values are below it."""
    zeros = gc.zeros((*boundaries.shape[:-1], 1), boundaries.dtype)
    ranks = gc.cumulative_sum(gc.concat([zeros, boundaries], axis=-1), axis=-1)
    return gc.take_along_axis(ranks, gc.argsort(order))


@converter("NonMaxSuppression", since=10)
def non_max_suppression(
    boxes: Array,
    scores: Array,
    most_per_class: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: Literal[0, 1],
) -> Array:
    if scores.ndim != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ShapeError(
            "needs (batches, count, 4) boxes and (batches, classes, count) scores, "
            f"got {boxes.shape} and {scores.shape}"
        )
    if most_per_class is None or scores.size == 0:
        return operand(np.zeros((0, 3), np.int64))
    if center_point_box:
        centres, halves = boxes[..., :2], boxes[..., 2:] * 0.5
        boxes = gc.concat([centres - halves, centres + halves], axis=-1)

    ranked, order = gc.top_k(scores, scores.shape[-1])
    eligible = gc.ones(order.shape, np.int32)
    if score_threshold is not None:
        eligible = gc.astype(ranked > gc.reshape(score_threshold, ()), np.int32)
    limit = operand(np.float32(0)) if iou_threshold is None else iou_threshold
    alive = gc.astype(apply(Suppress(), boxes, order, eligible, limit), np.int64)
    within_quota = gc.cumulative_sum(alive, axis=-1) <= gc.reshape(most_per_class, ())
    batch, label, rank = gc.nonzero(gc.where(within_quota, alive, 0))
    return gc.stack([batch, label, gc.gather_nd(order, gc.stack([batch, label, rank], 1))], 1)
