"""New tensors, and copies."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import ALL, BOOL, FLOAT16
from gcops.testing.cases import Case
from gcops.testing.compare import EXACT
from gcops.testing.inputs import extremes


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
