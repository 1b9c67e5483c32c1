"""Resize, with the meaning and the names of ONNX's options."""

import math
from collections.abc import Sequence, Sized
from fractions import Fraction
from functools import cmp_to_key
from typing import Any, cast

import numpy as np

from gcops.core.arguments import as_bool, as_finite, check_choice
from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply
from gcops.core.dim_substitution import contains_dims, substituted
from gcops.core.dims import is_dim, same
from gcops.core.dtypes import INT32, DType, NumpyArray, check_kind, compute_dtype, scalar_of
from gcops.core.errors import ArgumentError, LimitError, ShapeError
from gcops.core.operator import Layout, Operator, in_memory_order_of
from gcops.core.shapes import MAX_RANK, Shape, ShapeLike, as_axes, as_ints, is_sequence
from gcops.core.tensor_info import TensorInfo, dense_info
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.ops.elementwise.cast import Astype
from gcops.ops.elementwise.converting import apply_converting
from gcops.ops.image.resize_kernel import (
    MAX_DIVISOR,
    MODES,
    repeat_elements,
    resize_filtered,
    taps_on_device,
)
from gcops.ops.image.resize_taps import COORDINATES, ROUNDINGS, AxisScale, Taps, cubic
from gcops.ops.movement.pad import check_tables, fill_outside, gather_axes
from gcops.runtime.memoization import memoized

__all__ = ["Resize", "resize"]

