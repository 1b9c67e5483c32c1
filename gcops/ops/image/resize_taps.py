"""For a resize along one axis: which input elements each output reads, and with what weights."""

import math
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from gcops.core.dims import has_dims
from gcops.core.dtypes import NumpyArray
from gcops.core.shapes import ceil_div
from gcops.lowering.ir import View

Coordinates: TypeAlias = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
COORDINATES = get_args(Coordinates)
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "floor_if_larger")
RADII = {"linear": 1, "cubic": 2}


class Line(NamedTuple):
    """Output n lies at `(first + n * step) / divisor` in the input."""

    first: int
    step: int
    divisor: int


class AxisScale(NamedTuple):
    """The resize of one axis, at a scale of `numerator` / `denominator`.

    The scale stays a fraction, so that a position which is a whole number comes out as one.
    """

    input_size: int
    output_size: int
    numerator: float
    denominator: float
    region: tuple[float, float] = (0, 1)

    @property
    def is_symbolic(self) -> bool:
        return has_dims(self)

    @property
    def fraction(self) -> tuple[int, int]:
        """The scale as a fraction of integers."""
        if isinstance(self.numerator, float):
            return self.numerator.as_integer_ratio()
        return self.numerator, self.denominator

    def line(self, coordinates: str) -> Line:
        """`positions` in integers, which may be Dims. Not for "tf_crop_and_resize"."""
        outputs, inputs = self.fraction
        if coordinates in ("align_corners", "pytorch_half_pixel") and self.output_size == 1:
            return Line(0, 0, 1)
        if coordinates == "align_corners":
            return Line(0, self.input_size - 1, self.output_size - 1)
        if coordinates == "asymmetric":
            return Line(0, inputs, outputs)
        first = inputs if coordinates == "tf_half_pixel_for_nn" else inputs - outputs
        if coordinates == "half_pixel_symmetric":
            first += self.input_size * outputs - self.output_size * inputs
        return Line(first, 2 * inputs, 2 * outputs)

    def nearest_line(self, coordinates: str, rounding: str) -> Line:
        """A line whose positions, rounded down and clipped, are those of `nearest`."""
        first, step, divisor = self.line(coordinates)
        shift = {  # in units of half of 1 / divisor
            "floor": 0,
            "ceil": 2 * divisor - 1,
            "round_prefer_floor": divisor - 1,
            "round_prefer_ceil": divisor,
        }[self._rounding(rounding)]
        return Line(2 * first + shift, 2 * step, 2 * divisor)

    def _rounding(self, rounding: str) -> str:
        if rounding == "floor_if_larger":
            return "floor" if self.numerator >= self.denominator else "ceil"
        return rounding

    def positions(self, coordinates: str) -> NumpyArray:
        """Each output's coordinate in the input."""
        outputs, last = np.arange(self.output_size, dtype=np.float64), self.input_size - 1
        if coordinates == "tf_crop_and_resize":
            start, end = self.region
            if self.output_size == 1:
                return outputs + (start + end) * last / 2
            return start * last + outputs * (end - start) * last / (self.output_size - 1)
        if self.output_size == 1 and coordinates in ("align_corners", "pytorch_half_pixel"):
            return outputs
        if coordinates == "align_corners":
            return outputs * last / (self.output_size - 1)
        if coordinates == "asymmetric":
            return outputs * self.denominator / self.numerator
        centres = (outputs + 0.5) * self.denominator / self.numerator
        if coordinates == "half_pixel_symmetric":
            centres += (self.input_size - self.output_size * self.denominator / self.numerator) / 2
        return centres if coordinates == "tf_half_pixel_for_nn" else centres - 0.5

    def nearest(self, coordinates: str, rounding: str) -> NumpyArray:
        positions, rounding = self.positions(coordinates), self._rounding(rounding)
        shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(rounding, 0)
        rounded = np.floor if rounding in ("floor", "round_prefer_ceil") else np.ceil
        return np.asarray(rounded(positions + shift).clip(0, self.input_size - 1), np.intp)

    def filter_scale(self, antialias: bool) -> float:
        """Multiplies distances. Below 1 it stretches the filter, which antialiases a downscale."""
        return min(self.numerator / self.denominator, 1) if antialias else 1

    def tap_count(self, mode: str, antialias: bool) -> int:
        if has_dims((self.numerator, self.denominator)):
            outputs, inputs = self.fraction
            stretched = antialias and outputs < inputs
            return 2 * (ceil_div(RADII[mode] * inputs, outputs) if stretched else RADII[mode])
        return 2 * math.ceil(RADII[mode] / self.filter_scale(antialias))


class Taps(NamedTuple):
    """Output n weighs the inputs from `starts[n]` on. Past either end, the edge is repeated."""

    starts: NumpyArray | View
    weights: NumpyArray | View


def cubic(distance: NumpyArray, a: float) -> NumpyArray:
    """Keys' cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))
