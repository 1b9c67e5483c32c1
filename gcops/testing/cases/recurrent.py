"""LSTM."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import FLOAT16, FLOAT32, FLOATS
from gcops.testing.cases import Case
from gcops.testing.compare import Tolerance
from gcops.testing.inputs import values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        # What the input gives each gate is rounded to float16 before the steps begin.
        tolerance = Tolerance(2e-3, 2e-3) if dtype == FLOAT16 else None
        for directions, units in ((1, 5), (2, 36)):
            gates, state = (directions, 4 * units), (directions, 3, units)
            shapes = [(7, 3, 6), (*gates, 6), (*gates, units), gates, state, state]
            inputs = [values(rng, shape, dtype) / 4 for shape in shapes]
            yield Case("lstm", *inputs, tolerance=tolerance)
    for steps, padding in ((0, None), (1, None), (4, 1)):
        shapes = [(steps, 2, 3), (2, 16, 3), (2, 16, 4)]
        yield Case("lstm", *(values(rng, shape, FLOAT32) for shape in shapes), padding=padding)