MAX_TAPS = 1 << 15  # one thread loops over them
FLOAT32_STEPS = 2**24  # a float32 is exact to one part in this many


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
            ("mode", MODES),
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
            axis_scales.append(AxisScale(extent, self._scaled(extent, scale), scale, 1))
        return axis_scales

    def _scaled(self, extent: int, scale: float) -> int:
        """Scales are often float32, where 0.7 rounds down. It must still take 10 elements to 7."""
        if is_dim(extent):
            numerator, denominator = scale.as_integer_ratio()
            if denominator == 1 or extent * numerator + denominator < FLOAT32_STEPS:
                return extent * numerator // denominator
            if extent * numerator < FLOAT32_STEPS // 4 * denominator:
                return extent * numerator * FLOAT32_STEPS // (denominator * (FLOAT32_STEPS - 1))
        exact = as_finite(self.name, "each scaled extent", extent * scale)
        is_integer = math.isclose(exact, round(exact), rel_tol=1 / FLOAT32_STEPS)
        return round(exact) if is_integer else int(exact)

    def _by_sizes(self, extents: list[int]) -> list[AxisScale]:
        sizes = as_ints(self.name, "each size", self.sizes, minimum=0)
        scales = list(zip(sizes, extents, strict=True))
        if self.aspect == "stretch" or not all(extents):
            return [AxisScale(extent, size, size, extent) for size, extent in scales]
        choose = min if self.aspect == "not_larger" else max
        size, extent = choose(scales, key=cmp_to_key(_compare_ratios), default=(1, 1))
        return [
            AxisScale(n, (2 * n * size + extent) // (2 * extent), size, extent) for n in extents
        ]

    def _taps(self, scale: AxisScale) -> tuple[NumpyArray, NumpyArray]:
        count = scale.tap_count(self.mode, self.antialias)
        positions = scale.positions(self.coordinates).clip(-1, scale.input_size)[:, None]
        sources = np.floor(positions) + np.arange(1 - count // 2, 1 + count // 2)
        weights = self._kernel(abs(sources - positions) * scale.filter_scale(self.antialias))
        if self.exclude_outside:
            weights *= (sources >= 0) & (sources < scale.input_size)
        totals = weights.sum(axis=1, keepdims=True)
        return sources[:, 0].astype(int), weights / np.where(totals, totals, 1)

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
        scales = {n: self._pinned_if_needed(s) for n, s in self._axis_scales(x.shape).items()}
        if not scales and x.dtype != output.dtype:
            plan.call(Astype(output.dtype), x, outputs=outputs)
        elif self.mode == "nearest" or not scales:
            self._lower_nearest(plan, x, scales, output)
        else:
            dtype = compute_dtype(output.dtype)
            tables = {n: self._filter(plan, s, dtype) for n, s in scales.items()}
            resize_filtered(plan, x, tables, output)
        if self.coordinates == "tf_crop_and_resize":
            for axis, scale in scales.items():
                inside, fill = self._inside(scale), scalar_of(self.name, self.fill, output.dtype)
                fill_outside(plan, output, axis, int(inside.argmax()), int(inside.sum()), fill)

    def _pinned_if_needed(self, scale: AxisScale) -> AxisScale:
        """The device computes tables only where positions are fractions of 32-bit integers."""
        if not scale.is_symbolic:
            return scale
        if self.mode != "nearest" and isinstance(scale.numerator, float):
            # A filter is continuous, so 3/5 serves for the float that is nearest to 0.6.
            simple = Fraction(scale.numerator).limit_denominator(FLOAT32_STEPS)
            if float(simple) == scale.numerator:
                scale = scale._replace(numerator=simple.numerator, denominator=simple.denominator)
        outputs, inputs = scale.fraction
        fits = 4 * outputs <= MAX_DIVISOR and (not self.antialias or inputs <= MAX_DIVISOR)
        # The host's rounding errors decide these ties, and all plans must agree.
        has_ties = self.mode == "nearest" and self.coordinates == "half_pixel_symmetric"
        if fits and not has_ties and self.coordinates != "tf_crop_and_resize":
            return scale
        return substituted(scale, int)

    def _lower_nearest(
        self, plan: Plan, x: View, scales: dict[int, AxisScale], output: View
    ) -> None:
        if x.ndim + len(scales) <= MAX_RANK and all(map(self._only_repeats, scales.values())):
            factors = {axis: s.output_size // s.input_size for axis, s in scales.items()}
            repeat_elements(plan, x, factors, output)
        else:
            gather_axes(plan, x, {n: self._indices(plan, s) for n, s in scales.items()}, output)

    def _only_repeats(self, scale: AxisScale) -> bool:
        """Whether "nearest" takes each input in turn, and all equally often."""
        factor = scale.output_size // scale.input_size
        if scale.is_symbolic:
            outputs, inputs = scale.fraction
            is_periodic = self.coordinates != "align_corners" and same(outputs, factor * inputs)
            if is_dim(factor) or not is_periodic:
                return False
            scale = AxisScale(3, 3 * factor, factor, 1)  # both ends and a middle stand for any axis
        table = scale.nearest(self.coordinates, self.rounding)
        return np.array_equal(table, np.arange(scale.input_size).repeat(factor))

    def _indices(self, plan: Plan, scale: AxisScale) -> View:
        if not scale.is_symbolic:
            return plan.constant(scale.nearest(self.coordinates, self.rounding).astype(INT32))
        line = scale.nearest_line(self.coordinates, self.rounding)
        return cast(View, taps_on_device(plan, scale, line).starts)

    def _filter(self, plan: Plan, scale: AxisScale, dtype: DType) -> Taps:
        if not scale.is_symbolic:
            return Taps(*self._taps(scale))
        options = bool(self.antialias), bool(self.exclude_outside), self.cubic_coefficient
        return taps_on_device(plan, scale, scale.line(self.coordinates), self.mode, dtype, *options)


def _compare_ratios(a: tuple[int, int], b: tuple[int, int]) -> int:
    return a[0] * b[1] - b[0] * a[1]


@memoized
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

    `mode` is "nearest", "linear" or "cubic", and the last two make integers float32. `coordinates`
    is "half_pixel", "align_corners", "asymmetric" or another of ONNX's. `gcops.ops.Resize` has the
    rarer options.
    """
    antialias = as_bool("resize", "antialias", antialias)
    op = Resize(_tuple(sizes), _tuple(scales), _tuple(axes), mode, coordinates, antialias)
    return apply(op, operand(x)) if mode == "nearest" else apply_converting(op, x)


def _tuple(values: Any) -> Any:
    if contains_dims(values):
        return tuple(values) if is_sequence(values) else (values,)
    try:
        return None if values is None else tuple(np.ravel(values).tolist())
    except ValueError:
        raise ArgumentError(f"resize: needs a number or a list of them, got {values!r}") from None
