"""Pooling over (N, C) and 1 to 3 spatial axes."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dims import maximum, same
from gcops.core.dtypes import (
    INT64,
    NumpyArray,
    check_kind,
    compute_dtype,
    is_float,
)
from gcops.core.errors import LimitError, ShapeError
from gcops.core.operator import Layout, Operator, in_memory_order_of
from gcops.core.shapes import Shape, ShapeLike, ceil_div, dense_strides
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.copy import stored_like
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split
from gcops.ops.elementwise.compare import where
from gcops.ops.elementwise.converting import apply_converting
from gcops.ops.nn.pool_kernel import dispatch_pool
from gcops.ops.nn.window import Pads, Window, frozen
from gcops.ops.reduction.reduce import as_64_bit
from gcops.ops.reduction.reduce_kernel import (
    Combination,
    Reducer,
    reduce,
)
from gcops.runtime.memoization import memoized

__all__ = ["AveragePool", "MaxPool", "average_pool", "max_pool"]

MIN_TAPS_TO_REDUCE = 32  # larger windows that meet no padding run as a reduction
MAX_TAPS = 16384  # in a window of pool.comp, where one thread visits them all


class Pool(Operator):
    """With `ceil_mode`, a last window that starts inside the input may overhang its padding."""

    kernel: ShapeLike
    strides: ShapeLike = 1
    pads: Pads = 0
    dilations: ShapeLike = 1
    ceil_mode: bool = False

    layout = Layout.STRIDED
    how: ClassVar[Combination] = "sum"
    kinds: ClassVar[str] = "f"

    def __post_init__(self) -> None:
        for field in ("kernel", "strides", "pads", "dilations"):
            object.__setattr__(self, field, frozen(self.name, field, getattr(self, field)))

    def window(self, shape: Shape) -> Window:
        return Window.of(self.name, shape[2:], self.kernel, self.strides, self.pads, self.dilations)

    def counts(self, window: Window) -> Shape:
        """The number of windows along each spatial axis."""
        if not self.ceil_mode:
            return window.output(self.name)
        after = tuple(pad + s - 1 for pad, s in zip(window.after, window.strides, strict=True))
        counts = dataclasses.replace(window, after=after).output(self.name)
        return tuple(_without_empty_window(window, axis, n) for axis, n in enumerate(counts))

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_kind(self.name, x.dtype, self.kinds)
        window = self.window(x.shape)
        if 0 in window.extents:
            raise ShapeError(f"{self.name}: needs planes that have elements, got shape {x.shape}")
        return dense_info((*x.shape[:2], *self.counts(window)), x.dtype)

    def tap_values(self, x: NumpyArray, padding: Any, beyond: Any) -> Iterator[NumpyArray]:
        """For the references: for each tap, the element that it reads in every window.

        `padding` fills the pads, and `beyond` the overhang of `ceil_mode`.
        """
        window = self.window(x.shape)
        pads = [(0, 0), (0, 0), *zip(window.before, window.after, strict=True)]
        overhang = [(0, 0), (0, 0), *((0, stride) for stride in window.strides)]
        padded = np.pad(np.pad(x, pads, constant_values=padding), overhang, constant_values=beyond)
        return (padded[under] for _, under in window.tap_slices(self.counts(window)))

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return in_memory_order_of(inputs[0], output)

    def shader_constants(self) -> dict[str, bool]:
        return {}

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        window, constants = self.window(x.shape), self.shader_constants()
        may_reduce = window.taps >= MIN_TAPS_TO_REDUCE and "RETURNS_INDICES" not in constants
        if may_reduce and (windows := _windows(x, window, output.shape[2:])) is not None:
            divisor = window.taps if "DIVIDES" in constants else None
            result = output.reshaped(*output.shape, *(1,) * len(window.kernel))
            reducer = Reducer(self.how, compute_dtype(output.dtype), divisor=divisor)
            reduce(plan, reducer, windows, result)
        elif window.taps > MAX_TAPS:
            raise LimitError(
                f"{self.name}: with padding or indices, a window has at most {MAX_TAPS:,} "
                f"elements, got {window.kernel}"
            )
        else:
            self._lower_direct(plan, window, x, output)

    def _lower_direct(self, plan: Plan, window: Window, x: View, output: View) -> None:
        """Runs pool.comp, on parts of the output that each read their own inputs and a halo."""

        def inputs_of(part: Part) -> tuple[Part, Window]:
            pixels, part_window = window.for_outputs(
                Part(part.starts[2:], part.shape[2:]), output.shape[2:]
            )
            return Part(part.starts[:2] + pixels.starts, part.shape[:2] + pixels.shape), part_window

        def bound(part: Part) -> list[View]:
            return [plan.as_bound(inputs_of(part)[0].of(x)), plan.as_bound(part.of(output))]

        for part in split(plan, output.shape, bound):
            read, part_window = inputs_of(part)
            source, target = read.of(x), part.of(output)
            source = source if plan.fits(source) else plan.contiguous(source)
            result = target if plan.fits(target) else plan.allocate(target.info.dense())
            result = stored_like(plan, source, result)
            dispatch_pool(plan, self.how, part_window, self.shader_constants(), source, result)
            result = self.finish_part(plan, result, read, x.shape)
            if result is not target:
                plan.copy(result, target)

    def finish_part(self, plan: Plan, result: View, read: Part, shape: Shape) -> View:
        """The final form of a `result` that comes from the part `read` of an input of `shape`."""
        return result


def _without_empty_window(window: Window, axis: int, count: int) -> int:
    """`count`, less a last window that would start past the input."""
    stride, after = window.strides[axis], window.after[axis]
    if same(after, 0) and stride <= window.reach[axis]:
        return count
    surplus = count - ceil_div(window.before[axis] + window.extents[axis], stride)
    return maximum(count - maximum(surplus, 0), count - 1)


def _windows(x: View, window: Window, counts: Shape) -> View | None:
    """A sliding-window view of `x`, (N, C, *counts, *kernel), or None if a window meets padding."""
    axes = zip(counts, window.strides, window.reach, window.extents, strict=True)
    if any(window.before) or any((n - 1) * s + reach > extent for n, s, reach, extent in axes):
        return None
    between_windows = (a * b for a, b in zip(x.strides[2:], window.strides, strict=True))
    between_taps = (a * b for a, b in zip(x.strides[2:], window.dilations, strict=True))
    strides = *x.strides[:2], *between_windows, *between_taps
    return x.seen_as(x.info.strided((*x.shape[:2], *counts, *window.kernel), strides))


class MaxPool(Pool):
    """Padding is ignored. A window that sees only padding gives the dtype's lowest value."""

    how = "max"
    kinds = "iuf"

    def reference(self, x: NumpyArray) -> NumpyArray:
        lowest = -np.inf if is_float(x.dtype) else np.iinfo(x.dtype).min
        return functools.reduce(np.maximum, self.tap_values(x, lowest, lowest))


