"""Random tensors and dropout."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import FLOAT16, FLOAT64, FLOATS
from gcops.testing.cases import Case
from gcops.testing.compare import Tolerance
from gcops.testing.inputs import values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        yield Case("random_uniform", (37, 11), -2, 2, dtype, seed=2**100 + 5)
    # In float32 an angle is known to 4e-7, and the radius that multiplies it may reach 5.8.
    yield Case("random_normal", (37, 11), seed=1, tolerance=Tolerance(1e-5, 3e-6))
    yield Case("random_normal", 1026, 5, 2, FLOAT64, seed=2)
    yield Case("dropout", values(rng, (9, 13), FLOAT16), 0.3, seed=7, padding=1)
