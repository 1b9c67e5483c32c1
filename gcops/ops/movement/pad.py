"""Pad: constant, edge, reflect and wrap. All but the first are gathers by index tables."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from gcops.core.arguments import check_choice
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dims import has_dims, hint
from gcops.core.dtypes import INT32, NumpyArray, scalar_of
from gcops.core.errors import LimitError, ShapeError
from gcops.core.operator import Layout, Operator, in_memory_order_of
from gcops.core.shapes import as_ints, is_sequence, replaced
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.creation import fill
from gcops.ops.indexing.kernels import gather, vector_on_axis
from gcops.runtime.memoization import memoized

__all__ = ["Pad", "pad"]

MODES = ("constant", "edge", "reflect", "wrap")  # in the order of pad_indices.comp
MAX_TABLE = 1 << 26  # the longest axis for which an index table is built


class Pad(Operator):
    """`widths` has (before, after) for each axis. Negative ones crop, which happens first."""

    widths: tuple[tuple[int, int], ...]
    mode: str = "constant"
    value: float = 0
    layout = Layout.ANY
    takes_storage_dtypes = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_choice(self.name, "mode", self.mode, MODES)
        pairs = self.widths if is_sequence(self.widths) else [self.widths]
        widths = [as_ints(self.name, "each width", pair) for pair in pairs]
        if [len(pair) for pair in widths] != [2] * x.ndim:
            raise ShapeError(f"pad: needs two widths for each axis of {x.shape}, got {self.widths}")
        scalar_of(self.name, self.value, x.dtype)
        shape = tuple(extent + sum(pair) for extent, pair in zip(x.shape, widths, strict=True))
        if any(extent < 0 for extent in shape):
            raise ShapeError(f"pad: widths {self.widths} crop more than there is of {x.shape}")
        if self.mode != "constant" and all(shape) and not self._cropped(x).size:
            raise ShapeError(
                f"pad: {self.mode} needs elements to repeat, "
                f"and widths {self.widths} leave none of {x.shape}"
            )
        if self.mode != "constant":
            sides = zip(shape, widths, strict=True)
            check_tables(self.name, [n for n, (before, after) in sides if before > 0 or after > 0])
        return dense_info(shape, x.dtype)

    def _cropped(self, x: TensorInfo) -> TensorInfo:
        for axis, (before, after) in enumerate(self.widths):
            kept = x.shape[axis] + min(before, 0) + min(after, 0)
            x = x.sliced(axis, max(-before, 0), max(kept, 0))
        return x

    def reference(self, x: NumpyArray) -> NumpyArray:
        value = scalar_of(self.name, self.value, x.dtype)
        ends = zip(x.shape, self.widths, strict=True)
        kept = x[tuple(slice(max(-before, 0), max(n + after, 0)) for n, (before, after) in ends)]
        if not kept.size:
            return np.full(np.add(x.shape, np.sum(self.widths, axis=1)), value)
        options = {"constant_values": value} if self.mode == "constant" else {}
        widths = np.maximum(self.widths, 0)
        return np.pad(kept, widths, cast(Any, self.mode), **options) if x.ndim else x

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return in_memory_order_of(inputs[0], output)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        x, (output,) = inputs[0].seen_as(self._cropped(inputs[0].info)), outputs
        starts = {
            axis: max(before, 0)
            for axis, (before, _) in enumerate(self.widths)
            if output.shape[axis] > x.shape[axis]
        }
        if self.mode != "constant":
            tables = {
                axis: _index_table(plan, self.mode, x.shape[axis], start, output.shape[axis])
                for axis, start in starts.items()
            }
            gather_axes(plan, x, tables, output)
            return

        value = scalar_of(self.name, self.value, x.dtype)
        if len(starts) > 1 or not x.size:
            fill(plan, output, value)  # one dispatch, where the margins would take many
        elif starts:
            ((axis, start),) = starts.items()
            fill_outside(plan, output, axis, start, x.shape[axis], value)
        if x.size:
            for axis, start in starts.items():
                output = output.sliced(axis, start, x.shape[axis])
            plan.copy(x, output, self.name)


def check_tables(name: str, extents: Sequence[int]) -> None:
    if any(extent > MAX_TABLE for extent in extents):
        raise LimitError(f"{name}: makes axes of {MAX_TABLE:,} elements at most, got {extents}")


def _index_table(plan: Plan, mode: str, extent: int, start: int, count: int) -> View:
    """The element that each of `count` outputs repeats. The input begins at output `start`."""
    if not has_dims((extent, start, count)):
        return plan.constant(_source_indices(mode, np.arange(count) - start, extent).astype(INT32))
    table = plan.empty((count,), INT32)
    plan.dispatch(
        "movement/pad_indices",
        {"table": table},
        threads=count,
        constants={"MODE": MODES.index(mode)},
        push={"count": count, "start": start, "extent": extent},
        name=f"{plan.name}.indices",
    )
    return table


def _source_indices(mode: str, positions: NumpyArray, extent: int) -> NumpyArray:
    """The element that each position repeats."""
    if mode == "wrap":
        return positions % extent
    if mode == "edge" or extent == 1:
        return positions.clip(0, extent - 1)
    last = extent - 1
    return np.asarray(last - abs(positions % (2 * last) - last))


def fill_outside(
    plan: Plan, target: View, axis: int, start: int, count: int, value: NumpyArray
) -> None:
    """Fills what lies before and after `count` elements from `start` along an axis."""
    end = start + count
    fill(plan, target.sliced(axis, 0, start), value)
    fill(plan, target.sliced(axis, end, target.shape[axis] - end), value)


def gather_axes(plan: Plan, x: View, tables: Mapping[int, View], output: View) -> None:
    """Gathers along several axes, each by its index table. Those that shrink most go first."""
    if not tables:
        plan.copy(x, output, plan.name)
    axes = sorted(tables, key=lambda axis: hint(output.shape[axis]) / hint(x.shape[axis]))
    for axis in axes:
        info = dense_info(replaced(x.shape, axis, output.shape[axis]), x.dtype)
        target = output
        if axis != axes[-1]:
            target = plan.allocate(info.stored_in_order(output.info.memory_order))
        gather(plan, x, axis, vector_on_axis(tables[axis], axis, x.ndim), target)
        x = target


@memoized
def pad(x: ArrayLike, widths: Any, mode: str = "constant", value: float = 0) -> Array:
    """`x` with a margin that is constant, or repeats it by "edge", "reflect" or "wrap".

    `widths` is one number, one (before, after) pair, or a pair for each axis. Negative ones crop.
    """
    x = operand(x)
    widths = widths.numpy() if isinstance(widths, Array) else widths
    rows = list(widths) if is_sequence(widths) else [widths]
    if rows and not any(map(is_sequence, rows)):
        rows = [rows]
    pairs = [as_ints("pad", "each width", row) for row in rows]
    if len(pairs) not in (1, x.ndim) or any(len(pair) not in (1, 2) for pair in pairs):
        raise ShapeError(f"pad: widths {widths} are not two for each axis of {x.shape}")
    pairs = pairs * x.ndim if len(pairs) == 1 else pairs
    return apply(Pad(tuple((pair[0], pair[-1]) for pair in pairs), mode, value), x)
