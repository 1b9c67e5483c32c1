"""Reads and overwrites the rows that a key selects, in time that follows their number.

A row is a position on a run of axes, which are indexed as if they were merged into one.
"""

import math
from collections.abc import Sequence
from typing import Any

from gcops.core.dtypes import INT32, INT64, NumpyArray
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape, merge_axes, replaced
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.lowering.split import stand_in
from gcops.ops.indexing.gather import Take
from gcops.ops.indexing.kernels import MAX_ROWS, check_indices, is_sparse, vector_on_axis
from gcops.ops.indexing.scatter import PutAlongAxis
from gcops.ops.movement.views import FULL_SLICE


class _OnRows(Operator):
    """The indexed axes are those from `start` up to `end`."""

    start: int
    end: int

    layout = Layout.ANY
    takes_storage_dtypes = True
    takes_complex = True

    def parts(self, shape: Shape) -> tuple[Shape, Shape, Shape]:
        return shape[: self.start], shape[self.start : self.end], shape[self.end :]

    def merged(self, shape: Shape) -> Shape:
        outer, indexed, inner = self.parts(shape)
        return (*outer, math.prod(indexed), *inner)

    def selected(self, shape: Shape, indices: Shape) -> Shape:
        return replaced(self.merged(shape), self.start, *indices)

    def check(self, x: TensorInfo, indices: TensorInfo) -> None:
        is_used = all(self.selected(x.shape, indices.shape))
        check_indices(self.name, indices, self.parts(x.shape)[1], is_used)

    def in_memory(self, plan: Plan, x: View, indices: View) -> tuple[View, View] | None:
        """The memory that `x` spans, and the selected elements' places in it, both as vectors.

        That is for a few rows of a tensor whose axes only a copy of all of it could merge.
        """
        outer, rows, inner = map(math.prod, self.parts(x.shape))
        if x.info.reshaped((outer, rows, inner)) or not is_sparse(indices.size, rows):
            return None
        begin, end = (n // x.dtype.itemsize for n in x.info.span)
        elements = outer * indices.size * inner
        fits = plan.fits(stand_in((elements,), INT64))  # then the indices do too
        if not fits or x.size > MAX_ROWS or end - begin > MAX_ROWS:
            return None
        places = plan.empty((elements,), INT32)
        shape, (strides,) = merge_axes(x.shape, [x.strides])
        plan.dispatch(
            "indexing/locate_elements",
            {"indices": plan.contiguous(indices), "places": places},
            threads=elements,
            constants={"RANK": len(shape)},
            push={
                "elements": elements,
                "count": indices.size,
                "rows": rows,
                "inner": inner,
                "origin": x.info.offset - begin,
                "shape": shape[::-1],
                "strides": strides[::-1],
            },
        )
        return x.seen_as(x.info.strided((end - begin,), (1,), begin)), places


class TakeRows(_OnRows):
    """`Take`, on any number of axes."""

    name = "index"

    def infer(self, x: TensorInfo, indices: TensorInfo) -> TensorInfo:
        self.check(x, indices)
        return dense_info(self.selected(x.shape, indices.shape), x.dtype)

    def reference(self, x: NumpyArray, indices: NumpyArray) -> Any:
        return Take(self.start).reference(x.reshape(self.merged(x.shape)), indices)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x, indices), (output,) = inputs, outputs
        if located := self.in_memory(plan, x, indices):
            memory, places = located
            plan.call(Take(), memory, places.reshaped(*output.shape), outputs=outputs)
        else:
            table = plan.reshape(x, self.merged(x.shape))
            plan.call(Take(self.start), table, indices, outputs=outputs)


class PutRows(_OnRows):
    """The inverse of `TakeRows`, in place. The values broadcast, and of several the last wins."""

    name = "assign"
    foldable = False
    writes = (0,)

    def infer(self, target: TensorInfo, indices: TensorInfo, values: TensorInfo) -> TensorInfo:
        self.check(target, indices)
        return target

    def reference(self, target: NumpyArray, indices: NumpyArray, values: NumpyArray) -> NumpyArray:
        result = target.copy()
        key: Any = (*[FULL_SLICE] * self.start, indices)
        result.reshape(self.merged(target.shape))[key] = values
        return result

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        target, indices, values = inputs
        shape = self.selected(target.shape, (indices.size,))
        if not all(shape):
            return
        values = values.broadcast_to(self.selected(target.shape, indices.shape))
        if located := self.in_memory(plan, target, indices):
            memory, places = located
            values = plan.reshape(values, places.shape)
            plan.call(PutAlongAxis(), memory, places, values, outputs=[memory])
            return
        rows = plan.reshape(target, self.merged(target.shape))
        vector = vector_on_axis(plan.reshape(indices, (indices.size,)), self.start, len(shape))
        operands = rows, vector.broadcast_to(shape), plan.reshape(values, shape)
        plan.call(PutAlongAxis(None, self.start), *operands, outputs=[rows])
        if rows.buffer is not target.buffer:
            plan.copy(rows.reshaped(*target.shape), target)
