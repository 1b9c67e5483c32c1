"""Nonzero, by stream compaction: a prefix sum of counts gives each coordinate its position."""

from collections.abc import Iterator, Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply, apply_all, read_extents
from gcops.core.dims import maximum
from gcops.core.dtypes import BOOL, INT64, NumpyArray, is_complex
from gcops.core.errors import ArgumentError, LimitError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import MAX_RANK, Shape, as_int, ceil_div
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split, split_views
from gcops.ops.elementwise.cast import astype
from gcops.ops.movement.views import Slice
from gcops.ops.reduction.reduce_kernel import Reducer, reduce

__all__ = ["Nonzero", "nonzero"]

WRONG_COUNT = "count is not the number of elements that are not zero"
COUNT = np.dtype(np.uint32)
MAX_ELEMENTS = 2**32 - 1

THREADS = 128  # whose tile fits the smallest shared memory
TILE = 16 * THREADS
MAX_PARTS = 2048  # each workgroup takes one, and reads the counts of all before it


class Nonzero(Operator):
    """The int64 coordinates, in (rank, count), of the `count` elements that are not zero."""

    count: int
    layout = Layout.ANY

    def infer(self, x: TensorInfo) -> TensorInfo:
        _check_shape(x)
        if as_int(self.name, "count", self.count, minimum=0) > x.size:
            raise ArgumentError(f"nonzero: {WRONG_COUNT}")
        return dense_info((x.ndim, self.count), INT64)

    def reference(self, x: NumpyArray) -> NumpyArray:
        if self.count not in (0, np.count_nonzero(x)):
            raise ArgumentError(f"nonzero: {WRONG_COUNT}")
        return np.stack(np.nonzero(x))[:, : self.count]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        flat = _flattened(plan, x)
        counts = plan.empty((_parts(x.size),), COUNT)
        _count(plan, flat, counts)
        _compact(plan, flat, x.shape, counts, output)


class NonzeroCounts(Operator):
    """The nonzero elements in each part of the flattened input, and in all of it."""

    layout = Layout.ANY

    def infer(self, x: TensorInfo) -> tuple[TensorInfo, TensorInfo]:
        _check_shape(x)
        return dense_info((_parts(x.size),), COUNT), dense_info((1,), COUNT)

    def reference(self, x: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        counts = np.bincount(np.flatnonzero(x) // _part_length(x.size), minlength=_parts(x.size))
        return counts, counts.sum(keepdims=True)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        counts, total = outputs
        _count(plan, _flattened(plan, inputs[0]), counts)
        reduce(plan, Reducer("sum", COUNT), counts, total)


class NonzeroFromCounts(Operator):
    """`Nonzero`, after `NonzeroCounts`. It need not count again."""

    count: int
    layout = Layout.ANY

    def infer(self, x: TensorInfo, counts: TensorInfo) -> TensorInfo:
        return dense_info((x.ndim, self.count), INT64)

    def reference(self, x: NumpyArray, counts: NumpyArray) -> NumpyArray:
        return np.stack(np.nonzero(x))

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        x, counts = inputs
        _compact(plan, _flattened(plan, x), x.shape, counts, outputs[0])


def _check_shape(x: TensorInfo) -> None:
    if x.ndim == 0:
        raise ShapeError("nonzero: needs at least 1 dimension, got shape ()")
    if x.size > MAX_ELEMENTS:
        raise LimitError(f"nonzero: takes at most {MAX_ELEMENTS:,} elements, got {x.shape}")


def _flattened(plan: Plan, x: View) -> View:
    return plan.contiguous(x).reshaped(x.size)


def _part_length(size: int) -> int:
    return TILE * maximum(ceil_div(size, TILE * MAX_PARTS), 1)


def _parts(size: int) -> int:
    return ceil_div(size, _part_length(size)) if size else 1


def _pieces(plan: Plan, flat: View) -> Iterator[tuple[View, dict[str, int]]]:
    """As many parts at a time as one binding holds, each with the push constants that place it."""
    length, all_parts = _part_length(flat.size), _parts(flat.size)

    def elements(piece: Part) -> View:
        (first,), (parts,) = piece
        end = flat.size if first + parts == all_parts else (first + parts) * length
        return flat.sliced(0, first * length, end - first * length)

    for piece in split(plan, (all_parts,), lambda piece: [elements(piece)]):
        x = elements(piece)
        push = {"first_part": piece.starts[0], "parts": piece.shape[0], "all_parts": all_parts}
        yield x, {**push, "part_length": length, "size": x.size}


def _count(plan: Plan, flat: View, counts: View) -> None:
    for x, push in _pieces(plan, flat):
        plan.dispatch(
            "indexing/nonzero_counts",
            {"x": x, "counts": counts},
            groups=push["parts"],
            constants={"THREADS": THREADS},
            push=push,
        )


def _compact(plan: Plan, flat: View, shape: Shape, counts: View, output: View) -> None:
    for box in split_views(plan, output.shape, output):
        for x, push in _pieces(plan, flat):
            plan.dispatch(
                "indexing/nonzero",
                {"x": x, "counts": counts, "coordinates": box.of(output)},
                groups=push["parts"],
                constants={"THREADS": THREADS, "RANK": len(shape)},
                push={
                    **push,
                    "found": output.shape[1],
                    "coordinates_strides": output.strides,
                    "box_start": box.starts,
                    "box_shape": box.shape,
                    "shape": shape,
                },
                fault=WRONG_COUNT,
            )


# The device idles while the host works between the two passes, so no call makes these anew.
_NONZERO_COUNTS = NonzeroCounts()
_AXES = [Slice((axis,)) for axis in range(MAX_RANK)]


def counted(x: Array) -> tuple[int, Array]:
    """The number of nonzero elements, which this waits for, and the counts for the second pass."""
    counts, total = apply_all(_NONZERO_COUNTS, x)
    return read_extents(total)[0], counts


def coordinates(x: Array) -> Array:
    """`nonzero` as one tensor."""
    x = astype(x, BOOL) if is_complex(x.dtype) else x
    count, counts = counted(x)
    return apply(NonzeroFromCounts(count), x, counts)


def nonzero(x: ArrayLike) -> tuple[Array, ...]:
    """For each axis, the int64 coordinates of the elements that are not zero, in row-major order.

    Their number decides the shape, so this waits for the device.
    """
    found = coordinates(operand(x))
    return tuple([apply(axis, found) for axis in _AXES[: found.shape[0]]])
