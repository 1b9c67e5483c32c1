"""Writes into a cache, at positions that are held on the device."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import INT32, NumpyArray, check_kind, common_dtype
from gcops.core.errors import ArgumentError, LimitError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import as_axis, replaced
from gcops.core.tensor_info import TensorInfo, dense_info, is_broadcast
from gcops.lowering.copy import in_vectors, vector_width
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import Part, split
from gcops.ops.creation import arange, fill
from gcops.ops.indexing.kernels import MAX_ROWS
from gcops.ops.nn.masking import KeptBelow

__all__ = ["WriteCache", "write_cache"]

OUTSIDE_CACHE = "a position lies outside the cache, or leaves too few rows in it"


class WriteCache(Operator):
    """In place. Takes the cache, the new rows along `axis`, and the position of the first."""

    axis: int = -2

    layout = Layout.ANY
    foldable = False
    takes_storage_dtypes = True
    writes = (0,)

    def input_name(self, index: int) -> str:
        return ("cache", "values", "position")[index]

    def infer(self, cache: TensorInfo, values: TensorInfo, position: TensorInfo) -> TensorInfo:
        common_dtype(self.name, cache.dtype, values.dtype)
        check_kind(self.name, position.dtype, "iu")
        axis = as_axis(self.name, self.axis, cache.ndim)
        if (
            values.ndim != cache.ndim
            or replaced(values.shape, axis) != replaced(cache.shape, axis)
            or values.shape[axis] > cache.shape[axis]
        ):
            raise ShapeError(
                f"write_cache: needs values of the cache's shape, or shorter along axis {axis}; "
                f"got {values.shape} for a cache of {cache.shape}"
            )
        if position.shape not in ((), (1,), cache.shape[: min(axis, 1)]):
            raise ShapeError(
                "write_cache: needs one position, or one for each sample of the cache, "
                f"{cache.shape}; got shape {position.shape}"
            )
        if cache.shape[axis] > MAX_ROWS:
            raise LimitError(f"write_cache: a cache has {MAX_ROWS:,} rows at most, got {cache}")
        if is_broadcast(cache):
            raise ArgumentError("write_cache: the cache is a broadcast, whose rows share memory")
        return cache

    def reference(self, cache: NumpyArray, values: NumpyArray, position: NumpyArray) -> NumpyArray:
        result = cache.copy()
        target, source = (np.moveaxis(x, self.axis, -1) for x in (result, values))
        for sample, start in enumerate(position.ravel().tolist() if values.size else ()):
            if not 0 <= start <= target.shape[-1] - source.shape[-1]:
                raise ArgumentError(f"write_cache: {OUTSIDE_CACHE}")
            samples = sample if position.size > 1 else slice(None)
            target[samples][..., start : start + source.shape[-1]] = source[samples]
        return result

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        cache, values, position = inputs
        if not values.size:
            return
        if values.buffer is cache.buffer and values.info.may_overlap(cache.info):
            copy = plan.allocate(values.info.dense())
            plan.copy(values, copy)
            values = copy
        axis, positions = self.axis % cache.ndim, plan.contiguous(position).reshaped(position.size)
        # The grid is the new elements by the cache's rows. A dispatch skips what lies outside it.
        cache_axes = [*(None if n == axis else n for n in range(cache.ndim)), axis]

        def bound(part: Part) -> list[View]:
            return [part.of(values), part.of(positions), part.of(cache, cache_axes)]

        for part in split(plan, (*values.shape, cache.shape[axis]), bound):
            source, starts, target = bound(part)
            width = 1 if cache.ndim - 1 == axis else vector_width(source, target)
            shape, source_strides = in_vectors(source, width)
            plan.dispatch(
                "nn/write_cache",
                {"source": source, "positions": starts, "cache": target},
                threads=source.size // width,
                constants={
                    "RANK": cache.ndim,
                    "WIDTH": width,
                    "ROW_AXIS": cache.ndim - 1 - axis,
                    "BY_SAMPLE": starts.size != 1,
                },
                push={
                    "vectors": source.size // width,
                    "last_position": cache.shape[axis] - values.shape[axis],
                    "first_row": part.starts[axis] - part.starts[-1],
                    "bound_rows": target.shape[axis],
                    "shape": shape,
                    "source_strides": source_strides,
                    "cache_strides": in_vectors(target, width)[1],
                },
                fault=OUTSIDE_CACHE,
            )


class UpdatedCache(Operator):
    """`WriteCache` on a copy. In a program the copy is the cache itself, where nothing shows it."""

    axis: int

    layout = Layout.ANY
    takes_storage_dtypes = True
    may_replace: ClassVar = {0: 0}

    def infer(self, cache: TensorInfo, values: TensorInfo, position: TensorInfo) -> TensorInfo:
        return WriteCache(self.axis).infer(cache.dense(), values, position)

    def reference(self, cache: NumpyArray, values: NumpyArray, position: NumpyArray) -> NumpyArray:
        return WriteCache(self.axis).reference(cache, values, position)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        plan.copy(inputs[0], outputs[0])
        plan.call(WriteCache(self.axis), outputs[0], *inputs[1:])


class ExtendedCache(Operator):
    """A cache (B, H, capacity, D): the past's rows before a position, and then the new rows.

    The rows after those are zero, unless it replaces the past in memory and they are left alone.
    """

    capacity: int

    layout = Layout.ANY
    may_replace: ClassVar = {0: 0}

    def infer(self, past: TensorInfo, values: TensorInfo, position: TensorInfo) -> TensorInfo:
        present = dense_info(replaced(past.shape, 2, self.capacity), past.dtype)
        return WriteCache().infer(present, values, position)

    def reference(self, past: NumpyArray, values: NumpyArray, position: NumpyArray) -> NumpyArray:
        kept = np.where(np.arange(past.shape[2])[:, None] < position.reshape(-1, 1, 1, 1), past, 0)
        present = np.pad(kept, [(0, 0), (0, 0), (0, self.capacity - past.shape[2]), (0, 0)])
        return WriteCache().reference(present, values, position)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        past, values, position = inputs
        carry_over(plan, past, outputs[0], position)
        plan.call(WriteCache(), outputs[0], values, position)


def carry_over(plan: Plan, past: View, present: View, position: View) -> None:
    """Readies `present` for the new rows, as `ExtendedCache` describes."""
    if present.is_same_as(past):
        return
    count = past.shape[2]
    with plan.active():
        rows = plan.view_of(arange(count, dtype=INT32)).reshaped(count, 1)
    limits = plan.reshape(position, (position.size, 1, 1, 1))
    plan.call(KeptBelow(0), past, rows, limits, outputs=[present.sliced(2, 0, count)])
    fill(plan, present.sliced(2, count, present.shape[2] - count), np.zeros((), past.dtype))


def write_cache(cache: ArrayLike, values: ArrayLike, position: ArrayLike, axis: int = -2) -> Array:
    """Writes `values` into `cache` in place, from `position` on along an axis, and returns `cache`.

    `position` is an integer, or one for each sample (axis 0), and may be on the device. A sample
    whose rows would not all fit is left as it is, and the next wait raises an error.
    `gcops.reference.write_cache` returns a new array.
    """
    return apply(WriteCache(axis), operand(cache), operand(values), operand(position))
