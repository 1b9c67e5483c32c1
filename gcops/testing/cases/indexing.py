"""The operators that pick and place elements by index."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import ALL, FLOAT32, INTEGERS
from gcops.testing.cases import Case
from gcops.testing.cases.movement import exact
from gcops.testing.inputs import extremes, values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _gathers(rng)


def _gathers(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in ALL:
        yield exact("take", extremes(rng, (9, 16), dtype), rng.integers(-9, 9, (2, 7)), axis=0)
    x = values(rng, (3, 9, 5), FLOAT32)
    for dtype in INTEGERS:
        indices = rng.integers(-9 if dtype.kind == "i" else 0, 9, (3, 11, 5)).astype(dtype)
        yield exact("take_along_axis", x, indices, axis=1)
    for padding in (None, 1):
        yield exact("take", x, rng.integers(0, x.size, (4, 3)), padding=padding)
        yield exact("take", x, np.array(-2), axis=-1, padding=padding)
        yield exact("take_along_axis", x, rng.integers(0, 5, (3, 1, 7)), padding=padding)
        yield exact("gather_nd", x, rng.integers(-3, 3, (4, 6, 2)), padding=padding)
        yield exact("gather_nd", x, rng.integers(-5, 5, (3, 6, 2)), 1, padding=padding)
        yield exact("index", x, np.s_[1, ::-1, [4, 0, -1]], padding=padding)
    yield exact("gather_nd", x, np.empty((2, 0), int))
