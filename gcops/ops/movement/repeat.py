"""Repeat and roll."""

import math

import numpy as np

from gcops.core.array import Array, ArrayLike, is_number, operand
from gcops.core.backend import apply, constant_of, read_extents
from gcops.core.dtypes import INT32, INT64, NumpyArray, check_kind
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.promotion import integer_operand
from gcops.core.shapes import Shape, ShapeLike, as_axis, as_int, as_ints, replaced
from gcops.lowering.composite import Composite
from gcops.ops.creation import arange
from gcops.ops.elementwise.compare import where
from gcops.ops.indexing.gather import take
from gcops.ops.movement.concat import concat
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import broadcast_to, slice_axis
from gcops.ops.reduction import reduce
from gcops.ops.reduction.scan import cumulative_sum
from gcops.ops.sorting.search import searchsorted
from gcops.runtime.memoization import memoized

__all__ = ["Repeat", "Roll", "repeat", "roll"]

MAX_COUNT = 2**32  # so that no sum of counts wraps around


class Repeat(Composite):
    """Each slice along `axis`, `count` times in a row."""

    count: int
    axis: int = 0
    takes_storage_dtypes = True
    takes_complex = True

    def compose(self, x: Array) -> Array:
        count = as_int(self.name, "repeats", self.count, minimum=0)
        axis = as_axis(self.name, self.axis, x.ndim)
        slices, inner = math.prod(x.shape[: axis + 1]), math.prod(x.shape[axis + 1 :])
        copies = broadcast_to(reshape(x, (slices, 1, inner)), (slices, count, inner))
        return reshape(copies, replaced(x.shape, axis, x.shape[axis] * count))

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.repeat(x, self.count, self.axis)


class RepeatEach(Composite):
    """The second input has a count for each slice along `axis`, and they add up to `total`."""

    total: int
    axis: int = 0
    name = "repeat"
    takes_storage_dtypes = True
    takes_complex = True

    def compose(self, x: Array, counts: Array) -> Array:
        dtype = INT32 if self.total < 2**31 else INT64
        ends = cumulative_sum(counts, dtype=dtype)
        return take(x, searchsorted(ends, arange(self.total, dtype=dtype), "right"), self.axis)

    def reference(self, x: NumpyArray, counts: NumpyArray) -> NumpyArray:
        return np.repeat(x, counts.astype(INT64), self.axis)


class Roll(Composite):
    """Moves the elements by `shifts[n]` along `axes[n]`. They wrap around at the ends."""

    shifts: Shape
    axes: Shape
    takes_storage_dtypes = True
    takes_complex = True

    def compose(self, x: Array) -> Array:
        if len(self.shifts) != len(self.axes):
            raise ArgumentError(
                f"{self.name}: needs one shift, or one for each axis, "
                f"got {self.shifts} for axes {self.axes}"
            )
        totals = [0] * x.ndim
        for shift, axis in zip(self.shifts, self.axes, strict=True):
            totals[as_axis(self.name, axis, x.ndim)] += shift
        for axis, shift in enumerate(totals):
            if x.size and shift and (cut := -shift % x.shape[axis]):
                parts = slice(cut, None), slice(cut)
                x = concat([slice_axis(x, axis, part) for part in parts], axis)
        return x

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.roll(x, self.shifts, self.axes) if self.axes else x


@memoized
def repeat(x: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Each slice along `axis`, a number of times in a row. With no axis, `x` is flattened first.

    `repeats` is one count, or one for each slice. If it is a Tensor, this waits for their sum.
    """
    x, axis = (reshape(x, -1), 0) if axis is None else (operand(x), axis)
    axis = as_axis("repeat", axis, x.ndim)
    if is_number(repeats) or isinstance(repeats, np.integer):
        return apply(Repeat(as_int("repeat", "repeats", repeats), axis), x)
    counts, slices = integer_operand(repeats), x.shape[axis]
    if counts.shape not in ((), (1,), (slices,)):
        raise ShapeError(
            f"repeat: needs one count, or {slices} for axis {axis} of {x.shape}, "
            f"got shape {counts.shape}"
        )
    total = _total(counts) if counts.size else 0
    if total < 0:
        raise ArgumentError(f"repeat: needs counts that are not negative, up to {MAX_COUNT:,}")
    if counts.size <= 1:
        return apply(Repeat(total, axis), x)
    return apply(RepeatEach(total, axis), x, counts)


def _total(counts: Array) -> int:
    """The length of the result, or -1 if a count is out of range."""
    check_kind("repeat", counts.dtype, "biu")
    if (known := constant_of(counts)) is not None:
        is_valid = 0 <= int(known.values.min()) <= int(known.values.max()) <= MAX_COUNT
        return int(known.values.sum()) if is_valid else -1
    return read_extents(_total_on_device(counts))[0]


@memoized
def _total_on_device(counts: Array) -> Array:
    are_valid = (reduce.min(counts) >= 0) & (reduce.max(counts) <= MAX_COUNT)
    return where(are_valid, reduce.sum(counts, dtype=INT64), -1)


@memoized
def roll(x: ArrayLike, shift: ShapeLike, axis: ShapeLike | None = None) -> Array:
    """A copy with the elements moved cyclically along some axes, or with none, as if flattened."""
    x, shifts = operand(x), as_ints("roll", "each shift", shift)
    if axis is None:
        return reshape(roll(reshape(x, -1), sum(shifts), 0), x.shape)
    axes = as_ints("roll", "axis", axis)
    if len(axes) == 1:
        shifts = (sum(shifts),)
    return apply(Roll(shifts * len(axes) if len(shifts) == 1 else shifts, axes), x)
