"""Rank, shape and size."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import FLOAT32
from gcops.testing.cases import Case
from gcops.testing.inputs import values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for shape in ((), (0,), (2, 3, 4), (1,) * 8):
        for function in ("rank", "shape", "size"):
            yield Case(function, values(rng, shape, FLOAT32))
