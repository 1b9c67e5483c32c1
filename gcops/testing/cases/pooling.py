"""Pools and local response normalization."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import FLOAT32, FLOATS, NUMBERS
from gcops.testing.cases import Case
from gcops.testing.compare import EXACT
from gcops.testing.inputs import extremes, values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in NUMBERS:
        yield Case("max_pool", extremes(rng, (2, 3, 9, 8), dtype), (1, 3), 2, 1, tolerance=EXACT)
    for dtype in FLOATS:
        yield Case("average_pool", values(rng, (2, 3, 9, 8), dtype), 3, 2, (1, 0, 2, 1), padding=1)
        yield Case("local_response_norm", 10 * values(rng, (2, 7, 3, 4), dtype), 4, alpha=0.1)

    line, plane, volume = (values(rng, (2, 3, *s), FLOAT32) for s in ((23,), (8, 8), (5, 6, 7)))
    yield Case("max_pool", line, 3, 2, "same_lower", 2, tolerance=EXACT)
    yield Case("max_pool", volume, 2, ceil_mode=True, tolerance=EXACT)
    yield Case("average_pool", plane, 3, 2, 1, ceil_mode=True, count_include_pad=True)
    yield Case("average_pool", plane, 7, 1)
    yield Case("max_pool", plane[:0], 2)
