"""Inputs that find faults."""

import numpy as np
from ml_dtypes import finfo, iinfo
from numpy.typing import DTypeLike

from gcops.core.dtypes import (
    FLOAT8S,
    NIBBLES,
    STORAGE_ONLY,
    NumpyArray,
    as_dtype,
    complex_dtype,
    is_complex,
    is_float,
    real_dtype,
)
from gcops.core.errors import ArgumentError, host_memory
from gcops.core.shapes import Shape, ShapeLike, as_int, as_ints, replaced

SEED = 0


def seeded(seed: int = SEED) -> np.random.Generator:
    """A generator for the makers below. It prints its seed, which pytest shows with a failure."""
    seed = as_int("seeded", "seed", seed, minimum=0)
    print(f"gcops: random inputs from seed {seed}")
    return np.random.default_rng(seed)


def edge_sizes(workgroup: int = 64, vector: int = 4) -> list[int]:
    """0, and sizes at and beside the end of a vector, a workgroup, and a workgroup of vectors."""
    workgroup, vector = as_ints("edge_sizes", "each size", (workgroup, vector), minimum=1)
    edges = (1, vector, workgroup, 2 * workgroup, workgroup * vector)
    return sorted({edge + offset for edge in edges for offset in (-1, 0, 1)})


def edge_shapes(rank: int, workgroup: int = 64, vector: int = 4) -> list[Shape]:
    """Each axis in turn takes each of the `edge_sizes`. The others are short, and unequal."""
    rank = as_int("edge_shapes", "rank", rank, minimum=0)
    others = tuple(2 + n % 2 for n in range(rank))
    sizes = edge_sizes(workgroup, vector)
    shapes = (replaced(others, axis, size) for axis in range(rank) for size in sizes)
    return list(dict.fromkeys([others, *shapes]))


@host_memory("values")
def values(rng: np.random.Generator, shape: ShapeLike, dtype: DTypeLike) -> NumpyArray:
    """Integers and 8-bit floats over their whole range, other floats from a normal distribution."""
    if not hasattr(rng, "standard_normal"):
        raise ArgumentError(f"values: needs a generator, such as seeded(0), got {rng!r}")
    size, dtype = as_ints("values", "each extent", shape, minimum=0), as_dtype(dtype)
    if is_complex(dtype):
        return _joined(*(values(rng, size, real_dtype(dtype)) for _ in range(2)))
    if is_float(dtype):
        return rng.standard_normal(size).astype(dtype)
    if dtype.kind == "b":
        return rng.integers(0, 2, size).astype(dtype)
    if dtype in STORAGE_ONLY:
        return rng.integers(0, 16 if dtype in NIBBLES else 256, size, np.uint8).view(dtype)
    limits = np.iinfo(dtype.name)
    return np.asarray(rng.integers(limits.min, limits.max, size, dtype, endpoint=True))


def ties(rng: np.random.Generator, shape: ShapeLike, dtype: DTypeLike) -> NumpyArray:
    """Only a few distinct values."""
    return _drawn_from(rng, values(rng, 3, dtype), shape)


def extremes(rng: np.random.Generator, shape: ShapeLike, dtype: DTypeLike) -> NumpyArray:
    """The ends of the range and the values around zero; for floats, also infinities and NaN."""
    dtype = as_dtype(dtype)
    if dtype.kind == "b":
        return values(rng, shape, dtype)
    if is_complex(dtype):
        return _joined(*(extremes(rng, shape, real_dtype(dtype)) for _ in range(2)))
    pool: list[float]
    if is_float(dtype) or dtype in FLOAT8S:
        floats = finfo(dtype)
        pool = [sign * x for sign in (1, -1) for x in (0.0, floats.tiny, 1, floats.max, np.inf)]
        pool.append(np.nan)
    else:
        ints = iinfo(dtype)
        pool = [ints.min, ints.min + 1, max(ints.min, -1), 0, 1, ints.max - 1, ints.max]
    return _drawn_from(rng, np.array(pool, dtype), shape)


def _joined(real: NumpyArray, imaginary: NumpyArray) -> NumpyArray:
    """With no arithmetic, which would spread a NaN or an infinity to the other part."""
    return np.stack([real, imaginary], -1).view(complex_dtype(real.dtype))[..., 0]


def _drawn_from(rng: np.random.Generator, pool: NumpyArray, shape: ShapeLike) -> NumpyArray:
    return np.asarray(pool[values(rng, shape, np.uint32) % pool.size])
