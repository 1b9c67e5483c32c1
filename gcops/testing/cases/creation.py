"""New tensors, and copies."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import ALL, BOOL, FLOAT16, FLOAT32, FLOAT64, INT32
from gcops.testing.cases import Case
from gcops.testing.compare import EXACT
from gcops.testing.inputs import extremes, values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in ALL:
        yield Case("copy", extremes(rng, (2, 3, 5, 7), dtype), padding=1, tolerance=EXACT)
        yield Case("full", (3, 5), 1, dtype, tolerance=EXACT)
    yield Case("zeros", (2, 129), FLOAT16, tolerance=EXACT)
    yield Case("ones", (3, 5), BOOL)
    yield Case("arange", 2**62, 2**62 - 9000, -7)
    yield Case("arange", 255, 0, -2, np.uint8)
    yield Case("arange", 0.5, 300, 0.1)
    yield Case("arange", 0)

    x = values(rng, (3, 5), FLOAT32)
    yield Case("zeros_like", x, padding=1)
    yield Case("ones_like", x, BOOL)
    yield Case("full_like", x, -7, INT32)
    for k in (-1, 0, 7):
        yield Case("eye", 4, 6, k)
    yield Case("linspace", -1, 3, 77)
    yield Case("linspace", 5, 1, 10, False, FLOAT16)
    yield Case("linspace", -1.5e308, 1e308, 4, dtype=FLOAT64)
    for num in (0, 1, 2):
        yield Case("linspace", 1, 2, num)
    for indexing in ("xy", "ij"):
        yield Case("meshgrid", x[0], x[:, 0], x[1, :2], indexing=indexing, tolerance=EXACT)
