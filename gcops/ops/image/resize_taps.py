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


class Stretch(NamedTuple):
    """An axis goes from `before` elements to `after`, at a scale of `over` / `under`.

    The scale stays a fraction, so that a position which is a whole number comes out as one.
    """

    before: int
    after: int
    over: float
    under: float
    region: tuple[float, float] = (0, 1)

    def positions(self, coordinates: str) -> NumpyArray:
        """Where each output lies among the inputs."""
        steps, last = np.arange(self.after, dtype=np.float64), self.before - 1
        if coordinates == "tf_crop_and_resize":
            start, end = self.region
            if self.after == 1:
                return steps + (start + end) * last / 2
            return start * last + steps * (end - start) * last / (self.after - 1)
        if self.after == 1 and coordinates in ("align_corners", "pytorch_half_pixel"):
            return steps
        if coordinates == "align_corners":
            return steps * last / (self.after - 1)
        if coordinates == "asymmetric":
            return steps * self.under / self.over
        centres = (steps + 0.5) * self.under / self.over
        if coordinates == "half_pixel_symmetric":
            centres += (self.before - self.after * self.under / self.over) / 2
        return centres if coordinates == "tf_half_pixel_for_nn" else centres - 0.5

    def nearest(self, coordinates: str, rounding: str) -> NumpyArray:
        positions = self.positions(coordinates)
        if rounding == "floor_if_larger":
            rounding = "floor" if self.over >= self.under else "ceil"
        shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(rounding, 0)
        rounded = np.floor if rounding in ("floor", "round_prefer_ceil") else np.ceil
        return np.asarray(rounded(positions + shift).clip(0, self.before - 1), np.intp)

    def squeeze(self, antialias: bool) -> float:
        """How much slower than the input a filter runs."""
        return min(self.over / self.under, 1) if antialias else 1

    def tap_count(self, mode: str, antialias: bool) -> int:
        return 2 * math.ceil(RADII[mode] / self.squeeze(antialias))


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
