"""Complex numbers: each function of the element-wise kernel, and each decomposition."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import BOOL, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, INT64
from gcops.testing.cases import Case
from gcops.testing.inputs import extremes, ties, values


def cases(rng: np.random.Generator) -> Iterator[Case]:
    z, w = (values(rng, (5, 37), COMPLEX64) for _ in range(2))
    wide = values(rng, (5, 37), COMPLEX128)
    for name in ("real", "imag", "abs", "sign", "sqrt", "log", "sin", "tanh", "asin", "atanh"):
        yield Case(name, z)
    yield Case("conj", wide)
    yield Case("exp", wide)
    yield Case("isfinite", extremes(rng, 99, COMPLEX64))
    yield Case("multiply", z, w[0])
    yield Case("divide", z, w)
    yield Case("pow", z, w / 2)
    yield Case("add", values(rng, 9, FLOAT16), 2j)
    yield Case("where", values(rng, 37, BOOL), wide, 1j)
    yield Case("astype", wide, COMPLEX64)
    yield Case("astype", values(rng, 9, FLOAT32), COMPLEX128)

    yield Case("concat", [z, w], 1)
    yield Case("pad", wide, 2, value=1 - 2j)
    yield Case("take", wide, np.array([3, -1, 0], INT64), 1)
    yield Case("nonzero", np.round(ties(rng, (4, 9), COMPLEX64)))
    yield Case("sum", z, 1)
    yield Case("prod", z, 0)
    yield Case("cumulative_prod", z[:, :7], 1)
    yield Case("matmul", z / 4, w.T.copy())
    yield Case("vecdot", z / 4, w)
    yield Case("var", z, 1)
    yield Case("linspace", 1, 2 - 3j, 9, dtype=COMPLEX64)
