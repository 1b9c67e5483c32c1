"""Element-wise functions, casts and quantization."""

import itertools
from collections.abc import Iterator

import numpy as np

from gcops.core.dtypes import (
    BFLOAT16,
    BOOL,
    FLOAT8S,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT4,
    INT32,
    INT64,
    INTEGERS,
    STORAGE_ONLY,
    NumpyArray,
    is_float,
)
from gcops.testing.cases import Case
from gcops.testing.compare import EXACT
from gcops.testing.inputs import extremes, values

# Few shapes and dtypes for each function, since every combination compiles a pipeline.
COUNT = 1024

OF_FLOATS = """
    sqrt reciprocal floor ceil trunc round sign signbit abs negative positive square isnan isinf
    isfinite exp expm1 log log1p log2 log10 erf sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh relu leaky_relu elu sigmoid softplus gelu
"""
OF_TWO_FLOATS = """
    add subtract multiply divide floor_divide remainder fmod pow hypot atan2 logaddexp copysign
    nextafter absolute_difference maximum minimum equal not_equal less less_equal greater
    greater_equal
"""
OF_INTEGERS = {
    "int8": "abs negative sign square relu round bitwise_invert",
    "uint64": "sign",
}
OF_TWO_INTEGERS = {
    "int8": "add multiply floor_divide pow bitwise_right_shift",
    "uint8": "subtract absolute_difference bitwise_left_shift",
    "int16": "absolute_difference bitwise_and",
    "uint16": "bitwise_or remainder",
    "int32": "floor_divide remainder fmod pow",
    "uint32": "floor_divide less bitwise_right_shift",
    "int64": "floor_divide remainder multiply pow maximum equal bitwise_right_shift",
    "uint64": "floor_divide minimum bitwise_xor",
}


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _functions(rng)
    yield from _promotion(rng)
    yield from _shifts(rng)
    yield from _quantization(rng)
    yield from _dtypes_of_ml_dtypes(rng)


def _mixed(rng: np.random.Generator, dtype: str) -> NumpyArray:
    """Ordinary values, small whole numbers and extremes, in any order."""
    small = rng.integers(-9, 70, COUNT // 4).astype(dtype)
    ordinary = values(rng, COUNT // 4, dtype) * (3 if is_float(small.dtype) else 1)
    return rng.permutation(np.concatenate([ordinary, small, extremes(rng, COUNT // 2, dtype)]))


def _functions(rng: np.random.Generator) -> Iterator[Case]:
    def floats() -> NumpyArray:
        x = _mixed(rng, "float32")
        x[np.abs(x) == np.finfo(FLOAT32).tiny] *= 2**40  # a device may flush subnormal results
        return x

    x, y = floats(), floats()
    yield from (Case(name, x) for name in OF_FLOATS.split())
    yield from (Case(name, x, y) for name in OF_TWO_FLOATS.split())
    yield Case("gelu", x, approximate="tanh")
    yield Case("clip", x, -1, y)
    for arity, table in ((1, OF_INTEGERS), (2, OF_TWO_INTEGERS)):
        for integer, names in table.items():
            inputs = [_mixed(rng, integer) for _ in range(arity)]
            yield from (Case(name, *inputs) for name in names.split())

    halves = _mixed(rng, "float16"), _mixed(rng, "float16")
    yield from (Case(name, *halves, tolerance=EXACT) for name in ("divide", "nextafter"))
    yield from (Case(name, halves[0]) for name in ("gelu", "tanh"))
    doubles = 3 * values(rng, COUNT, FLOAT64)
    yield from (Case(name, doubles) for name in ("exp", "sin", "gelu"))

    p, q = values(rng, (3, 1, 7), BOOL), values(rng, (5, 7), BOOL)
    yield from (Case(f"logical_{name}", p, q) for name in ("and", "or", "xor"))
    yield Case("logical_not", p)
    for dtype in (FLOAT16, INT64):
        choices = extremes(rng, (5, 7), dtype), values(rng, (), dtype)
        yield Case("where", p, *choices, padding=1, tolerance=EXACT)
    for source, target in ((FLOAT32, FLOAT16), (INT64, FLOAT32), (FLOAT64, BOOL), (INT32, INT64)):
        yield Case("astype", _mixed(rng, source.name), target, tolerance=EXACT)
    for source, target in ((FLOAT32, INT32), (FLOAT64, INT64), (FLOAT16, np.dtype("u2"))):
        yield Case("bitcast", extremes(rng, (5, 7), source), target, padding=1, tolerance=EXACT)


def _promotion(rng: np.random.Generator) -> Iterator[Case]:
    signed, unsigned = extremes(rng, COUNT, INT64), extremes(rng, COUNT, np.dtype(np.uint64))
    yield Case("maximum", signed, unsigned, tolerance=EXACT)  # in float32
    yield Case("less", signed, unsigned)
    yield Case("greater", signed, -0.5)
    yield Case("divide", extremes(rng, COUNT, np.dtype(np.uint8)), 255)


def _shifts(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in INTEGERS:
        counts = np.arange(-3, 70).astype(dtype)
        yield Case("shift_left", values(rng, (5, 73), dtype), counts)
        yield Case("shift_left", extremes(rng, 1027, dtype), extremes(rng, 1027, dtype))
        yield Case("shift_left", values(rng, (4, 8), dtype), 3, padding=1)


def _quantization(rng: np.random.Generator) -> Iterator[Case]:
    x = np.append(np.arange(-600, 600) * 3.5, extremes(rng, 40, FLOAT32)).astype(FLOAT32)
    yield Case("quantize_linear", x, 7.0, 128)
    scales = rng.uniform(0.001, 0.1, (5, 1)).astype(FLOAT32)
    for dtype in (np.int8, np.uint16):
        zero_points = values(rng, (5, 1), dtype)
        yield Case("quantize_linear", values(rng, (5, 9), FLOAT32), scales, zero_points)
        yield Case("dequantize_linear", values(rng, (5, 9), dtype), scales, zero_points)
    for shift, scale in itertools.product((-9, 0, 9), (0, 1)):
        yield Case("dynamic_quantize_linear", (values(rng, (6, 50), FLOAT32) + shift) * scale)


def _dtypes_of_ml_dtypes(rng: np.random.Generator) -> Iterator[Case]:
    pair = values(rng, (2, COUNT), BFLOAT16)
    yield from (Case(name, *pair, tolerance=EXACT) for name in ("multiply", "nextafter"))
    x = np.append(np.arange(-600, 600) / 16, extremes(rng, 40, FLOAT32)).astype(FLOAT32)
    for dtype in (BFLOAT16, *STORAGE_ONLY):
        yield Case("astype", x, dtype, tolerance=EXACT)
        yield Case("astype", values(rng, COUNT, dtype), FLOAT32, tolerance=EXACT)
    for dtype in (INT4, FLOAT8S[0]):
        yield Case("quantize_linear", x, 0.75, 1, dtype)
        yield Case("dequantize_linear", values(rng, (5, 9), dtype), 0.75, 1)
