"""Argmax, top-k and sorting."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import ALL, BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64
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
    yield Case("top_k", long, 3000, tolerance=EXACT)
    yield Case("argsort", ties(rng, (1, 1201), FLOAT32), binding_bytes=4096)

    yield from _searches(rng)


def _searches(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in (BOOL, INT32, INT64, FLOAT16, FLOAT32, FLOAT64):
        table = np.sort(extremes(rng, 37, dtype), kind="stable")  # quicksort rewrites NaN's bits
        yield Case("searchsorted", table, extremes(rng, (3, 100), dtype))
    table, needles = ties(rng, 64, FLOAT32), values(rng, (9, 5), FLOAT32)
    yield Case("searchsorted", table, table, "right", np.argsort(table))
    yield Case("searchsorted", table[:1], needles, padding=1)
    yield Case("searchsorted", table[:0], needles)
    long = values(rng, 140_003, FLOAT32)  # it gets two levels of samples
    yield Case("searchsorted", np.sort(long), long[:5000])

    x = extremes(rng, (3, 68), FLOAT32)
    yield Case("isin", x, x[:2, :3], invert=True)
    yield Case("unique_all", x, tolerance=EXACT)
    yield Case("isin", x, x[:0])
    yield Case("unique_values", x, tolerance=EXACT)
    yield Case("unique_counts", x, tolerance=EXACT)
    yield Case("unique_inverse", x[:1, :1], tolerance=EXACT)
    yield Case("unique_all", x[:0])
