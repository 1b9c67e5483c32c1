"""Concat, stack and tile."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gcops.core.array import Argument, Array, ArrayLike, WeakList, operand
from gcops.core.backend import apply
from gcops.core.dtypes import DType, NumpyArray, common_dtype
from gcops.core.errors import ArgumentError, GcopsError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.promotion import array_operands, is_weak, promote_types
from gcops.core.shapes import MAX_RANK, Shape, ShapeLike, as_axis, as_int, as_ints, replaced
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.composite import Composite
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.cast import Astype, astype
from gcops.ops.movement.concat_kernel import Piece, copy_pieces
from gcops.ops.movement.reshape import expand_dims, reshape
from gcops.ops.movement.views import broadcast_to
from gcops.runtime.memoization import memoized

__all__ = ["Concat", "Tile", "concat", "stack", "tile"]


class Concat(Operator):
    """One or more inputs, whose shapes differ only along `axis`."""

    axis: int = 0
    layout = Layout.ANY
    takes_storage_dtypes = True

    def infer(self, first: TensorInfo, *rest: TensorInfo) -> TensorInfo:
        inputs = first, *rest
        dtype = common_dtype(self.name, *(x.dtype for x in inputs))
        axis = as_axis(self.name, self.axis, first.ndim)
        for n, x in enumerate(inputs):
            if x.ndim != first.ndim or replaced(x.shape, axis) != replaced(first.shape, axis):
                raise ShapeError(
                    f"concat: shapes may differ only along axis {axis}; "
                    f"input 0 is {first.shape} and input {n} is {x.shape}"
                )
        return dense_info(replaced(first.shape, axis, sum(x.shape[axis] for x in inputs)), dtype)

    def reference(self, *inputs: NumpyArray, **_: Any) -> NumpyArray:
        return np.concatenate(inputs, self.axis)

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        # The stride of an axis of extent 1, or of a broadcast one, implies no memory order.
        ordered_axes = [n for n, extent in enumerate(output.shape) if extent > 1]
        orders = {
            tuple(n for n in x.memory_order if n in ordered_axes)
            for x in inputs
            if all(x.shape[n] > 1 and x.strides[n] for n in ordered_axes)
        }
        if len(orders) != 1:
            return output
        rest = [n for n in range(output.ndim) if n not in ordered_axes]
        return output.stored_in_order([*rest, *orders.pop()])

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (output,) = outputs
        axis, start, pieces = self.axis % output.ndim, 0, []
        for x in inputs:
            pieces.append(Piece(x, output.sliced(axis, start, x.shape[axis])))
            start += x.shape[axis]
        copy_pieces(plan, pieces, output)


class PromotedConcat(Composite):
    """A concat of mixed dtypes. Each input is converted straight into its part of the output."""

    axis: int
    dtype: DType
    name = "concat"
    takes_complex = True

    def compose(self, *inputs: Array, **_: Any) -> Array:
        return apply(Concat(self.axis), *(astype(x, self.dtype) for x in inputs))

    def reference(self, *inputs: NumpyArray, **_: Any) -> NumpyArray:
        return np.concatenate([x.astype(self.dtype) for x in inputs], self.axis)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (output,) = outputs
        axis, start = self.axis % output.ndim, 0
        for x in inputs:
            plan.call(Astype(self.dtype), x, outputs=[output.sliced(axis, start, x.shape[axis])])
            start += x.shape[axis]


class Stack(Composite):
    """A stack as one operator, which saves an eager call for each input."""

    axis: int
    takes_storage_dtypes = True
    takes_complex = True

    def compose(self, *inputs: Array, **_: Any) -> Array:
        return concat([expand_dims(x, self.axis) for x in inputs], self.axis)

    def reference(self, *inputs: NumpyArray, **_: Any) -> NumpyArray:
        return np.stack(inputs, self.axis)


class Tile(Composite):
    """The shorter of the shape and `repetitions` is extended with leading ones."""

    repetitions: Shape
    takes_storage_dtypes = True
    takes_complex = True

    def compose(self, x: Array) -> Array:
        counts = as_ints(self.name, "each count", self.repetitions, minimum=0)
        counts = (1,) * (x.ndim - len(counts)) + counts
        shape = (1,) * (len(counts) - x.ndim) + x.shape
        for axis in reversed(range(len(shape))):
            if counts[axis] != 1:
                outer, inner = math.prod(shape[:axis]), math.prod(shape[axis:])
                x = broadcast_to(reshape(x, (outer, 1, inner)), (outer, counts[axis], inner))
                shape = replaced(shape, axis, shape[axis] * counts[axis])
        return reshape(x, shape)

    def reference(self, x: NumpyArray) -> NumpyArray:
        return np.tile(x, self.repetitions)


def operand_list(name: str, arrays: Iterable[ArrayLike], promoting: bool = False) -> list[Array]:
    # A program gets a list of NumPy arrays of one shape as one array.
    is_array = isinstance(arrays, Array | np.ndarray) and not isinstance(arrays, Argument)
    if not isinstance(arrays, Iterable) or is_array:
        raise ArgumentError(f"{name}: needs a list of tensors, got {type(arrays).__name__}")
    inputs: list[Any] = list(arrays)
    kinds = set(map(type, inputs))
    if all(issubclass(x, Array) and not issubclass(x, (Argument, WeakList)) for x in kinds):
        return inputs  # with no Python call for each of what may be hundreds
    for n, x in enumerate(inputs):
        try:
            inputs[n] = x if promoting and is_weak(x) else operand(x)
        except GcopsError as error:
            raise type(error)(f"{name}: input {n} ({type(x).__name__}): {error}") from None
    return array_operands(name, inputs) if promoting else inputs


def concat(arrays: Iterable[ArrayLike], axis: int | None = 0) -> Array:
    """Joins tensors along an axis that they have. With no axis, they are flattened first."""
    inputs = operand_list("concat", arrays, promoting=True)
    if axis is None:
        inputs, axis = [reshape(x, -1) for x in inputs], 0
    axis, dtypes = as_int("concat", "axis", axis), [x.info.dtype for x in inputs]
    if dtypes and dtypes.count(dtypes[0]) < len(dtypes):
        return apply(PromotedConcat(axis, promote_types("concat", *dtypes)), *inputs)
    return apply(Concat(axis), *inputs)


def stack(arrays: Iterable[ArrayLike], axis: int = 0) -> Array:
    """Joins tensors of one shape along a new axis."""
    inputs = operand_list("stack", arrays, promoting=True)
    shapes = [x.info.shape for x in inputs]
    if not shapes or shapes.count(shapes[0]) < len(shapes):
        shapes = list(dict.fromkeys(shapes))
        raise ShapeError(f"stack: needs one or more tensors of one shape, got shapes {shapes}")
    op = Stack(as_axis("stack", axis, inputs[0].ndim + 1))
    # A short stack may be of extents, which a trace follows only through a concat.
    return apply(op, *inputs) if len(inputs) > MAX_RANK else op.compose(*inputs)


@memoized
def tile(x: ArrayLike, repetitions: ShapeLike) -> Array:
    """`x` repeated as a whole, a number of times along each axis."""
    return apply(Tile(as_ints("tile", "each count", repetitions)), operand(x))
