"""Matrix products and convolutions."""

from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import FLOAT16, FLOAT32, FLOAT64, FLOATS, NUMBERS, DType, NumpyArray
from gcops.testing.cases import Case
from gcops.testing.compare import Tolerance
from gcops.testing.inputs import values

# A sum's error follows the size of its terms, not its own. These are for sums of about 1.
SUMS = {
    FLOAT16: Tolerance(2e-3, 2e-3),
    FLOAT32: Tolerance(1e-5, 1e-5),
    FLOAT64: Tolerance(1e-12, 1e-13),
}


def weights(
    rng: np.random.Generator, shape: tuple[int, ...], dtype: DType, terms: int
) -> NumpyArray:
    """Scaled so that a sum of `terms` products is about 1."""
    x = values(rng, shape, dtype)
    return (x / np.sqrt(max(terms, 1))).astype(dtype) if dtype.kind == "f" else x


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def product(a: tuple[int, ...], b: tuple[int, ...], dtype: DType, padding: int = 0) -> Case:
        x, y = values(rng, a, dtype), weights(rng, b, dtype, a[-1])
        return Case("matmul", x, y, tolerance=SUMS.get(dtype), padding=padding)

    for dtype in NUMBERS:
        yield product((2, 37, 19), (19, 35), dtype)
    for dtype in (FLOAT16, FLOAT32):
        yield product((130, 136), (136, 72), dtype)
        yield product((1, 600), (600, 40), dtype)
        yield product((2, 1, 9, 16), (3, 16, 8), dtype, padding=1)
    for a, b in (
        ((5,), (5,)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((3, 0), (0, 4)),
        ((0, 3), (3, 4)),
    ):
        yield product(a, b, FLOAT32)
    yield product((2, 1, 2, 3, 4), (1, 3, 1, 4, 5), FLOAT32)

    for dtype in FLOATS:
        sums = SUMS[dtype]
        x, w, bias = (
            values(rng, (9, 20), dtype),
            weights(rng, (6, 20), dtype, 20),
            values(rng, 6, dtype),
        )
        yield Case("linear", x, w, bias, tolerance=sums)
        yield Case("gemm", x.T.copy(), w, bias, 0.5, 0.25, True, True, tolerance=sums)

    convolutions: list[tuple[tuple[int, ...], tuple[int, ...], dict[str, object]]] = [
        ((2, 3, 11, 9), (10, 3, 3, 3), {"strides": 2, "pads": (1, 0, 2, 1)}),
        ((1, 16, 9, 9), (24, 16, 3, 3), {"pads": "same_upper"}),
        ((2, 16, 5, 7), (8, 16, 1, 1), {}),
        ((2, 12, 9, 9), (12, 1, 3, 3), {"groups": 12, "pads": 1, "strides": (2, 1)}),
        ((1, 6, 20), (9, 2, 4), {"groups": 3, "dilations": 2, "pads": 3}),
        ((1, 4, 4, 5, 6), (5, 4, 2, 3, 2), {"pads": 1, "strides": (1, 2, 1)}),
    ]
    for dtype in (FLOAT16, FLOAT32):
        for image, filters, options in convolutions:
            x, bias = values(rng, image, dtype), values(rng, filters[0], dtype)
            w = weights(rng, filters, dtype, int(np.prod(filters[1:])))
            yield Case("conv", x, w, bias, tolerance=SUMS[dtype], **options)  # type: ignore[arg-type]
    yield Case("conv", *(values(rng, x, np.int32) for x in ((1, 2, 5, 5), (2, 1, 2, 2))), groups=2)

    for dtype in FLOATS:
        x, w = values(rng, (2, 4, 5, 3), dtype), weights(rng, (4, 3, 3, 2), dtype, 12)
        yield Case(
            "conv_transpose",
            *(x, w, values(rng, 6, dtype)),
            *((2, 3), (1, 0, 0, 1), (1, 2), 2, (1, 0)),
            tolerance=SUMS[dtype],
        )
    x, w = values(rng, (1, 8, 33), FLOAT32), weights(rng, (8, 4, 16), FLOAT32, 16)
    yield Case("conv_transpose", x, w, strides=8, pads=4, tolerance=SUMS[FLOAT32])

    for dtype in FLOATS:
        q, k, v = (values(rng, (2, 3, n, size), dtype) for n, size in ((9, 32), (41, 32), (41, 64)))
        mask = np.where(values(rng, (2, 1, 1, 41), bool), 0, -np.inf).astype(dtype)
        yield Case("attention", q, k, v, mask, tolerance=SUMS[dtype])
        yield Case("attention", k, k[0], v[0, 0], scale=0.1, causal=True, tolerance=SUMS[dtype])
