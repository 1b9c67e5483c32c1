"""The methods that select or overwrite elements."""

import math
from collections.abc import Iterator
from typing import Any

from gcops.core.arguments import check_choice
from gcops.core.array import Array, ArrayLike, is_number, operand
from gcops.core.dtypes import BOOL, INT64, NumpyArray, check_kind
from gcops.core.errors import IndexShapeError, ShapeError
from gcops.core.promotion import integer_operand
from gcops.core.shapes import Shape, as_axis
from gcops.ops.conversion import converted
from gcops.ops.creation import arange, asarray
from gcops.ops.elementwise.cast import astype
from gcops.ops.elementwise.compare import clip
from gcops.ops.indexing import gather, nonzero
from gcops.ops.methods.results import delivered
from gcops.ops.movement import repeat
from gcops.ops.movement.reshape import Reshape
from gcops.ops.movement.views import FULL_SLICE


class Flat:
    """`x.flat`: the elements in row-major order, to iterate over, index and assign to."""

    def __init__(self, base: Array) -> None:
        self.base = base

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Array]:
        return iter(self.base.flatten())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumpyArray:
        return self.base.__array__(dtype, copy).ravel()

    def __getitem__(self, key: Any) -> Array:
        return self.base.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        """Values repeat if they are too few."""
        x, values = self.base, converted("assign", value, self.base.dtype)
        vector = x.reshape(-1)
        if values.size:
            vector[key] = values if values.size == 1 else _cycled(values, vector[key].shape, x)
        if Reshape(-1).view(x.info) is None:  # so that was a copy
            x[...] = vector.reshape(x.shape)

    def __delitem__(self, key: Any) -> None:
        del self.base[key]


class SelectingMethods(Array):
    @property
    def flat(self) -> Flat:
        """The elements as a vector, through which they can be written in any layout."""
        return Flat(self)

    @flat.setter
    def flat(self, value: ArrayLike) -> None:
        Flat(self)[:] = value

    def fill(self, value: ArrayLike) -> None:
        """Sets every element, in place."""
        if not is_number(value) and (given := operand(value)).size != 1:
            raise ShapeError(f"fill: needs one value, got shape {given.shape}")
        self[...] = value

    def take(
        self,
        indices: ArrayLike,
        axis: int | None = None,
        out: Array | None = None,
        mode: str = "raise",
    ) -> Array:
        """The slices at `indices` along an axis, or with none, the elements."""
        extent = self.size if axis is None else self.shape[as_axis("take", axis, self.ndim)]
        indices = _in_range("take", self, indices, extent, mode)
        return delivered("take", gather.take(self, indices, axis), out)

    def put(self, indices: ArrayLike, values: ArrayLike, mode: str = "raise") -> None:
        """`x.flat[indices] = values`."""
        self.flat[_in_range("put", self, indices, self.size, mode)] = values

    def compress(
        self, condition: ArrayLike, axis: int | None = None, out: Array | None = None
    ) -> Array:
        """The slices along an axis for which `condition` holds. It may be shorter than the axis."""
        x = self.reshape(-1) if axis is None else self
        axis = 0 if axis is None else as_axis("compress", axis, x.ndim)
        mask, before = operand(condition), [FULL_SLICE] * axis
        if mask.ndim != 1 or mask.shape[0] > x.shape[axis]:
            raise IndexShapeError(
                f"compress: needs a vector of up to {x.shape[axis]} conditions, got {mask.shape}"
            )
        x = x[*before, : mask.shape[0]]
        return delivered("compress", x[*before, converted("compress", mask, BOOL)], out)

    def repeat(self, repeats: ArrayLike, axis: int | None = None) -> Array:
        """Each slice along an axis, or with none each element, a number of times."""
        return repeat.repeat(self, repeats, axis)

    def nonzero(self) -> tuple[Array, ...]:
        """For each axis, the coordinates of the elements that are not zero. This waits."""
        return nonzero.nonzero(self)


def _device(x: Array) -> Any:
    return getattr(x, "device", None)


def _cycled(values: Array, shape: Shape, beside: Array) -> Array:
    if values.shape == shape:
        return values
    positions = arange(math.prod(shape), device=_device(beside)) % values.size
    return gather.take(asarray(values, _device(beside)), positions.reshape(shape))


def _in_range(name: str, x: Array, indices: ArrayLike, extent: int, mode: str) -> ArrayLike:
    """With NumPy's `mode` "wrap" or "clip", no index is out of range."""
    check_choice(name, "mode", mode, ("raise", "wrap", "clip"))
    if mode == "raise":
        return indices
    array = asarray(integer_operand(indices), _device(x))
    check_kind(name, array.dtype, "iu")
    array = astype(array, INT64)
    return array % extent if mode == "wrap" else clip(array, 0, extent - 1)
