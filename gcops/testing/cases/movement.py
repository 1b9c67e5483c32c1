"""Views, concatenation, padding and border fill."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gcops.core.dtypes import ALL, FLOAT16, FLOAT32
from gcops.core.tensor_info import Border
from gcops.testing.cases import Case
from gcops.testing.compare import EXACT
from gcops.testing.inputs import extremes, values

exact = partial(Case, tolerance=EXACT)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _views_and_copies(rng)
    yield from _padded_tensors(rng)


def _views_and_copies(rng: np.random.Generator) -> Iterator[Case]:
    x = values(rng, (2, 1, 5, 7), FLOAT32)
    for padding in (None, 1):
        yield exact("permute_dims", x, (2, 0, -1, 1), padding=padding)
        yield exact("matrix_transpose", x, padding=padding)
        yield exact("broadcast_to", x, (3, 2, 4, 5, 7), padding=padding)
        yield exact("flip", x, (0, -1), padding=padding)
        yield exact("index", x, np.s_[-1, None, ..., 5:0:-2], padding=padding)
        yield exact("split", x, (2, 2, 6), axis=-1, padding=padding)
        yield exact("expand_dims", x, (0, -1), padding=padding)
        yield exact("squeeze", x, 1, padding=padding)
        yield exact("flatten", x, 1, padding=padding)
        yield exact("stack", [x, -x], axis=-1, padding=padding)
        yield exact("tile", x, (2, 1, 3, 1, 2), padding=padding)
        yield exact("moveaxis", x, (0, -1), (2, 0), padding=padding)
        yield exact("unstack", x, 2, padding=padding)
        yield exact("broadcast_arrays", x, x[0, 0, :3, None, :1], padding=padding)
        yield exact("diagonal", x, 3, padding=padding)
        yield exact("roll", x, (3, -9), (2, 3), padding=padding)
        yield exact("repeat", x, 3, 2, padding=padding)
        yield exact("repeat", x, np.array([2, 0, 0, 5, 1], np.uint8), 2, padding=padding)
    yield exact("diagonal", x, -6)
    yield exact("roll", x, 11)
    yield exact("roll", x, (1, 2), -1)
    yield exact("repeat", x, np.array([2]))
    yield exact("repeat", x, np.zeros(7, int), -1)
    yield exact("tile", x, (0, 2))
    yield exact("tile", values(rng, (2,) * 8, FLOAT32), (2, 1) * 4)
    yield exact("concat", [x, x[0]], axis=None)
    yield exact("concat", [values(rng, (3, 1 + n % 4), FLOAT32) for n in range(31)], axis=1)

    for dtype in ALL:
        parts = [extremes(rng, (3, depth, 5), dtype) for depth in (4, 0, 1)]
        yield exact("concat", parts, axis=1)
        yield exact("pad", parts[0], ((0, 0), (1, 2), (3, -1)), value=1)

    for mode in ("constant", "edge", "reflect", "wrap"):
        yield exact("pad", x, ((0, 0), (0, 0), (0, 0), (16, 9)), mode)
        yield exact("pad", x, ((0, 0), (2, 1), (-1, 7), (2, -3)), mode, padding=1)

    for k in (-9, -1, 0, 2):
        yield exact("tril", extremes(rng, (2, 5, 8), FLOAT32), k)
        yield exact("triu", extremes(rng, (2, 5, 8), np.int64), k)


def _padded_tensors(rng: np.random.Generator) -> Iterator[Case]:
    uneven = Border(1, 2, 3, 4)
    for dtype in ALL:
        planes = [(2, 3, 13, 27), (2, 2, 9, 21), (2, 0, 13, 27), (2, 1, 13, 25)]
        parts = [extremes(rng, shape, dtype) for shape in planes]
        for padding in (None, 1, 3):
            yield Case("depth_concat", parts, padding=padding, tolerance=EXACT)
        x = extremes(rng, (2, 3, 5, 7), dtype)
        for mode in ("constant", "replicate"):
            yield Case("fill_border", x, mode, 1, uneven, padding=uneven, tolerance=EXACT)
        for padding in (None, 2):
            yield Case("reshape", x, (7, -1), padding=padding, tolerance=EXACT)

    for dtype in (FLOAT16, FLOAT32):
        for height, width in ((7, 7), (27, 13), (128, 64), (322, 243)):
            shapes = [(2, height, width), (1, height, width), (3, height - 4, width - 2)]
            yield Case("depth_concat", [values(rng, x, dtype) for x in shapes], tolerance=EXACT)
