"""Reductions and scans."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.dtypes import (
    ALL,
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    NUMBERS,
    UINT8,
    NumpyArray,
)
from gcops.core.shapes import Shape
from gcops.testing.cases import Case
from gcops.testing.compare import EXACT
from gcops.testing.inputs import extremes, values


def terms(rng: np.random.Generator, shape: Shape, dtype: DTypeLike) -> NumpyArray:
    """Floats near 1 and odd integers, whose sums don't cancel and whose products don't vanish."""
    if np.dtype(dtype).kind == "f":
        return np.asarray(np.exp(rng.normal(0, 0.05, shape)), dtype)
    return np.asarray(values(rng, shape, dtype) | 1)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in NUMBERS:
        yield Case("sum", terms(rng, (5, 132), dtype), 1)
        yield Case("cumulative_sum", terms(rng, (3, 77), dtype), 1)
    for dtype in ALL:
        yield Case("max", extremes(rng, (64, 4), dtype), 1, tolerance=EXACT)
    for dtype in map(np.dtype, ("i1", "u4", "i8", "f2", "f4", "f8")):
        yield Case("mean", terms(rng, (37, 12), dtype), 0, keepdims=True)
        yield Case("prod", terms(rng, (23, 5), dtype), 0)
        yield Case("min", extremes(rng, (3, 61), dtype), 0, tolerance=EXACT)
    for dtype in (BOOL, INT64, FLOAT32):
        sparse = np.where(rng.random((40, 4)) < 0.7, np.zeros((), dtype), extremes(rng, 4, dtype))
        yield Case("any", sparse, 1)
        yield Case("all", extremes(rng, (3, 41), dtype), 0)

    for axis in (None, (0, 2), (2, 3), ()):
        yield Case("sum", terms(rng, (2, 3, 5, 8), FLOAT32), axis, padding=1)
    yield Case("mean", terms(rng, (70001,), FLOAT16))
    yield Case("sum", terms(rng, (2,) * 8, INT32), (0, 2, 4, 6))
    yield Case("max", values(rng, (), FLOAT32), tolerance=EXACT)
    for function in ("sum", "prod", "mean", "any", "all"):
        yield Case(function, values(rng, (3, 0), FLOAT32), 1, tolerance=EXACT)

    for dtype in (FLOAT32, FLOAT64, INT64):
        yield Case("cumulative_prod", terms(rng, (2, 19, 5), dtype), 1, exclusive=True)
    yield Case("cumulative_sum", terms(rng, (70001,), INT32))
    yield Case("cumulative_sum", terms(rng, (3, 50), FLOAT32), -1, True, True, padding=1)
    yield Case("cumulative_sum", terms(rng, (3, 0), FLOAT32), 1)

    yield from _in_other_dtypes(rng)
    yield from _statistics(rng)


def _in_other_dtypes(rng: np.random.Generator) -> Iterator[Case]:
    # The last two pairs are cast first. The others convert as they load.
    pairs = "b1 i8", "i1 i8", "u1 f4", "f2 f4", "f4 f8", "f4 f2", "i8 i1"
    for source, dtype in (map(np.dtype, pair.split()) for pair in pairs):
        x = values(rng, (5, 132), BOOL) if source == BOOL else terms(rng, (5, 132), source)
        yield Case("sum", x, 1, dtype=dtype)
    pixels = values(rng, (37, 12), UINT8)
    yield Case("mean", pixels, 0, dtype=FLOAT32)
    yield Case("mean", pixels[:0], 0, dtype=FLOAT32)
    yield Case("prod", pixels[:7], 0, dtype=np.uint64)
    yield Case("cumulative_sum", pixels > 99, 0, dtype=INT64)
    yield Case("cumulative_sum", values(rng, 70001, np.int8), dtype=INT32)
    yield Case("cumulative_prod", pixels[:3], 0, dtype=FLOAT32)


def _statistics(rng: np.random.Generator) -> Iterator[Case]:
    yield Case("var", values(rng, (5, 132), UINT8), 1)
    x = values(rng, (3, 4, 5), FLOAT32)
    yield Case("std", x + 100, (0, 2), True, 1, padding=1)
    yield Case("std", 300 * x.astype(FLOAT16))  # its squares are past float16
    yield Case("var", x, (0, 2), correction=15)
    yield Case("var", x[:0], 0)
    for dtype in (BOOL, INT64, FLOAT32):
        yield Case("count_nonzero", extremes(rng, (3, 41), dtype), 1)
        yield Case("diff", extremes(rng, (3, 41), dtype), tolerance=EXACT)
    yield Case("count_nonzero", values(rng, 70001, BOOL))
    yield Case("diff", x, 2, 1, 0.5, x[:, :2], padding=1, tolerance=EXACT)
    yield Case("diff", x, 7)
