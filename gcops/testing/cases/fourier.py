"""Fourier transforms."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import FLOAT32, FLOAT64, FLOATS
from gcops.testing.cases import Case
from gcops.testing.inputs import values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    # Every bin carries the rounding of the whole frame, so signals are scaled for bins near 1.
    for dtype in FLOATS:
        yield Case("stft", values(rng, (2, 99), dtype) / 4, 20, 5)
    for dtype in (FLOAT32, FLOAT64):
        yield Case("stft", values(rng, 900, dtype) / 20, 400, 160, np.hanning(400).astype(dtype))
    yield Case("stft", values(rng, (2, 90), FLOAT32) / 8, 69, 7, onesided=False, padding=1)
