"""Views that move, remove or match up axes."""

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError, LimitError, ShapeError
from gcops.core.shapes import ShapeLike, as_axes, as_axis, as_int, as_ints, broadcast
from gcops.core.tensor_info import TensorInfo
from gcops.ops.movement.views import MAX_PARTS, Viewing, broadcast_to, permute_dims, slice_axis
from gcops.runtime.memoization import memoized

__all__ = ["Diagonal", "broadcast_arrays", "diagonal", "moveaxis", "unstack"]


class Diagonal(Viewing):
    """Of each matrix in the last two axes. Those above the main one have a positive `offset`."""

    offset: int = 0

    def view(self, x: TensorInfo) -> TensorInfo:
        offset = as_int(self.name, "offset", self.offset)
        if x.ndim < 2:
            raise ShapeError(f"{self.name}: needs at least 2 dimensions, got shape {x.shape}")
        (*outer, rows, columns), (*strides, down, across) = x.shape, x.strides
        top, left = max(-offset, 0), max(offset, 0)
        shape = (*outer, max(min(rows - top, columns - left), 0))
        start = x.offset + top * down + left * across if all(shape) else 0
        return x.strided(shape, (*strides, down + across), start)

    def reference(self, x: NumpyArray) -> NumpyArray:
        limit = sum(x.shape[-2:])  # NumPy takes a C int
        return np.diagonal(x, min(max(self.offset, -limit), limit), -2, -1)


@memoized
def diagonal(x: ArrayLike, offset: int = 0) -> Array:
    """A view of each matrix's diagonal. A positive `offset` picks one above the main diagonal."""
    return apply(Diagonal(as_int("diagonal", "offset", offset)), operand(x))


@memoized
def moveaxis(x: ArrayLike, source: ShapeLike, destination: ShapeLike) -> Array:
    """A view with some axes in new places. The others keep their order."""
    x = operand(x)
    sources, places = (
        as_axes("moveaxis", as_ints("moveaxis", "axis", axes), x.ndim)
        for axes in (source, destination)
    )
    if len(sources) != len(places):
        raise ArgumentError(
            f"moveaxis: needs a destination for each source, got {source} and {destination}"
        )
    moved = dict(zip(places, sources, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in sources)
    return permute_dims(x, [moved[n] if n in moved else next(others) for n in range(x.ndim)])


@memoized
def unstack(x: ArrayLike, axis: int = 0) -> tuple[Array, ...]:
    """Views of the slices along `axis`: the inverse of stack."""
    x = operand(x)
    axis = as_axis("unstack", axis, x.ndim)
    if x.shape[axis] > MAX_PARTS:
        raise LimitError(f"unstack: makes {MAX_PARTS:,} parts at most, got {x.shape[axis]:,}")
    return tuple(slice_axis(x, axis, n) for n in range(x.shape[axis]))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """Views of the arrays, all in the shape that they broadcast to."""
    inputs = [operand(x) for x in arrays]
    shape = broadcast("broadcast_arrays", (), *(x.shape for x in inputs))
    return tuple(broadcast_to(x, shape) for x in inputs)
