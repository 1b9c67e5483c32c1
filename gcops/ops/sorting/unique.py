"""The distinct elements of a tensor: a stable sort, then a compaction of where each run starts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gcops.core.array import Array, ArrayLike, HostArray, operand
from gcops.core.backend import apply, apply_all
from gcops.core.dtypes import BOOL, FLOAT32, HALVES, INT32, INT64, NumpyArray, is_complex
from gcops.lowering.composite import Composite
from gcops.ops.complex.parts import imag, real
from gcops.ops.creation import full, zeros
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.compare import isnan
from gcops.ops.indexing.gather import take
from gcops.ops.indexing.nonzero import NonzeroFromCounts, counted
from gcops.ops.indexing.scatter import put_along_axis
from gcops.ops.movement.concat import concat
from gcops.ops.movement.reshape import reshape
from gcops.ops.reduction.diff import diff
from gcops.ops.reduction.scan import cumulative_sum
from gcops.ops.sorting.search import differ
from gcops.ops.sorting.top_k import argsort, sort, top_k

__all__ = ["Unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


class Unique(Composite):
    """The part of `unique_*` whose shapes don't depend on the values.

    It gives the sorted elements; a mask, one longer, of the bounds between their runs; and with
    `inverse`, the order of the sort and each element's run.
    """

    inverse: bool = False
    takes_complex = True

    def compose(self, x: Array) -> list[Array]:
        flat = reshape(x, -1)
        if x.size == 0:
            ordered, order = flat, zeros(0, INT64)
        elif is_complex(x.dtype):  # by which parts are NaN, then by real and by imaginary part
            nans = 2 * astype(isnan(real(flat)), INT32) + isnan(imag(flat))
            order = argsort(imag(flat))
            for key in (real(flat), nans):
                order = take(order, argsort(take(key, order)))
            ordered = take(flat, order)
        elif self.inverse:
            ordered, order = top_k(flat, x.size, largest=False)
        else:
            ordered = sort(flat)
        edge = HostArray(np.ones(1, BOOL))
        bounds = concat([edge, differ(ordered[1:], ordered[:-1]), edge if x.size else edge[:0]])
        if not self.inverse:
            return [ordered, bounds]
        # Adding takes one pass, whereas overwriting must first look for repeated indices.
        runs = cumulative_sum(bounds[:-1], dtype=INT32)
        inverse = put_along_axis(full(x.size, -1, INT32), order, runs, reduction="add")
        return [ordered, bounds, order, reshape(astype(inverse, INT64), x.shape)]

    def reference(self, x: NumpyArray) -> list[NumpyArray]:
        # ml_dtypes before 0.7 gives NaN no place in its order.
        keys = x.astype(FLOAT32) if x.dtype in HALVES else x
        _, _, inverse, counts = np.unique(keys, True, True, True, equal_nan=False)
        order = np.argsort(inverse, axis=None, stable=True)
        bounds = np.isin(np.arange(x.size + 1), np.append(0, np.cumsum(counts)))
        results = [x.ravel()[order], bounds]
        return [*results, order, inverse.reshape(x.shape)] if self.inverse else results


class _Runs(Composite):
    """After `Unique`: each vector's elements at the starts of the runs, then any `lengths`."""

    bounds: int  # their number
    lengths: bool
    name = "unique"
    takes_complex = True

    def compose(self, mask: Array, counts: Array, *vectors: Array, **_: Any) -> list[Array]:
        bounds = apply(NonzeroFromCounts(self.bounds), mask, counts)[0]
        firsts = [take(vector, bounds[:-1]) for vector in vectors]
        return [*firsts, diff(bounds)] if self.lengths else firsts

    def reference(
        self, mask: NumpyArray, counts: NumpyArray, *vectors: NumpyArray, **_: Any
    ) -> Any:
        firsts = [vector[mask[:-1]] for vector in vectors]
        return [*firsts, np.diff(np.flatnonzero(mask))] if self.lengths else firsts


def _runs(mask: Array, *vectors: Array, lengths: bool) -> Sequence[Array]:
    """Waits for the number of runs. One call does the rest, since the device is then idle."""
    count, counts = counted(mask)
    return apply_all(_Runs(count, lengths), mask, counts, *vectors)


def unique_values(x: ArrayLike) -> Array:
    """The distinct elements, in ascending order. Each NaN is distinct. Waits for the device."""
    ordered, mask = apply_all(Unique(), operand(x))
    return _runs(mask, ordered, lengths=False)[0]


def unique_counts(x: ArrayLike) -> UniqueCountsResult:
    """`unique_values`, and the int64 `counts` of how often each occurs."""
    ordered, mask = apply_all(Unique(), operand(x))
    return UniqueCountsResult(*_runs(mask, ordered, lengths=True))


def unique_inverse(x: ArrayLike) -> UniqueInverseResult:
    """`unique_values`, and for each element of `x`, its int64 place among them."""
    ordered, mask, _, inverse = apply_all(Unique(inverse=True), operand(x))
    return UniqueInverseResult(_runs(mask, ordered, lengths=False)[0], inverse)


def unique_all(x: ArrayLike) -> UniqueAllResult:
    """`values`, the flat `indices` of their first occurrences, `inverse_indices` and `counts`."""
    ordered, mask, order, inverse = apply_all(Unique(inverse=True), operand(x))
    values, indices, counts = _runs(mask, ordered, order, lengths=True)
    return UniqueAllResult(values, indices, inverse, counts)
