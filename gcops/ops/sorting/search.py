"""Binary search in a sorted vector, and the membership test that is built on it."""

import itertools
from collections.abc import Sequence

import numpy as np

from gcops.core.arguments import as_bool, check_choice
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.capabilities import Capabilities
from gcops.core.dims import hint, is_dim
from gcops.core.dtypes import (
    BOOL,
    INT64,
    DType,
    NumpyArray,
    check_kind,
    compute_dtype,
    is_float,
    kind_of,
)
from gcops.core.errors import ShapeError
from gcops.core.promotion import array_operands, as_number, is_weak, promote_types
from gcops.core.shapes import round_up
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import split_views
from gcops.ops.creation import fill, full
from gcops.ops.elementwise.arithmetic import Add
from gcops.ops.elementwise.base import Elementwise
from gcops.ops.elementwise.cast import astype, bitcast
from gcops.ops.elementwise.compare import equal, greater, greater_equal, not_equal, where
from gcops.ops.elementwise.expression import Expression
from gcops.ops.elementwise.ufunc import fn
from gcops.ops.indexing.gather import Take, take
from gcops.ops.movement.reshape import reshape
from gcops.ops.reduction.reduce import count_nonzero
from gcops.ops.sorting.top_k import sort
from gcops.runtime.memoization import memoized

__all__ = ["Isin", "Searchsorted", "isin", "searchsorted"]

MAX_SEARCH_STEPS = 32
FANOUT = 8  # as in the shader
CACHED_ELEMENTS = 1 << 14  # a table or a level of samples up to this long is searched directly
ELEMENTS_PER_NEEDLE = 32  # with fewer needles, taking samples costs more than it saves


