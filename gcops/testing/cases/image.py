"""Resampling of images."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, FLOATS, INT64
from gcops.testing.cases import Case
from gcops.testing.cases.movement import exact
from gcops.testing.compare import Tolerance
from gcops.testing.inputs import extremes, values

# A position below 16 pixels is off by up to 1 ULP, and the image changes by up to 8 for each pixel.
# A float16 image has float32 positions, so it needs no more than its dtype's tolerance.
ROUNDED_POSITIONS = {
    FLOAT16: None,
    FLOAT32: Tolerance(0, 8 * 2**-19),
    FLOAT64: Tolerance(0, 8 * 2**-48),
}


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _resizes(rng)
    yield from _samples(rng)


def _resizes(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        x = values(rng, (2, 3, 9, 14), dtype)
        yield Case("resize", x, (20, 11), padding=1)
        yield Case("resize", x, scales=(2, 1.5, 0.6), mode="cubic", coordinates="align_corners")
        yield Case("resize", x, (4, 3), antialias=True)
    for dtype in (BOOL, FLOAT16, FLOAT64, FLOAT32, INT64):
        x = extremes(rng, (2, 3, 9, 14), dtype)
        yield exact("resize", x, scales=(2, 3), mode="nearest")
        yield exact("resize", x, (5, 17), axes=(1, 3), mode="nearest", coordinates="asymmetric")


def _samples(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        x, tolerance = values(rng, (2, 3, 7, 9), dtype), ROUNDED_POSITIONS[dtype]
        grid = rng.uniform(-1.5, 1.5, (2, 5, 6, 2)).astype(dtype)
        yield Case("grid_sample", x, grid, padding=1, tolerance=tolerance)
        boxes = np.sort(rng.uniform(-2, 20, (6, 2, 2)), 1).reshape(6, 4).astype(dtype)
        inputs = x, boxes, rng.integers(0, 2, 6)
        yield Case("roi_align", *inputs, (3, 2), 0.5, padding=1, tolerance=tolerance)
        if dtype == FLOAT32:
            yield exact("grid_sample", x, grid, "nearest", "border")
            yield Case("grid_sample", x, grid, "cubic", "reflection", True, tolerance=tolerance)
            yield Case("roi_align", *inputs, 2, 0.5, 2, False, "max", tolerance=tolerance)
