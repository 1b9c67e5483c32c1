"""The methods that rearrange, convert or copy elements."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.arguments import check_choice
from gcops.core.array import Array
from gcops.core.dtypes import as_dtype
from gcops.core.errors import ArgumentError, DTypeError
from gcops.core.shapes import Shape, ShapeLike, as_axis, as_ints
from gcops.core.tensor_info import is_broadcast
from gcops.ops import creation
from gcops.ops.elementwise import cast
from gcops.ops.movement import axes, reshape, views

CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


class LayoutMethods(Array):
    @property
    def T(self) -> Array:  # type: ignore[override]  # noqa: N802
        """A view with the axes in reverse."""
        return views.permute_dims(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> Array:  # type: ignore[override]  # noqa: N802
        """A view with the last two axes swapped."""
        return views.matrix_transpose(self)

    def transpose(self, *axes: Any) -> Array:
        """A view with the axes in a given order, or in reverse."""
        order = _unpacked(axes) if axes else None
        return self.T if order is None else views.permute_dims(self, order)

    def swapaxes(self, axis1: int, axis2: int) -> Array:
        """A view with two axes swapped."""
        a, b = (as_axis("swapaxes", axis, self.ndim) for axis in (axis1, axis2))
        return views.permute_dims(self, [{a: b, b: a}.get(n, n) for n in range(self.ndim)])

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
        """A view where strides allow, else a copy. `copy` demands one or the other."""
        check_choice("reshape", "order", order, ("C", "F", "A"))
        extents = as_ints("reshape", "each extent", _unpacked(shape))
        if order == "F" or _axes_in("reshape", self, order) != tuple(range(self.ndim)):
            return self.T.reshape(extents[::-1], copy=copy).T
        if copy is not None and not copy and reshape.Reshape(extents).view(self.info) is None:
            raise ArgumentError(
                f"reshape: only a copy of {self.info} has shape {extents}, got copy=False"
            )
        return reshape.reshape(creation.copy(self) if copy else self, extents)

    def ravel(self, order: str = "C") -> Array:
        """The elements as a contiguous vector: a view if they are one already, else a copy."""
        x = _permuted(self, _axes_in("ravel", self, order))
        return x.reshape(-1, copy=None if x.info.is_dense else True)

    def flatten(self, order: str = "C") -> Array:
        """A copy, as a vector."""
        return _permuted(self, _axes_in("flatten", self, order)).reshape(-1, copy=True)

    def squeeze(self, axis: ShapeLike | None = None) -> Array:
        """A view without some of the axes of extent 1, or without all."""
        return reshape.squeeze(self, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
        """A view of the diagonals in two axes, which is its last axis."""
        return axes.diagonal(axes.moveaxis(self, (axis1, axis2), (-2, -1)), offset)

    def view(self, dtype: DTypeLike | None = None) -> Array:
        """The same memory, as another dtype of the same size if one is given."""
        return self[...] if dtype is None else cast.bitcast(self, dtype)

    def astype(
        self, dtype: DTypeLike, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
    ) -> Array:
        """A copy in `dtype`. With `copy=False`, a tensor of that dtype is returned as it is."""
        target = as_dtype(dtype)
        check_choice("astype", "casting", casting, CASTINGS)
        if casting != "unsafe" and not np.can_cast(self.dtype, target, casting):
            raise DTypeError(f"astype: {self.dtype} to {target} is not {casting!r}")
        if target == self.dtype:
            return self.copy(order) if copy else self
        return _stored_in("astype", self, order, lambda x: cast.astype(x, target))

    def copy(self, order: str = "C") -> Array:
        """A tensor with memory of its own. It is row-major, unless `order` asks for columns."""
        return _stored_in("copy", self, order, creation.copy)

    def to_device(self, device: Any, /, *, stream: None = None) -> Array:
        """This tensor if it is on `device`, and otherwise a copy there."""
        if stream is not None:
            raise ArgumentError(f"to_device: gcops has no streams, got {stream!r}")
        return creation.asarray(self, device)


def _unpacked(arguments: tuple[Any, ...]) -> Any:
    """NumPy takes `f(2, 3)` for `f((2, 3))`."""
    return arguments[0] if len(arguments) == 1 else arguments


def _axes_in(name: str, x: Array, order: str) -> Shape:
    """The axes from the slowest to the fastest, in one of NumPy's orders."""
    check_choice(name, "order", order, ("C", "F", "A", "K"))
    if order == "K" and not is_broadcast(x.info):
        return x.info.memory_order
    backwards = tuple(range(x.ndim))[::-1]
    is_column_major = order == "A" and not x.info.is_dense and x.info.permuted(backwards).is_dense
    return backwards if order == "F" or is_column_major else backwards[::-1]


def _permuted(x: Array, axes: Shape) -> Array:
    return x if axes == tuple(range(x.ndim)) else views.permute_dims(x, axes)


def _stored_in(name: str, x: Array, order: str, make: Callable[[Array], Array]) -> Array:
    """`make(x)`, which is row-major unless `order` asks for columns."""
    axes = _axes_in(name, x, "C" if order == "K" else order)
    return _permuted(make(_permuted(x, axes)), axes)
