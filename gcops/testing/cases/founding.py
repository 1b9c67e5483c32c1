"""Depth concat, border fill, reshape, shift_left, and the operators on descriptors."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import ALL, FLOAT16, FLOAT32, INTEGERS
from gcops.core.tensor_info import Border
from gcops.testing.cases import Case
from gcops.testing.compare import EXACT
from gcops.testing.inputs import extremes, values


def cases(rng: np.random.Generator) -> Iterator[Case]:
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
        yield Case("copy", x, padding=1, tolerance=EXACT)
        yield Case("full", (3, 5), 1, dtype, tolerance=EXACT)
    yield Case("zeros", (2, 129), FLOAT16, tolerance=EXACT)

    for dtype in (FLOAT16, FLOAT32):
        for height, width in ((7, 7), (27, 13), (128, 64), (322, 243)):
            shapes = [(2, height, width), (1, height, width), (3, height - 4, width - 2)]
            yield Case("depth_concat", [values(rng, x, dtype) for x in shapes], tolerance=EXACT)

    for dtype in INTEGERS:
        counts = np.arange(-3, 70).astype(dtype)
        yield Case("shift_left", values(rng, (5, 73), dtype), counts)
        yield Case("shift_left", extremes(rng, 1027, dtype), extremes(rng, 1027, dtype))
        yield Case("shift_left", values(rng, (4, 8), dtype), 3, padding=1)

    for shape in ((), (0,), (2, 3, 4), (1,) * 8):
        for function in ("rank", "shape", "size"):
            yield Case(function, values(rng, shape, FLOAT32))