class MaxPoolIndices(MaxPool):
    """Where in its plane each window's first maximum lies, or -1 if it sees only padding."""

    column_major: bool = False

    def infer(self, x: TensorInfo) -> TensorInfo:
        return super().infer(x).dense(INT64)

    def reference(self, x: NumpyArray) -> NumpyArray:
        plane = x.shape[2:]
        places = np.arange(math.prod(plane)).reshape(plane, order="F" if self.column_major else "C")
        seen = self.tap_values(x, 0, 0)
        at = self.tap_values(places[None, None], -1, -1)
        maxima = super().reference(x)
        winners = np.full(maxima.shape, -1)
        for values, place in zip(seen, at, strict=True):
            wins = (winners < 0) & ((values == maxima) | (values != values))
            winners = np.where(wins, place, winners)
        return winners

    def shader_constants(self) -> dict[str, bool]:
        return {"RETURNS_INDICES": True, "COLUMN_MAJOR": self.column_major}

    def finish_part(self, plan: Plan, result: View, read: Part, shape: Shape) -> View:
        """Turns indices into a part of a plane into indices into the whole plane."""
        if read.shape[2:] == shape[2:]:
            return result
        order = -1 if self.column_major else 1
        starts, extents, plane = (x[2:][::order] for x in (read.starts, read.shape, shape))
        axes = zip(starts, extents, dense_strides(extents), dense_strides(plane), strict=True)
        with plan.active():
            index = sum(
                (result // part_stride % extent + start) * plane_stride
                for start, extent, part_stride, plane_stride in axes
            )
            return plan.view_of(where(result < 0, result, index))


class SumPool(Pool):
    def reference(self, x: NumpyArray) -> NumpyArray:
        return functools.reduce(np.add, self.tap_values(as_64_bit(x), 0, 0))


class AveragePool(SumPool):
    """The overhang of `ceil_mode` is never counted. A window that sees only padding gives 0."""

    count_include_pad: bool = False

    def reference(self, x: NumpyArray) -> NumpyArray:
        counted = self.tap_values(np.ones((1, 1, *x.shape[2:])), self.count_include_pad, 0)
        return np.asarray(super().reference(x) / np.maximum(sum(counted), 1))

    def shader_constants(self) -> dict[str, bool]:
        return {"DIVIDES": True, "COUNTS_PADS": self.count_include_pad}


@memoized
def max_pool(
    x: ArrayLike,
    kernel: ShapeLike,
    strides: ShapeLike | None = None,
    pads: Pads = 0,
    dilations: ShapeLike = 1,
    ceil_mode: bool = False,
) -> Array:
    """The largest element in each window of (N, C, ...), with 1 to 3 spatial axes.

    `strides` defaults to `kernel`. `pads` is one width, one for each axis, all the starts and then
    all the ends, or "valid", "same_upper" or "same_lower".
    """
    strides = kernel if strides is None else strides
    return apply(MaxPool(kernel, strides, pads, dilations, ceil_mode), operand(x))


@memoized
def average_pool(
    x: ArrayLike,
    kernel: ShapeLike,
    strides: ShapeLike | None = None,
    pads: Pads = 0,
    dilations: ShapeLike = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Array:
    """The mean of each window of (N, C, ...), with the arguments of `max_pool`.

    With `count_include_pad`, the padding counts as zeros.
    """
    strides = kernel if strides is None else strides
    op = AveragePool(kernel, strides, pads, dilations, ceil_mode, count_include_pad)
    return apply_converting(op, x)
