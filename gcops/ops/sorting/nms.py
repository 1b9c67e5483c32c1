"""Greedy non-maximum suppression, for ONNX."""

from collections.abc import Sequence

import numpy as np

from gcops.core.dims import is_dim
from gcops.core.dtypes import FLOAT32, HALVES, INT32, NumpyArray, check_kind
from gcops.core.errors import DTypeError, ShapeError
from gcops.core.operator import Operator, SplitAxes
from gcops.core.shapes import ceil_div
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.spirv.shader import ITERATION

MAX_TILE = 256  # boxes; a workgroup has a thread for each


class Suppress(Operator):
    """Which candidates survive: those that no earlier survivor overlaps by more than `limit`.

    `boxes` is (batches, count, 4), as two opposite corners. `order` is (batches, classes, count),
    and lists each class's boxes, best first. `eligible` and the result are int32 flags like it.
    """

    def infer(
        self, boxes: TensorInfo, order: TensorInfo, eligible: TensorInfo, limit: TensorInfo
    ) -> TensorInfo:
        check_kind(self.name, order.dtype, "iu")
        if not {boxes.dtype, limit.dtype} <= {*HALVES, FLOAT32} or eligible.dtype != INT32:
            raise DTypeError(
                f"{self.name}: needs a limit and boxes of 16- or 32-bit floats, and int32 flags; "
                f"got {limit.dtype}, {boxes.dtype} and {eligible.dtype}"
            )
        fitting = order.ndim == 3 and boxes.shape == (order.shape[0], order.shape[2], 4)
        if not fitting or eligible.shape != order.shape or limit.size != 1:
            raise ShapeError(
                f"{self.name}: needs (batches, count, 4) boxes, (batches, classes, count) "
                f"candidates and one limit; got {boxes.shape}, {order.shape} and {limit.shape}"
            )
        return eligible.dense()

    def reference(
        self, boxes: NumpyArray, order: NumpyArray, eligible: NumpyArray, limit: NumpyArray
    ) -> NumpyArray:
        alive = eligible.astype(bool)
        for batch, label in np.ndindex(order.shape[:2]):
            corners = boxes[batch, order[batch, label]].astype(np.float32).reshape(-1, 2, 2)
            lower, upper = corners.min(axis=1), corners.max(axis=1)
            areas, flags = (upper - lower).prod(axis=1), alive[batch, label]
            for n in range(len(flags)):
                if flags[n]:
                    sides = np.minimum(upper, upper[n]) - np.maximum(lower, lower[n])
                    both = sides.clip(min=0).prod(axis=1)
                    flags[n + 1 :] &= ~(both / (areas + areas[n] - both) > limit.ravel())[n + 1 :]
        return alive

    def split_axes(self, *inputs: TensorInfo, **_: object) -> list[SplitAxes]:
        return [(0, 0, 0, None, 0), (None, 1, 1, None, 1)]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (boxes, order, eligible, limit), (alive,) = inputs, outputs
        batches, classes, count = order.shape
        tile_size = min(MAX_TILE, plan.capabilities.max_threads)
        rows, tiles = batches * classes, ceil_div(count, tile_size)
        plan.copy(eligible, alive)

        def add_pass(tile: int, tiles_left: int) -> None:
            plan.dispatch(
                "sorting/nms",
                {"boxes": boxes, "order": order, "limit": limit, "alive": alive},
                groups=rows * tiles_left,
                loads=rows * tiles_left * tile_size**2,
                constants={"TILE": tile_size},
                push={"rows": rows, "classes": classes, "count": count, "first_tile": tile},
            )

        if is_dim(tiles):
            # Every pass gets the same grid, and its spare workgroups return at once.
            plan.repeat(tiles, lambda: add_pass(ITERATION, tiles))
        else:
            for tile in range(tiles):
                add_pass(tile, tiles - tile)
