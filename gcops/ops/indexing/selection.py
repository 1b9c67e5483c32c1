"""What a key with arrays in it selects, by NumPy's rules. Reading and assigning share them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gcops.core.array import Array, HostArray, operand_of
from gcops.core.backend import apply
from gcops.core.dtypes import BOOL, INT64, DType, NumpyArray
from gcops.core.errors import DTypeError, IndexRangeError, IndexShapeError, ShapeError
from gcops.core.promotion import integer_operand
from gcops.core.shapes import Shape, broadcast
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.compare import minimum
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import fn
from gcops.ops.indexing.nonzero import coordinates
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import FULL_SLICE, Slice, expand_ellipsis, permute_dims

_ARRAY_TYPES = Array, np.ndarray, list, tuple, range, bool, np.bool_
_OUTSIDE = 2**31  # past every axis that can be indexed


def is_array_index(part: Any) -> bool:
    """Whether a part of a key makes NumPy's indexing advanced. A bool is a mask."""
    return isinstance(part, _ARRAY_TYPES)


class Term(NamedTuple):
    """One array of a key, and the extents of the axes that it indexes."""

    array: Array
    extents: Shape

    @property
    def is_mask(self) -> bool:
        return self.array.dtype == BOOL

    def flat_indices(self) -> Array:
        """Into those axes, merged. For a mask on the device, this waits for their number."""
        if not self.is_mask:
            return self.array
        if isinstance(self.array, HostArray):
            return HostArray(np.flatnonzero(self.array.values))
        return coordinates(reshape(self.array, -1))[0]


class Selection:
    """`view` is the tensor after the key's slices, with the axes that its arrays index in one run.

    `axes` has the start and the end of that run, which is where NumPy puts the indices' axes.
    """

    def __init__(self, x: Array, parts: Sequence[Any]) -> None:
        key = [_as_array(part) if is_array_index(part) else part for part in parts]
        self.view, first = _arranged(x, key)
        self.terms: list[Term] = []
        start = first
        for array in (part for part in key if isinstance(part, Array)):
            end = start + len(_slots(array))
            self.terms.append(Term(array, self.view.shape[start:end]))
            _check_mask(self.terms[-1])
            start = end
        self.axes = first, start
        self.outer, self.inner = self.view.shape[:first], self.view.shape[start:]

    def indices(self) -> Array:
        """The key's arrays, broadcast together, as indices into the merged axis."""
        arrays = [term.flat_indices() for term in self.terms]
        if len(arrays) == 1 and not isinstance(arrays[0], HostArray):
            return arrays[0]
        extents = [math.prod(term.extents) for term in self.terms]
        try:
            shape = broadcast("index", *(x.shape for x in arrays))
        except ShapeError as error:
            raise IndexShapeError(str(error)) from None
        if all((*self.outer, *shape, *self.inner)):
            for array, extent in zip(arrays, extents, strict=True):
                _check_range(array, extent)
        arrays = [*map(_within_int64, arrays)]
        result, device = arrays[0], getattr(self.view, "device", None)
        for array, extent in zip(arrays[1:], extents[1:], strict=True):
            length = operand_of("index", extent, INT64)
            result = apply(RavelIndex(), result, array, length, device=device)
        return result


def _arranged(x: Array, key: Sequence[Any]) -> tuple[Array, int]:
    """The view of a `Selection`, and the first of its axes that an array indexes."""
    slots = [slot for part in key for slot in _slots(part)]
    if len(slots) <= x.ndim and all(slot is _INDEXED for slot in slots):
        return x, 0  # x[rows], x[mask] and x[i, j] slice nothing
    basic = expand_ellipsis([slot.part for slot in slots], x.shape)
    view = apply(Slice(tuple(basic)), x)
    indexed = _indexed_axes(slots, skipped=len(basic) - len(slots) + 1)
    others = [axis for axis in range(view.ndim) if axis not in indexed]

    # Integers count as advanced indices here. If those stand apart, their axes go first.
    advanced = [n for n, part in enumerate(key) if not _keeps_axis(part)]
    first = indexed[0] if advanced[-1] - advanced[0] < len(advanced) else 0
    order = [*others[:first], *indexed, *others[first:]]
    return view if order == sorted(order) else permute_dims(view, order), first


class RavelIndex(Elementwise):
    """The index of (row, column) in rows of some length. It is out of range if either is.

    A negative row gives a negative index, which counts from the end just as the row does.
    """

    arity = 3

    def operand_dtype(self, dtypes: Sequence[DType]) -> DType:
        return INT64

    def expression(self, row: Expression, column: Expression, length: Expression) -> Expression:
        column = fn.where(fn.less(column, 0), fn.add(column, length), column)
        is_inside = fn.minimum(fn.less_equal(0, column), fn.less(column, length))
        row = fn.minimum(fn.maximum(row, -_OUTSIDE), _OUTSIDE)  # so that nothing wraps around
        return fn.where(is_inside, fn.add(fn.multiply(row, length), column), _OUTSIDE)

    def reference(self, row: NumpyArray, column: NumpyArray, length: NumpyArray) -> Any:
        row, column = row.astype(INT64).clip(-_OUTSIDE, _OUTSIDE), column.astype(INT64)
        is_inside = (-length <= column) & (column < length)
        return np.where(is_inside, row * length + column % length, _OUTSIDE)


def _as_array(part: Any) -> Array:
    array = integer_operand(part)
    if array.dtype.kind not in "biu":
        raise DTypeError(f"index: needs integer indices or a bool mask, got {array.dtype}")
    return array


def _within_int64(indices: Array) -> Array:
    """A uint64 from 2**63 on would load as negative, and so count from the end."""
    may_wrap = indices.dtype == np.uint64 and not isinstance(indices, HostArray)
    return minimum(indices, _OUTSIDE) if may_wrap else indices


def _keeps_axis(part: Any) -> bool:
    return part is None or part is Ellipsis or isinstance(part, slice)


class _Slot(NamedTuple):
    """A part of a key with no arrays, which may stand in for an axis that an array indexes."""

    part: Any
    is_indexed: bool


_INDEXED = _Slot(FULL_SLICE, True)


def _slots(part: Any) -> list[_Slot]:
    if not isinstance(part, Array):
        return [_Slot(part, False)]
    count = part.ndim if part.dtype == BOOL else 1
    return [_INDEXED] * count if count else [_Slot(None, True)]


def _indexed_axes(slots: Sequence[_Slot], skipped: int) -> list[int]:
    """Among those of the sliced tensor. An Ellipsis stands for `skipped` axes."""
    flags: list[bool] = []
    for part, is_indexed in slots:
        if _keeps_axis(part):
            flags += [is_indexed] * (skipped if part is Ellipsis else 1)
    return [axis for axis, is_indexed in enumerate(flags) if is_indexed]


def _check_mask(term: Term) -> None:
    pairs = zip(term.array.shape, term.extents, strict=False)
    if term.is_mask and any(have not in (want, 0) for have, want in pairs):
        raise IndexShapeError(
            f"index: a mask needs the shape of the axes that it selects from, {term.extents}, "
            f"got {term.array.shape}"
        )


def _check_range(indices: Array, extent: int) -> None:
    """Those on a device are checked there."""
    if isinstance(indices, HostArray):
        for index in (int(indices.values.min()), int(indices.values.max())):
            if not -extent <= index < extent:
                raise IndexRangeError(f"index: {index} is out of range for an axis of {extent}")
