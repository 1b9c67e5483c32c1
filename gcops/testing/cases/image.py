"""Resampling of images."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import BOOL, FLOAT32, FLOATS, INT64
from gcops.testing.cases import Case
from gcops.testing.cases.movement import exact
from gcops.testing.inputs import extremes, values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _resizes(rng)


def _resizes(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        x = values(rng, (2, 3, 9, 14), dtype)
        yield Case("resize", x, (20, 11), padding=1)
        yield Case("resize", x, scales=(2, 1.5, 0.6), mode="cubic", coordinates="align_corners")
        yield Case("resize", x, (4, 3), antialias=True)
    for dtype in (BOOL, FLOAT32, INT64):
        x = extremes(rng, (2, 3, 9, 14), dtype)
        yield exact("resize", x, scales=(2, 3), mode="nearest")
        yield exact("resize", x, (5, 17), axes=(1, 3), mode="nearest", coordinates="asymmetric")
