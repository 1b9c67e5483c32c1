"""Argmax, top-k and sorting."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import ALL, FLOAT32
from gcops.testing.cases import Case
from gcops.testing.compare import EXACT
from gcops.testing.inputs import extremes, ties, values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in ALL:
        for x in (values(rng, (3, 204), dtype), extremes(rng, (3, 204), dtype)):
            yield Case("argmax", x, axis=1)
            yield Case("argmin", x, axis=1)
            yield Case("top_k", x, 40, tolerance=EXACT)
            yield Case("top_k", x, 40, largest=False, tolerance=EXACT)
            yield Case("argsort", x)

    x = ties(rng, (2, 5, 6, 8), FLOAT32)
    for axis in (None, "batch", "feature", "y", "x"):
        yield Case("arg_max_min", x, "max", 1, axis, tolerance=EXACT)
        yield Case("arg_max_min", x, "min", 2, axis, padding=1, tolerance=EXACT)
    yield Case("argmax", x, axis=1, keepdims=True)
    yield Case("argmin", x, padding=2)

    long = values(rng, (2, 20_001), FLOAT32)
    yield Case("argmax", long, axis=-1)
    yield Case("top_k", long, 50, tolerance=EXACT)
    yield Case("sort", long, descending=True, tolerance=EXACT)