class Searchsorted(Composite):
    """The first input is a vector in the order of `Sort`. The result has the second's shape."""

    side: str = "left"

    def infer(self, table: TensorInfo, needles: TensorInfo) -> TensorInfo:
        check_choice(self.name, "side", self.side, ("left", "right"))
        check_kind(self.name, promote_types(self.name, table.dtype, needles.dtype), "biuf")
        if table.ndim != 1:
            raise ShapeError(f"{self.name}: needs a sorted vector, got shape {table.shape}")
        return needles.dense(INT64)

    def reference(self, table: NumpyArray, needles: NumpyArray) -> NumpyArray:
        table, needles = _comparable(self.name, table, needles)
        return np.asarray(table.searchsorted(needles, "left" if self.side == "left" else "right"))

    def compose(self, table: Array, needles: Array) -> Array:
        """Brings mixed dtypes to one, which the kernel needs."""
        dtype = promote_types(self.name, table.dtype, needles.dtype)
        if dtype == table.dtype or not _are_integers(table.dtype, needles.dtype):
            return apply(self, astype(table, dtype), astype(needles, dtype))
        # No dtype holds both int64 and uint64. A needle outside the table's dtype is at one end.
        limits, places = np.iinfo(table.dtype), apply(self, table, astype(needles, table.dtype))
        return where(needles < limits.min, 0, where(needles > limits.max, table.size, places))

    def has_kernel(self, device: Capabilities, table: TensorInfo, needles: TensorInfo) -> bool:
        return table.dtype == needles.dtype

    def lower_kernel(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (table, needles), (output,) = inputs, outputs
        if table.size == 0:
            fill(plan, output, np.zeros((), INT64))
            return
        table, needles = plan.contiguous(table), plan.contiguous(needles).reshaped(needles.size)
        # Each part of a table past one binding counts its own elements, and the counts add up.
        first, *rest = split_views(plan, table.shape, table)
        positions = self._search(plan, first.of(table), needles)
        for part in rest:
            (positions,) = plan.call(Add(), positions, self._search(plan, part.of(table), needles))
        plan.move(positions.reshaped(*output.shape), output)

    def _search(self, plan: Plan, table: View, needles: View) -> View:
        positions = plan.empty(needles.shape, INT64)
        samples, starts = _samples(plan, table, needles.size)
        for part in split_views(plan, needles.shape, needles, positions):
            plan.dispatch(
                "sorting/searchsorted",
                {
                    "x": table,
                    "needles": part.of(needles),
                    "samples": samples,
                    "positions": part.of(positions),
                },
                threads=part.shape[0],
                loads=part.shape[0] * MAX_SEARCH_STEPS,
                constants={"RIGHT": self.side == "right", "LEVELS": len(starts)},
                push={"x_size": table.size, "count": part.shape[0], "level_starts": starts},
            )
        return positions


def _samples(plan: Plan, table: View, needles: int) -> tuple[View | None, list[int]]:
    """The levels of samples of a long table, one after another, and where each starts."""
    longest = ELEMENTS_PER_NEEDLE * hint(needles)
    if is_dim(table.size) or not CACHED_ELEMENTS < table.size <= longest:
        return None, []
    levels = [table]
    while (last := levels[-1]).size > CACHED_ELEMENTS:
        levels.append(last.sliced(0, FANOUT - 1, last.size // FANOUT, FANOUT))
    *starts, size = itertools.accumulate((round_up(x.size, FANOUT) for x in levels[1:]), initial=0)
    samples = plan.empty((size,), table.dtype)
    for level, start in zip(levels[1:], starts, strict=True):
        plan.copy(level, samples.sliced(0, start, level.size), plan.name)
    return samples, starts


class Isin(Composite):
    """Sorts the second input, and looks up each element of the first in it."""

    invert: bool = False

    def compose(self, x: Array, members: Array) -> Array:
        check_kind(self.name, promote_types(self.name, x.dtype, members.dtype), "biuf")
        if members.size == 0:
            return full(x.shape, self.invert, BOOL)
        table = sort(reshape(members, -1))
        # Leaving the last member out of the search keeps every position in range.
        nearest = take(table, searchsorted(table[:-1], x))
        is_absent = differ(x, nearest)
        return is_absent if self.invert else ~is_absent

    def reference(self, x: NumpyArray, members: NumpyArray) -> NumpyArray:
        x, members = _comparable(self.name, x, members)
        return np.isin(x, members, invert=self.invert)


class _FloatBitsDiffer(Elementwise):
    """`!=` of two floats of `dtype`, which come as unsigned integers."""

    dtype: DType
    name = "differ"
    arity = 2

    def result_dtype(self, dtype: DType) -> DType:
        return BOOL

    def expression(self, a: Expression, b: Expression) -> Expression:
        all_but_sign = 2 ** (8 * self.dtype.itemsize - 1) - 1
        infinity = np.array(np.inf, self.dtype).view(f"u{self.dtype.itemsize}").item()
        # Where a equals b this is their size, and it is 0 only if both are zeros.
        size = fn.bitwise_and(fn.bitwise_or(a, b), all_but_sign)
        return fn.where(fn.equal(a, b), fn.less(infinity, size), fn.less(0, size))

    def reference(self, a: NumpyArray, b: NumpyArray) -> NumpyArray:
        return np.asarray(a.view(self.dtype) != b.view(self.dtype))


def differ(a: Array, b: Array) -> Array:
    """`a != b`. Like the sort, it tells subnormals apart even on a device that flushes them."""
    if a.dtype != b.dtype or not is_float(a.dtype):
        return not_equal(a, b)
    unsigned = f"u{a.dtype.itemsize}"
    return apply(_FloatBitsDiffer(a.dtype), bitcast(a, unsigned), bitcast(b, unsigned))


def _are_integers(*dtypes: DType) -> bool:
    return all(kind_of(dtype) in "iu" for dtype in dtypes)


def _comparable(name: str, a: NumpyArray, b: NumpyArray) -> list[NumpyArray]:
    """For references: arrays that NumPy compares as the shaders do."""
    if _are_integers(a.dtype, b.dtype):
        return [x if a.dtype == b.dtype else x.astype(object) for x in (a, b)]
    # ml_dtypes before 0.7 gives NaN no place in its order, so 16-bit floats widen.
    dtype = promote_types(name, a.dtype, b.dtype)
    return [x.astype(dtype).astype(compute_dtype(dtype)) for x in (a, b)]


@memoized
def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike | None = None
) -> Array:
    """The int64 places at which to insert the elements of `x2` into the sorted vector `x1`.

    `side` chooses the first such place or the last. `sorter` holds indices that sort `x1`.
    """
    table, needles = array_operands("searchsorted", (x1, x2))
    if sorter is not None:
        order = operand(sorter)
        if order.shape != table.shape:
            raise ShapeError(
                f"searchsorted: needs a sorter of shape {table.shape}, got {order.shape}"
            )
        table = apply(Take(), table, order, device=getattr(needles, "device", None))
    if _is_float_beside_integers(x2, table):
        Searchsorted(side).validate(table.info, needles.info)
        is_after = (greater_equal if side == "left" else greater)(table, x2)
        return table.size - count_nonzero(is_after)
    return apply(Searchsorted(side), table, needles)


def _is_float_beside_integers(number: ArrayLike, array: ArrayLike) -> bool:
    """Promotion would round such integers to float32, where the comparisons are exact."""
    is_float_number = isinstance(as_number(number), float)
    return is_float_number and not is_weak(array) and _are_integers(operand(array).dtype)


@memoized
def isin(x1: ArrayLike, x2: ArrayLike, /, invert: bool = False) -> Array:
    """Whether each element of `x1` equals some element of `x2`, or with `invert`, none."""
    invert = as_bool("isin", "invert", invert)
    if _is_float_beside_integers(x2, x1):
        return (not_equal if invert else equal)(x1, x2)
    if _is_float_beside_integers(x1, x2):
        return (equal if invert else not_equal)(count_nonzero(equal(x1, x2)), 0)
    return apply(Isin(invert), *array_operands("isin", (x1, x2)))
