"""Resize, with the meaning and the names of ONNX's options."""

import math
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from gcops.core.arguments import as_bool, as_finite, check_choice
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, check_kind, scalar_of
from gcops.core.errors import ArgumentError, LimitError, ShapeError
from gcops.core.operator import Layout, Operator, in_memory_order_of
from gcops.core.shapes import Shape, ShapeLike, as_axes, as_ints, is_sequence
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.image.resize_kernel import resize_filtered, resize_nearest
from gcops.ops.image.resize_taps import COORDINATES, ROUNDINGS, AxisScale, Taps, cubic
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
            check_choice(self.name, option, getattr(self, option), choices)
        for option in ("antialias", "exclude_outside"):
            as_bool(self.name, option, getattr(self, option))
        as_finite(self.name, "cubic_coefficient", self.cubic_coefficient)
        scalar_of(self.name, self.fill, x.dtype)
        axis_scales = self._axis_scales(x.shape)
        shape = tuple(
            axis_scales[n].output_size if n in axis_scales else k for n, k in enumerate(x.shape)
        )
        if all(shape) and not x.size:
            raise ShapeError(f"resize: needs elements to make {shape} from, got shape {x.shape}")
        check_tables(self.name, [scale.output_size for scale in axis_scales.values()])
        if self.mode != "nearest":
            check_kind(self.name, x.dtype, "f")
            for scale in axis_scales.values():
                if all(shape) and (taps := scale.tap_count(self.mode, self.antialias)) > MAX_TAPS:
                    raise LimitError(
                        f"resize: a filter has {MAX_TAPS:,} taps at most, got {taps:,}"
                    )
        return dense_info(shape, x.dtype)

    def _axis_scales(self, shape: Shape) -> dict[int, AxisScale]:
        """The axes that change, each with its scale."""
        targets = self.scales if self.sizes is None else self.sizes
        if targets is None or (self.sizes is not None and self.scales is not None):
            raise ArgumentError("resize: needs either sizes or scales")
        if not isinstance(targets, Sized) or not is_sequence(targets):
            raise ArgumentError(f"resize: needs a sequence of sizes or scales, got {targets!r}")
        axes = as_axes(
            self.name, range(-len(targets), 0) if self.axes is None else self.axes, len(shape)
        )
        regions = [(0.0, 1.0)] * len(axes) if self.region is None else self._regions()
        if len(targets) != len(axes) or len(regions) != len(axes):
            raise ShapeError(
                f"resize: needs one of {targets} and {regions} for each axis of {axes}"
            )

        extents = [shape[axis] for axis in axes]
        axis_scales = (
            self._by_scales(extents, targets) if self.sizes is None else self._by_sizes(extents)
        )
        return {
            axis: scale._replace(region=region)
            for axis, scale, region in zip(axes, axis_scales, regions, strict=True)
            if scale.numerator != scale.denominator or region != (0, 1)
        }

    def _regions(self) -> list[tuple[float, float]]:
        try:
            pairs = [(start, end) for start, end in self.region]  # type: ignore[union-attr]
        except (TypeError, ValueError):
            raise ArgumentError(
                f"resize: region has a (start, end) for each axis, got {self.region!r}"
            ) from None
        what = "each bound of the region"
        return [(as_finite(self.name, what, a), as_finite(self.name, what, b)) for a, b in pairs]

    def _by_scales(self, extents: list[int], scales: Sequence[float]) -> list[AxisScale]:
        axis_scales: list[AxisScale] = []
        for extent, number in zip(extents, scales, strict=True):
            if (scale := as_finite(self.name, "each scale", number)) <= 0:
                raise ArgumentError(f"resize: scales must be positive numbers, got {self.scales}")
            # Scales are often float32, where 0.7 rounds down. It must still take 10 elements to 7.
            exact = as_finite(self.name, "each scaled extent", extent * scale)
            is_integer = math.isclose(exact, round(exact), rel_tol=SCALE_PRECISION)
            axis_scales.append(
                AxisScale(extent, round(exact) if is_integer else int(exact), scale, 1)
            )
        return axis_scales

    def _by_sizes(self, extents: list[int]) -> list[AxisScale]:
        sizes = as_ints(self.name, "each size", self.sizes, minimum=0)
        scales = list(zip(sizes, extents, strict=True))
        if self.aspect == "stretch" or not all(extents):
            return [AxisScale(extent, size, size, extent) for size, extent in scales]
        choose = min if self.aspect == "not_larger" else max
        size, extent = choose(scales, key=lambda scale: scale[0] / scale[1], default=(1, 1))
        return [
            AxisScale(n, (2 * n * size + extent) // (2 * extent), size, extent) for n in extents
        ]

    def _taps(self, scale: AxisScale) -> Taps:
        count = scale.tap_count(self.mode, self.antialias)
        positions = scale.positions(self.coordinates).clip(-1, scale.input_size)[:, None]
        sources = np.floor(positions) + np.arange(1 - count // 2, 1 + count // 2)
        weights = self._kernel(abs(sources - positions) * scale.filter_scale(self.antialias))
        if self.exclude_outside:
            weights *= (sources >= 0) & (sources < scale.input_size)
        totals = weights.sum(axis=1, keepdims=True)
        return Taps(sources[:, 0].astype(int), weights / np.where(totals, totals, 1))

    def _kernel(self, distance: NumpyArray) -> NumpyArray:
        if self.mode == "cubic":
            return cubic(distance, self.cubic_coefficient)
        return np.asarray(np.maximum(1 - distance, 0))

    def _inside(self, scale: AxisScale) -> NumpyArray:
        """Which outputs are sampled from the input. The others get `fill`."""
        if self.coordinates != "tf_crop_and_resize":
            return np.ones(scale.output_size, bool)
        positions = scale.positions(self.coordinates)
        return (positions >= 0) & (positions <= scale.input_size - 1)

    def reference(self, x: NumpyArray) -> NumpyArray:
        shape = self.infer(dense_info(x.shape, x.dtype)).shape
        axis_scales = self._axis_scales(x.shape)
        if not all(shape):
            return np.empty(shape)
        for axis, scale in axis_scales.items():
            if self.mode == "nearest":
                x = np.take(x, scale.nearest(self.coordinates, self.rounding), axis)
                continue
            starts, weights = self._taps(scale)
            rows = np.moveaxis(x, axis, -1).astype(np.float64)
            taken = np.take(rows, starts[:, None] + np.arange(weights.shape[1]), -1, mode="clip")
            x = np.moveaxis((taken * weights).sum(-1), -1, axis)
        for axis, scale in axis_scales.items():
            np.moveaxis(x, axis, 0)[~self._inside(scale)] = self.fill
        return x

    def preferred_layout(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> TensorInfo:
        return in_memory_order_of(inputs[0], output)

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        (x,), (output,) = inputs, outputs
        axis_scales = self._axis_scales(x.shape)
        if self.mode == "nearest" or not axis_scales:
            tables = {n: s.nearest(self.coordinates, self.rounding) for n, s in axis_scales.items()}
            resize_nearest(plan, x, tables, output)
        else:
            resize_filtered(plan, x, {n: self._taps(s) for n, s in axis_scales.items()}, output)
        for axis, scale in axis_scales.items():
            inside, fill = self._inside(scale), scalar_of(self.name, self.fill, x.dtype)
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
    antialias = as_bool("resize", "antialias", antialias)
    op = Resize(_tuple(sizes), _tuple(scales), _tuple(axes), mode, coordinates, antialias)
    return apply(op, operand(x))


def _tuple(values: Any) -> Any:
    try:
        return None if values is None else tuple(np.ravel(values).tolist())
    except ValueError:
        raise ArgumentError(f"resize: needs a number or a list of them, got {values!r}") from None
