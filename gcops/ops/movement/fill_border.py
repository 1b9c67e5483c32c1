"""Border fill: writes the padding around every plane."""

import math
from collections.abc import Sequence

import numpy as np

from gcops.core.arguments import check_choice
from gcops.core.array import Array, ArrayLike, HostArray, operand
from gcops.core.backend import apply
from gcops.core.capabilities import check_allocatable
from gcops.core.dtypes import NumpyArray, bit_words, scalar_of
from gcops.core.errors import ArgumentError, DTypeError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import merge_axes
from gcops.core.tensor_info import Border, TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan

__all__ = ["FillBorder", "fill_border"]

MODES = ("constant", "replicate", "undefined")


class FillBorder(Operator):
    """In place. `border` defaults to all of the tensor's padding."""

    mode: str = "constant"
    value: float = 0
    border: int | Border | None = None

    layout = Layout.ANY
    takes_storage_dtypes = True
    foldable = False
    writes = (0,)

    def _border(self, padding: Border) -> Border:
        return padding if self.border is None else Border.of(self.border)

    def infer(self, x: TensorInfo) -> TensorInfo:
        border = self._border(x.padding)
        check_choice(self.name, "mode", self.mode, MODES)
        if not x.padding.covers(border):
            raise ShapeError(f"fill_border: {border} is wider than the padding, {x.padding}")
        if self.mode == "constant":
            scalar = scalar_of(self.name, self.value, x.dtype)
            if np.isinf(scalar) and scalar.item() != self.value:
                raise DTypeError(f"fill_border: {x.dtype} can't hold the value {self.value!r}")
        if self.mode == "replicate" and border and 0 in x.shape[-2:]:
            raise ShapeError(f"fill_border: replicate needs planes with elements, got {x.shape}")
        return x

    def reference(self, x: NumpyArray) -> NumpyArray:
        """`x` with the border around it, since a NumPy array has no padding to write."""
        border = Border.of(self.border)
        (padded,) = self.validate(TensorInfo(x.shape, x.dtype, border))
        check_allocatable(padded)
        if not border:
            return x.copy()
        widths = [(0, 0)] * (x.ndim - 2)
        widths += [(border.top, border.bottom), (border.left, border.right)]
        if self.mode == "replicate":
            return np.pad(x, widths, mode="edge")
        value = self.value if self.mode == "constant" else 0
        return np.pad(x, widths, constant_values=scalar_of(self.name, value, x.dtype))

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,) = inputs
        border = self._border(x.padding)
        if border and self.mode != "undefined":
            value = scalar_of(self.name, self.value, x.dtype) if self.mode == "constant" else None
            fill_plane_borders(plan, x.seen_as(x.info.bordered(border)), border, value)


def fill_plane_borders(plan: Plan, planes: View, border: Border, value: NumpyArray | None) -> None:
    """Sets the outer `border` of `planes` to `value`, or with None, to the nearest element."""
    *leading, height, width = planes.shape
    if border and not plan.fits(planes):
        _fill_by_copies(plan, planes, border, value)
        return

    inner = width - border.left - border.right, height - border.top - border.bottom
    counts, (plane_strides,) = merge_axes(tuple(leading), [planes.strides[:-2]])
    count = math.prod(leading) * (height * width - math.prod(inner))
    plan.dispatch(
        "movement/fill_border",
        {"planes": planes if count else None},
        name="fill_border",
        threads=count,
        constants={"REPLICATE": value is None},
        push={
            "outer_size": (width, height),
            "inner_corner": (border.left, border.top),
            "inner_size": inner,
            "fill_bits": () if value is None else bit_words(value),
            "strides": (planes.strides[-1], planes.strides[-2]) if count else (),
            "plane_strides": plane_strides[::-1] if count else (),
            "inner_planes": counts[-1],
            "count": count,
        },
    )


def _fill_by_copies(plan: Plan, planes: View, border: Border, value: NumpyArray | None) -> None:
    """For planes past one binding. The sides come first, so that the rows include the corners."""
    rows, columns = planes.ndim - 2, planes.ndim - 1
    middle = planes.sliced(rows, border.top, planes.shape[rows] - border.top - border.bottom)
    for view, axis, before, after in (
        (middle, columns, border.left, border.right),
        (planes, rows, border.top, border.bottom),
    ):
        end = view.shape[axis] - after
        for start, count, edge in ((0, before, before), (end, after, end - 1)):
            strip = view.sliced(axis, start, count)
            source = view.sliced(axis, edge, 1) if value is None else plan.constant(value)
            plan.copy(source.broadcast_to(strip.shape), strip, "fill_border")


def fill_border(
    t: Array, mode: str = "constant", value: float = 0, border: int | Border | None = None
) -> Array:
    """Writes the padding of `t` in place, and returns `t`.

    `gcops.reference.fill_border` returns a new array, with the border around it.
    """
    if not isinstance(t, Array):
        raise ArgumentError(
            "fill_border: writes in place, so it needs a Tensor: gcops.asarray(x, padding=...)"
        )
    apply(FillBorder(mode, value, border), t)
    return t


def fill_border_reference(
    t: ArrayLike, mode: str = "constant", value: float = 0, border: int | Border | None = None
) -> Array:
    """NumPy arrays have no padding to write, so this returns a larger array."""
    border = getattr(t, "padding", None) if border is None else border
    return HostArray(FillBorder(mode, value, border).reference(operand(t).numpy()))
