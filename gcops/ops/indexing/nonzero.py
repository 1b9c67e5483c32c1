"""Nonzero, by stream compaction: a prefix sum of flags gives each coordinate its position."""

from collections.abc import Sequence

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply, read_extents
from gcops.core.dtypes import BOOL, INT32, INT64, NumpyArray
from gcops.core.errors import ArgumentError, ShapeError
from gcops.core.operator import Operator
from gcops.core.shapes import as_int
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.cast import astype
from gcops.ops.movement.reshape import reshape
from gcops.ops.reduction import reduce
from gcops.ops.reduction.scan import cumulative_sum

__all__ = ["Nonzero", "nonzero"]

WRONG_COUNT = "count is not the number of elements that are not zero"


class Nonzero(Operator):
    """The int64 coordinates, in (rank, count), of the `count` elements that are not zero."""

    count: int

    def infer(self, x: TensorInfo) -> TensorInfo:
        if x.ndim == 0:
            raise ShapeError("nonzero: needs at least 1 dimension, got shape ()")
        if as_int(self.name, "count", self.count, minimum=0) > x.size:
            raise ArgumentError(f"nonzero: {WRONG_COUNT}")
        return dense_info((x.ndim, self.count), INT64)

    def reference(self, x: NumpyArray) -> NumpyArray:
        if self.count not in (0, np.count_nonzero(x)):
            raise ArgumentError(f"nonzero: {WRONG_COUNT}")
        return np.stack(np.nonzero(x))[:, : self.count]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        with plan.active():
            prefix_sums = plan.view_of(cumulative_sum(reshape(_flags(x), -1)))
        plan.dispatch(
            "indexing/nonzero",
            {"prefix_sums": prefix_sums, "coordinates": output},
            threads=x.size,
            constants={"RANK": x.ndim},
            push={"size": x.size, "found": self.count, "shape": x.shape},
            fault=WRONG_COUNT,
        )


def _flags(x: Array) -> Array:
    return astype(astype(x, BOOL), INT32)


def coordinates(x: Array) -> Array:
    """`nonzero` as one tensor."""
    return apply(Nonzero(*read_extents(reduce.sum(_flags(x)))), x)


def nonzero(x: ArrayLike) -> tuple[Array, ...]:
    """For each axis, the int64 coordinates of the elements that are not zero, in row-major order.

    Their number decides the shape, so this waits for the device.
    """
    return tuple(coordinates(operand(x)))
