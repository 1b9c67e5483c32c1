"""Depth concat: stacks planes of different sizes, each centred and padded with zeros."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, common_dtype
from gcops.core.errors import ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import ceil_div
from gcops.core.tensor_info import Border, TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.movement.concat import operand_list
from gcops.ops.movement.fill_border import fill_plane_borders

__all__ = ["DepthConcatenate", "depth_concat"]


class DepthConcatenate(Operator):
    """Two or more inputs, all (C, H, W) or all (N, C, H, W)."""

    name = "depth_concat"
    layout = Layout.ANY
    takes_storage_dtypes = True
    orders_itself = True

    def infer(self, first: TensorInfo, second: TensorInfo, *rest: TensorInfo) -> TensorInfo:
        inputs = first, second, *rest
        dtype = common_dtype(self.name, *(x.dtype for x in inputs))
        for n, x in enumerate(inputs):
            if x.ndim not in (3, 4) or x.shape[:-3] != first.shape[:-3]:
                raise ShapeError(
                    "depth_concat: needs all (C, H, W), or all (N, C, H, W) with one N; "
                    f"input 0 is {first.shape} and input {n} is {x.shape}"
                )
        height, width = (max(x.shape[axis] for x in inputs) for axis in (-2, -1))
        for n, x in enumerate(inputs):
            if (height - x.shape[-2]) % 2 or (width - x.shape[-1]) % 2:
                raise ShapeError(
                    "depth_concat: a smaller plane is centred, so the difference must be even; "
                    f"input {n} is {x.shape[-2]}x{x.shape[-1]} and the output {height}x{width}"
                )
        depth = sum(x.shape[-3] for x in inputs)
        return dense_info((*first.shape[:-3], depth, height, width), dtype)

    def reference(self, *inputs: NumpyArray, **_: Any) -> NumpyArray:
        plane = np.max([x.shape[-2:] for x in inputs], axis=0)
        centred = [
            np.pad(x, [(0, 0)] * (x.ndim - 2) + [(n, n) for n in (plane - x.shape[-2:]) // 2])
            for x in inputs
        ]
        return np.concatenate(centred, axis=-3)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (output,) = outputs
        depth, rows, columns = range(output.ndim - 3, output.ndim)
        zero = np.zeros((), output.dtype)
        start = 0
        for x in inputs:
            target = output.sliced(depth, start, x.shape[depth])
            start += x.shape[depth]
            top, left = ((output.shape[n] - x.shape[n]) // 2 for n in (rows, columns))
            border = Border(top, left, top, left)
            inside = target.sliced(rows, top, x.shape[rows])
            if x.padding.covers(border):
                # Zero the input's own padding, and copy whole planes.
                x = with_border = x.seen_as(x.info.bordered(border))
            elif left and _can_pad_rows(plan, x, target):
                # The copy writes the side margins, so only the top and bottom need a fill.
                with_border, target, border = target, inside, Border(top=top, bottom=top)
            else:
                with_border, target = target, inside.sliced(columns, left, x.shape[columns])

            fill_plane_borders(plan, with_border, border, zero)
            plan.barrier()
            if x.shape == target.shape:
                plan.copy(x, target, self.name)
            else:
                _pad_rows(plan, x, target)
            plan.flush()


def _can_pad_rows(plan: Plan, source: View, target: View) -> bool:
    return target.vectorizable(4) and plan.fits(source) and plan.fits(target)


def _pad_rows(plan: Plan, source: View, target: View) -> None:
    """Copies each row to the middle of a longer one, and zeroes the margins in the same pass."""
    vectors, per_thread = target.size // 4, plan.tuning.depth_concat_loads
    plan.dispatch(
        "movement/pad_rows",
        {"source": source, "target": target},
        threads=ceil_div(vectors, per_thread),
        constants={"ITEMS": per_thread},
        push={
            "shape": (*target.shape[:-1], target.shape[-1] // 4)[::-1],
            "source_strides": source.strides[::-1],
            "target_strides": target.strides[::-1],
            "vectors": vectors,
            "source_width": source.shape[-1],
            "margin": (target.shape[-1] - source.shape[-1]) // 2,
        },
    )


_DEPTH_CONCATENATE = DepthConcatenate()


def depth_concat(inputs: Iterable[ArrayLike]) -> Array:
    """Joins (C, H, W) or (N, C, H, W) inputs along C. Smaller planes are centred on zeros."""
    return apply(_DEPTH_CONCATENATE, *operand_list("depth_concat", inputs))
