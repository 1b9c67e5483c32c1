"""Matrix multiplication and einsum."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from gcops.core.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT32,
    NUMBERS,
    DType,
    NumpyArray,
    is_float,
)
from gcops.core.shapes import ceil_div
from gcops.testing.cases import Case
from gcops.testing.compare import EXACT, Tolerance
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
    return (x / np.sqrt(max(terms, 1))).astype(dtype) if is_float(dtype) else x


def packed_weights(
    rng: np.random.Generator,
    columns: int,
    k: int,
    dtype: DType,
    bits: int = 4,
    block_size: int = 32,
    zero_points: Literal["packed", "float"] | None = None,
) -> list[NumpyArray]:
    """Random levels, scales at which a sum is about 1, and any zero points."""
    blocks, levels = ceil_div(k, block_size), 1 << bits
    packed = rng.integers(0, 256, (columns, blocks, block_size * bits // 8), np.uint8)
    arrays = [packed, weights(rng, (columns, blocks), dtype, k * levels**2 // 8)]
    if zero_points == "packed":
        arrays.append(rng.integers(0, 256, (columns, ceil_div(blocks * bits, 8)), np.uint8))
    elif zero_points == "float":
        arrays.append(rng.uniform(0, levels, (columns, blocks)).astype(dtype))
    return arrays


def cases(rng: np.random.Generator) -> Iterator[Case]:
    def matmul(a: tuple[int, ...], b: tuple[int, ...], dtype: DType, padding: int = 0) -> Case:
        x, y = values(rng, a, dtype), weights(rng, b, dtype, a[-1])
        return Case("matmul", x, y, tolerance=SUMS.get(dtype), padding=padding)

    for dtype in NUMBERS:
        yield matmul((2, 37, 19), (19, 35), dtype)
    for dtype in (FLOAT16, FLOAT32):
        yield matmul((130, 136), (136, 72), dtype)
        yield matmul((1, 600), (600, 40), dtype)
        yield matmul((2, 1, 9, 16), (3, 16, 8), dtype, padding=1)
    for a, b in (
        ((5,), (5,)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((3, 0), (0, 4)),
        ((0, 3), (3, 4)),
    ):
        yield matmul(a, b, FLOAT32)
    for terms in (4, 0):
        yield matmul((2, 1, 2, 3, terms), (1, 3, 1, terms, 5), FLOAT32)

    for dtype in FLOATS:
        sums = SUMS[dtype]
        x, w, bias = (
            values(rng, (9, 20), dtype),
            weights(rng, (6, 20), dtype, 20),
            values(rng, 6, dtype),
        )
        yield Case("linear", x, w, bias, tolerance=sums)
        yield Case("gemm", x.T.copy(), w, bias, 0.5, 0.25, True, True, tolerance=sums)

    for dtype in (*FLOATS, INT32):
        q, k = values(rng, (2, 3, 9, 16), dtype), weights(rng, (2, 3, 7, 16), dtype, 16)
        yield Case("einsum", "bhqd,bhkd->bhqk", q, k, tolerance=SUMS.get(dtype))
    square, row = values(rng, (3, 6, 6), FLOAT32), weights(rng, (6,), FLOAT32, 6)
    yield Case("einsum", "...ii,i", square, row, padding=1, tolerance=SUMS[FLOAT32])
    yield Case("einsum", "bij->jbi", square, tolerance=EXACT)
    yield from _products_and_norms(rng)

    def quantized(shape: tuple[int, ...], dtype: DType, bits: int, *form: Any) -> Case:
        x, packed = (
            values(rng, shape, dtype),
            packed_weights(rng, 37, shape[-1], dtype, bits, *form),
        )
        return Case("quantized_matmul", x, *packed, bits=bits, tolerance=SUMS[dtype])

    yield quantized((1, 1, 576), FLOAT16, 4)
    yield quantized((3, 70), FLOAT32, 8, 16, "packed")
    yield quantized((2, 20, 136), FLOAT16, 4, 64, "packed")
    yield quantized((33, 50), FLOAT32, 2, 16, "float")


def _products_and_norms(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in (FLOAT16, INT32):
        a, b = values(rng, (4, 3, 6), dtype), weights(rng, (3, 6), dtype, 18)
        yield Case("vecdot", a, b, tolerance=SUMS.get(dtype))
    yield Case("cross", a, b, -2)
    yield Case("outer", a[0, 0], b[:, 0])
    yield Case("matrix_trace", a, 1, np.int64)

    a, b = values(rng, (4, 3, 6), FLOAT32), weights(rng, (6, 5, 4), FLOAT32, 24)
    yield Case("tensordot", a, b, 1, tolerance=SUMS[FLOAT32])
    yield Case("tensordot", a, b, ((0, -1), (2, 0)), padding=1, tolerance=SUMS[FLOAT32])
    for n in (0, 1, 5):
        yield Case("matrix_power", b[:, 1:], n, tolerance=SUMS[FLOAT32])
    for order in (0, 1, 2, -1.5, np.inf):
        yield Case("vector_norm", a, (0, 2), ord=order)
    yield Case("vector_norm", 300 * a.astype(FLOAT16))  # its squares are past float16
    yield Case("vector_norm", a[:0], 0, True, np.inf)
    for kind in ("fro", 1, -np.inf):
        yield Case("matrix_norm", a, ord=kind)
