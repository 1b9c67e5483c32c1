"""Compares a result with its reference."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Tolerance(NamedTuple):
    """A float passes within `relative` of its reference, plus `absolute`."""

    relative: float
    absolute: float


EXACT = Tolerance(0, 0)
TOLERANCES = {
    "float16": Tolerance(2e-3, 1e-4),
    "float32": Tolerance(1e-5, 1e-6),
    "float64": Tolerance(1e-12, 1e-14),
}


def assert_same(got: ArrayLike, want: ArrayLike, tolerance: Tolerance | None = None) -> None:
    """Dtype, shape and values: integers exactly, floats by their dtype's tolerance."""
    got, want = np.asarray(got), np.asarray(want)
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want, strict=True)
        return
    relative, absolute = tolerance or TOLERANCES[want.dtype.name]
    np.testing.assert_allclose(got, want, relative, absolute, strict=True)
