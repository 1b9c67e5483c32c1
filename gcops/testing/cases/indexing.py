"""The operators that pick and place elements by index."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import ALL, BOOL, FLOAT16, FLOAT32, FLOATS, INT32, INT64, INTEGERS, as_dtype
from gcops.testing.cases import Case
from gcops.testing.cases.movement import exact
from gcops.testing.inputs import extremes, ties, values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _gathers(rng)
    yield from _scatters(rng)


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
    yield exact("index", x, np.s_[[[2], [-1]], :, [4, 0, -1]])
    yield exact("index", x, np.s_[::-1, [7, -9], [4, 0]], padding=1)
    yield exact("gather_nd", x, np.empty((2, 0), int))
    for dtype in (BOOL, FLOAT16, FLOAT32, INT64):
        yield exact("nonzero", extremes(rng, (3, 1, 700), dtype), padding=1)
    yield exact("nonzero", np.zeros((4, 5), FLOAT32))


def _scatters(rng: np.random.Generator) -> Iterator[Case]:
    indices = rng.integers(-7, 7, (3, 70))
    for dtype in ALL:
        x, updates = extremes(rng, (3, 8), dtype), extremes(rng, indices.shape, dtype)
        yield exact("put_along_axis", x, indices[:, :6], updates[:, :6])
        if dtype in (np.bool_, np.int8, np.uint32, np.uint64, np.float32, np.float64):
            yield exact("put_along_axis", x, indices, updates, reduction="max")
    for dtype in (as_dtype(np.uint8), INT32, INT64, *FLOATS):
        # Floats are positive, so that no sum cancels.
        x, updates = abs(values(rng, (3, 8), dtype)), abs(values(rng, indices.shape, dtype))
        yield Case("put_along_axis", x, indices, updates, reduction="add")
    x, positions = values(rng, (4, 3, 8), FLOAT32), rng.integers(-3, 3, (2, 9, 2))
    for reduction in (None, "multiply", "min"):
        yield Case("scatter_nd", x, positions, ties(rng, (2, 9, 8), FLOAT32), reduction, padding=1)
    yield exact("scatter_nd", x, np.empty((2, 0), int), values(rng, (2, *x.shape), FLOAT32))
    # A long axis, with most updates for a few places; then few updates; then whole rows.
    x, skewed = abs(values(rng, (20_000,), FLOAT32)), rng.zipf(1.3, 20_000) % 20_000
    yield Case("put_along_axis", x, skewed, x[::-1].copy(), reduction="add")
    yield exact("put_along_axis", x, skewed[:99], x[-99:])
    rows = abs(values(rng, (700, 24), FLOAT32))
    yield Case("scatter_nd", rows, skewed[:600, None] % 700, rows[100:], "add")
