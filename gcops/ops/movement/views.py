"""View operators: they change only the shape, strides and offset, and so run no shader."""

import itertools
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import (
    ArgumentError,
    IndexRangeError,
    IndexShapeError,
    LimitError,
    ShapeError,
)
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import (
    Shape,
    ShapeLike,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    ceil_div,
    is_sequence,
)
from gcops.core.tensor_info import TensorInfo, check_addressable
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.runtime.memoization import memoized

__all__ = [
    "BroadcastTo",
    "PermuteDims",
    "Slice",
    "broadcast_to",
    "flip",
    "matrix_transpose",
    "permute_dims",
    "split",
]

Subscript: TypeAlias = int | slice | EllipsisType | None
FULL_SLICE = slice(None)
MAX_PARTS = 1 << 24  # of a split; each is a Python object, and an empty axis has any number


class Viewing(Operator):
    """Gives a view of its input. It copies only when the caller provides the output."""

    layout = Layout.ANY
    takes_records = True
    takes_storage_dtypes = True
    takes_complex = True

    def view(self, x: TensorInfo) -> TensorInfo:
        raise NotImplementedError

    def infer(self, x: TensorInfo) -> TensorInfo:
        return self.view(x).dense()

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        plan.copy(x.seen_as(self.view(x.info)), output, self.name)


class PermuteDims(Viewing):
    """Axis n of the output is axis `axes[n]` of the input."""

    axes: Shape

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", as_ints(self.name, "each axis", self.axes))

    def view(self, x: TensorInfo) -> TensorInfo:
        if len(self.axes) != x.ndim:
            raise ShapeError(f"permute_dims: needs each axis of {x.shape} once, got {self.axes}")
        return x.permuted(as_axes(self.name, self.axes, x.ndim))

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x.transpose(self.axes)


class BroadcastTo(Viewing):
    """Repeats axes of extent 1, and adds leading ones."""

    shape: Shape

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", as_ints(self.name, "each extent", self.shape, minimum=0))

    def view(self, x: TensorInfo) -> TensorInfo:
        pairs = zip(x.shape[::-1], self.shape[::-1], strict=False)
        if x.ndim > len(self.shape) or any(have not in (1, want) for have, want in pairs):
            raise ShapeError(f"broadcast_to: shape {x.shape} doesn't broadcast to {self.shape}")
        check_addressable(self.name, self.shape, x.dtype)
        return x.broadcast_to(self.shape)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.broadcast_to(x, self.shape)


class Slice(Viewing):
    """NumPy's basic indexing: `key` holds integers, slices, None and at most one Ellipsis."""

    key: tuple[Subscript, ...]

    def __post_init__(self) -> None:
        parts = self.key if isinstance(self.key, tuple) else (self.key,)
        object.__setattr__(self, "key", tuple(map(_subscript, parts)))

    def view(self, x: TensorInfo) -> TensorInfo:
        shape, strides, offset = [], [], x.offset
        axes = enumerate(zip(x.shape, x.strides, strict=True))
        for part in expand_ellipsis(self.key, x.shape):
            axis, (extent, stride) = (0, (1, 1)) if part is None else next(axes)
            if not (part is None or isinstance(part, slice)):
                if not -extent <= part < extent:
                    raise IndexRangeError(
                        f"slice: index {part} is out of range for axis {axis} of shape {x.shape}"
                    )
                offset += _from_front(part, extent) * stride
                continue
            start, count, step = _kept(part or FULL_SLICE, extent)
            shape.append(count)
            # With one element the step is unused, and may be too large for a stride.
            strides.append(stride * step if step != 1 and count > 1 else stride)
            offset += start * stride
        return x.strided(shape, strides, offset if all(shape) else 0)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return x[self.key]


def _from_front(index: int, extent: int) -> int:
    return index + extent if index < 0 else index


