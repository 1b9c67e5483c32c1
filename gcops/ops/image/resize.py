"""Resize, with the meaning and the names of ONNX's options."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, check_kind, scalar_of
from gcops.core.errors import ArgumentError, LimitError, ShapeError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import Shape, ShapeLike, as_axes, as_ints
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.ufunc import as_float
from gcops.ops.image.resize_kernel import filter_axes, pick_axes
from gcops.ops.image.resize_taps import COORDINATES, ROUNDINGS, Stretch, Taps, cubic
from gcops.ops.movement.pad import check_tables, fill_outside

__all__ = ["Resize", "resize"]

MAX_TAPS = 1 << 15  # one thread loops over them
SCALE_PRECISION = 2**-24


class Resize(Operator):
    """Takes `sizes` or `scales`, for `axes`, which are the last ones by default.

    `aspect` "not_larger" or "not_smaller" gives all axes one scale, with `sizes` as bounds. With
    the coordinates "tf_crop_and_resize", `region` has a (start, end) between 0 and 1 for each axis,
    and what falls outside the input is `fill`.
    """

    sizes: Shape | None = None
    scales: tuple[float, ...] | None = None
    axes: Shape | None = None
    mode: str = "linear"
    coordinates: str = "half_pixel"
    antialias: bool = False
    aspect: str = "stretch"
    rounding: str = "round_prefer_floor"
    cubic_coefficient: float = -0.75
    exclude_outside: bool = False
    region: tuple[tuple[float, float], ...] | None = None
    fill: float = 0
    layout = Layout.ANY

    def infer(self, x: TensorInfo) -> TensorInfo:
        for option, choices in (
            ("mode", ("nearest", "linear", "cubic")),
            ("coordinates", COORDINATES),
            ("aspect", ("stretch", "not_larger", "not_smaller")),
            ("rounding", ROUNDINGS),
        ):
            if (choice := getattr(self, option)) not in choices:
                raise ArgumentError(f"resize: {option} is one of {choices}, got {choice!r}")
        scalar_of(self.name, self.fill, x.dtype)
        stretches = self._stretches(x.shape)
        shape = tuple(stretches[n].after if n in stretches else k for n, k in enumerate(x.shape))
        if all(shape) and not x.size:
            raise ShapeError(f"resize: needs elements to make {shape} from, got shape {x.shape}")
        check_tables(self.name, [stretch.after for stretch in stretches.values()])
        if self.mode != "nearest":
            check_kind(self.name, x.dtype, "f")
            for stretch in stretches.values() if all(shape) else ():
                if (taps := stretch.tap_count(self.mode, self.antialias)) > MAX_TAPS:
                    raise LimitError(
                        f"resize: a filter has {MAX_TAPS:,} taps at most, got {taps:,}"
                    )
        return dense_info(shape, x.dtype)

    def _stretches(self, shape: Shape) -> dict[int, Stretch]:
        """By axis, for those that change."""
        targets = self.scales if self.sizes is None else self.sizes
        if targets is None or None not in (self.sizes, self.scales):
            raise ArgumentError("resize: needs either sizes or scales")
        axes = as_axes(
            self.name, range(-len(targets), 0) if self.axes is None else self.axes, len(shape)
        )
        regions = [(0.0, 1.0)] * len(axes) if self.region is None else list(self.region)
        if len(targets) != len(axes) or np.shape(regions)[:1] != (len(axes),):
            raise ShapeError(
                f"resize: needs one of {targets} and {regions} for each axis of {axes}"
            )
        if not np.isfinite(regions).all():
            raise ArgumentError(f"resize: needs a finite region, got {self.region}")

        extents = [shape[axis] for axis in axes]
        stretches = self._by_scales(extents) if self.sizes is None else self._by_sizes(extents)
        return {
            axis: stretch._replace(region=region)
            for axis, stretch, region in zip(axes, stretches, regions, strict=True)
            if stretch.over != stretch.under or tuple(region) != (0, 1)
        }

    def _by_scales(self, extents: list[int]) -> list[Stretch]:
        stretches: list[Stretch] = []
        for extent, given in zip(extents, self.scales or (), strict=True):
            if not 0 < (scale := as_float(self.name, "each scale", given)) < math.inf:
                raise ArgumentError(f"resize: scales must be positive numbers, got {self.scales}")
            # Scales are often float32, in which 0.7 is a little less, yet takes 10 elements to 7.
            exact = extent * scale
            whole = math.isclose(exact, round(exact), rel_tol=SCALE_PRECISION)
            stretches.append(Stretch(extent, round(exact) if whole else int(exact), scale, 1))
        return stretches

    def _by_sizes(self, extents: list[int]) -> list[Stretch]:
        sizes = as_ints(self.name, "each size", self.sizes, minimum=0)
        scales = list(zip(sizes, extents, strict=True))
        if self.aspect == "stretch" or not all(extents):
            return [Stretch(extent, size, size, extent) for size, extent in scales]
        choose = min if self.aspect == "not_larger" else max
        over, under = choose(scales, key=lambda scale: scale[0] / scale[1], default=(1, 1))
        return [Stretch(n, (2 * n * over + under) // (2 * under), over, under) for n in extents]

    def _taps(self, stretch: Stretch) -> Taps:
        count = stretch.tap_count(self.mode, self.antialias)
        positions = stretch.positions(self.coordinates).clip(-1, stretch.before)[:, None]
        places = np.floor(positions) + np.arange(1 - count // 2, 1 + count // 2)
        weights = self._kernel(abs(places - positions) * stretch.squeeze(self.antialias))
        if self.exclude_outside:
            weights *= (places >= 0) & (places < stretch.before)
        totals = weights.sum(axis=1, keepdims=True)
        return Taps(places[:, 0].astype(int), weights / np.where(totals, totals, 1))

    def _kernel(self, distance: NumpyArray) -> NumpyArray:
        if self.mode == "cubic":
            return cubic(distance, self.cubic_coefficient)
        return np.asarray(np.maximum(1 - distance, 0))

    def _inside(self, stretch: Stretch) -> NumpyArray:
        positions = stretch.positions(self.coordinates)
        crops = self.coordinates == "tf_crop_and_resize"
        return (positions >= 0) & (positions <= stretch.before - 1) | (not crops)

    def reference(self, x: NumpyArray) -> NumpyArray:
        shape, stretches = self.infer(dense_info(x.shape, x.dtype)).shape, self._stretches(x.shape)
        if not all(shape):
            return np.empty(shape)
        for axis, stretch in stretches.items():
            if self.mode == "nearest":
                x = np.take(x, stretch.nearest(self.coordinates, self.rounding), axis)
                continue
            starts, weights = self._taps(stretch)
            lines = np.moveaxis(x, axis, -1).astype(np.float64)
            taken = np.take(lines, starts[:, None] + np.arange(weights.shape[1]), -1, mode="clip")
            x = np.moveaxis((taken * weights).sum(-1), -1, axis)
        for axis, stretch in stretches.items():
            np.moveaxis(x, axis, 0)[~self._inside(stretch)] = self.fill
        return x

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        (x,) = inputs
        return output.stored_in_order(x.memory_order) if all(x.strides) else output

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        stretches = self._stretches(x.shape)
        if self.mode == "nearest" or not stretches:
            tables = {n: s.nearest(self.coordinates, self.rounding) for n, s in stretches.items()}
            pick_axes(plan, x, tables, output)
        else:
            filter_axes(plan, x, {n: self._taps(s) for n, s in stretches.items()}, output)
        for axis, stretch in stretches.items():
            inside, fill = self._inside(stretch), scalar_of(self.name, self.fill, x.dtype)
            fill_outside(plan, output, axis, int(inside.argmax()), int(inside.sum()), fill)


def resize(
    x: ArrayLike,
    sizes: ShapeLike | None = None,
    *,
    scales: float | Sequence[float] | None = None,
    axes: ShapeLike | None = None,
    mode: str = "linear",
    coordinates: str = "half_pixel",
    antialias: bool = False,
) -> Array:
    """Resamples the last axes, or `axes`, to `sizes` or by `scales`.

    `mode` is "nearest", or for floats, "linear" or "cubic". `coordinates` is "half_pixel",
    "align_corners", "asymmetric" or another of ONNX's. `gcops.ops.Resize` has the rarer options.
    """
    op = Resize(_tuple(sizes), _tuple(scales), _tuple(axes), mode, coordinates, bool(antialias))
    return apply(op, operand(x))


def _tuple(values: Any) -> Any:
    return None if values is None else tuple(np.ravel(values).tolist())
