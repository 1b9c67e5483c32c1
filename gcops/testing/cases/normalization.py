"""Softmax and the norms."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import FLOAT32, FLOATS
from gcops.testing.cases import Case
from gcops.testing.inputs import values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in FLOATS:
        x, weight, bias = (values(rng, shape, dtype) for shape in ((2, 5, 132), 132, 132))
        yield Case("softmax", 4 * x)
        yield Case("log_softmax", 4 * x[..., :13], axis=1)
        yield Case("layer_norm", x, weight, bias)
        yield Case("rms_norm", x[..., :3], weight[:3])

    special = [[0, -np.inf, 1], [-np.inf] * 3, [np.inf, 0, 1], [0, np.nan, 1], [1e4, -1e4, 1e4]]
    for function in ("softmax", "log_softmax"):
        yield Case(function, np.array(special, FLOAT32))
    yield Case("softmax", values(rng, (3, 197), FLOAT32), padding=1)
    yield Case("softmax", values(rng, (2, 50257), FLOAT32))
    yield Case("layer_norm", values(rng, (3, 4, 6), FLOAT32) + 1e4, axis=1)
    yield Case("layer_norm", values(rng, (3, 4, 6), FLOAT32), bias=2, axis=1, padding=1)
    for function in ("softmax", "layer_norm"):
        yield Case(function, values(rng, (3, 0), FLOAT32))