def _kept(part: slice, extent: int) -> tuple[int, int, int]:
    """The start, count and step of `range(extent)[part]`, which would pin a Dim."""
    step = 1 if part.step is None else int(part.step)
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def clamped(bound: int | None, default: int) -> int:
        return default if bound is None else min(max(_from_front(bound, extent), low), high)

    first, end = (low, high) if step > 0 else (high, low)
    start = clamped(part.start, first)
    return start, max(ceil_div(clamped(part.stop, end) - start, step), 0), step


def _subscript(part: Any) -> Subscript:
    if part is None or part is Ellipsis:
        return part
    if isinstance(part, bool):
        raise ArgumentError(f"slice: an index must be an integer, got {part}")
    if not isinstance(part, slice):
        return as_int("slice", "an index", part)
    start, stop, step = (
        None if n is None else as_int("slice", "each bound", n)
        for n in (part.start, part.stop, part.step)
    )
    if step == 0:
        raise ArgumentError("slice: the step can't be 0")
    return slice(start, stop, step)


def expand_ellipsis(key: Sequence[Any], shape: Shape) -> list[Any]:
    """`key` with full slices for its Ellipsis, and for the axes that it leaves out."""
    ellipses = [n for n, part in enumerate(key) if part is Ellipsis]
    if len(ellipses) > 1:
        raise ArgumentError(f"slice: takes one Ellipsis at most, got {len(ellipses)}")
    named = sum(part is not None for part in key) - len(ellipses)
    if named > len(shape):
        raise IndexShapeError(f"slice: {named} indices are too many for shape {shape}")
    place = ellipses[0] if ellipses else len(key)
    return [*key[:place], *[FULL_SLICE] * (len(shape) - named), *key[place + 1 :]]


def slice_axis(x: Array, axis: int, part: int | slice) -> Array:
    """`x[:, :, part]`, for an axis counted from the front."""
    return apply(Slice((*[FULL_SLICE] * axis, part)), x)


@memoized
def permute_dims(x: ArrayLike, axes: Sequence[int]) -> Array:
    """A view with the axes in the order `axes`."""
    return apply(PermuteDims(as_ints("permute_dims", "each axis", axes)), operand(x))


def matrix_transpose(x: ArrayLike) -> Array:
    """A view with the last two axes swapped."""
    x = operand(x)
    if x.ndim < 2:
        raise ShapeError(f"matrix_transpose: needs at least 2 dimensions, got shape {x.shape}")
    return permute_dims(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


@memoized
def broadcast_to(x: ArrayLike, shape: ShapeLike) -> Array:
    """A view that repeats `x` to fill `shape`."""
    return apply(BroadcastTo(as_ints("broadcast_to", "each extent", shape)), operand(x))


@memoized
def flip(x: ArrayLike, axis: ShapeLike | None = None) -> Array:
    """A view that runs backwards along some axes, or all."""
    x = operand(x)
    axes = as_axes("flip", axis, x.ndim)
    return apply(Slice(tuple(slice(None, None, -1 if n in axes else 1) for n in range(x.ndim))), x)


@memoized
def split(x: ArrayLike, sections: int | Sequence[int], axis: int = 0) -> tuple[Array, ...]:
    """Views of a number of equal parts, or of the parts between a list of positions."""
    x = operand(x)
    axis = as_axis("split", axis, x.ndim)
    extent = x.shape[axis]
    if is_sequence(sections):
        edges = [0, *as_ints("split", "each position", sections), extent]
    else:
        count = as_int("split", "the number of parts", sections, minimum=1)
        if extent % count:
            raise ShapeError(f"split: axis {axis} of {x.shape} has no {count} equal parts")
        if count > MAX_PARTS:
            raise LimitError(f"split: makes {MAX_PARTS:,} parts at most, got {count:,}")
        edges = [n * extent // count for n in range(count + 1)]
    return tuple(slice_axis(x, axis, slice(*ends)) for ends in itertools.pairwise(edges))
