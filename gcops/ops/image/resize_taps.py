"""For a resize along one axis: which input elements each output reads, and with what weights."""

import math
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from gcops.core.dtypes import NumpyArray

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


class AxisScale(NamedTuple):
    """The resize of one axis, at a scale of `numerator` / `denominator`.

    The scale stays a fraction, so that a position which is a whole number comes out as one.
    """

    input_size: int
    output_size: int
    numerator: float
    denominator: float
    region: tuple[float, float] = (0, 1)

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
        positions = self.positions(coordinates)
        if rounding == "floor_if_larger":
            rounding = "floor" if self.numerator >= self.denominator else "ceil"
        shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(rounding, 0)
        rounded = np.floor if rounding in ("floor", "round_prefer_ceil") else np.ceil
        return np.asarray(rounded(positions + shift).clip(0, self.input_size - 1), np.intp)

    def filter_scale(self, antialias: bool) -> float:
        """Multiplies distances. Below 1 it stretches the filter, which antialiases a downscale."""
        return min(self.numerator / self.denominator, 1) if antialias else 1

    def tap_count(self, mode: str, antialias: bool) -> int:
        return 2 * math.ceil(RADII[mode] / self.filter_scale(antialias))


class Taps(NamedTuple):
    """Output n weighs the inputs from `starts[n]` on. Past either end, the edge is repeated."""

    starts: NumpyArray
    weights: NumpyArray

    @staticmethod
    def unchanged(extent: int) -> "Taps":
        return Taps(np.arange(extent), np.ones((extent, 1)))


def cubic(distance: NumpyArray, a: float) -> NumpyArray:
    """Keys' cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))
