"""Fourier transforms."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, FLOATS
from gcops.testing.cases import Case
from gcops.testing.inputs import values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    # Every bin carries the rounding of the whole frame, so signals are scaled for bins below 1.
    for dtype in FLOATS:
        yield Case("stft", values(rng, (2, 99), dtype) / 4, 20, 5)
    for dtype in (FLOAT32, FLOAT64):
        yield Case("stft", values(rng, 900, dtype) / 20, 400, 160, np.hanning(400).astype(dtype))
    yield Case("stft", values(rng, (2, 90), FLOAT32) / 8, 69, 7, onesided=False, padding=1)

    x, z = values(rng, (3, 12), FLOAT32) / 4, values(rng, (3, 12), COMPLEX64) / 4
    for name in ("fft", "ifft", "fftn", "ifftn", "hfft", "irfftn", "fftshift", "ifftshift"):
        yield Case(f"fft.{name}", z)
    for name in ("rfft", "rfftn", "ihfft"):
        yield Case(f"fft.{name}", x)
    yield Case("fft.irfft", z, 15, norm="ortho")
    # Bluestein's algorithm, and several passes.
    yield Case("fft.rfft", values(rng, (74, 2), FLOAT64), axis=0, norm="forward")
    yield Case("fft.fft", values(rng, 8192, COMPLEX128), norm="ortho")
    yield Case("fft.fftfreq", 9, 0.1)
    yield Case("fft.rfftfreq", 8)
