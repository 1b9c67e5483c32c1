"""Inputs that find faults."""

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.dtypes import NumpyArray
from gcops.core.shapes import Shape, ShapeLike, replaced

SEED = 0


def seeded(seed: int = SEED) -> np.random.Generator:
    """A generator for the makers below. It prints its seed, which pytest shows with a failure."""
    print(f"gcops: random inputs from seed {seed}")
    return np.random.default_rng(seed)


def edge_sizes(workgroup: int = 64, vector: int = 4) -> list[int]:
    """0, and sizes at and beside the end of a vector, a workgroup, and a workgroup of vectors."""
    edges = (1, vector, workgroup, 2 * workgroup, workgroup * vector)
    return sorted({edge + offset for edge in edges for offset in (-1, 0, 1)})


def edge_shapes(rank: int, workgroup: int = 64, vector: int = 4) -> list[Shape]:
    """Each axis in turn takes each of the `edge_sizes`. The others are short, and unequal."""
    others = tuple(2 + n % 2 for n in range(rank))
    sizes = edge_sizes(workgroup, vector)
    shapes = (replaced(others, axis, size) for axis in range(rank) for size in sizes)
    return list(dict.fromkeys([others, *shapes]))


def values(rng: np.random.Generator, shape: ShapeLike, dtype: DTypeLike) -> NumpyArray:
    """Integers over their whole range, and floats from a normal distribution."""
    size = tuple(np.atleast_1d(np.array(shape, int)))
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(size).astype(dtype)
    if np.dtype(dtype).kind == "b":
        return rng.integers(0, 2, size).astype(dtype)
    limits = np.iinfo(np.dtype(dtype).name)
    return np.asarray(rng.integers(limits.min, limits.max, size, dtype, endpoint=True))


def ties(rng: np.random.Generator, shape: ShapeLike, dtype: DTypeLike) -> NumpyArray:
    """Only a few distinct values."""
    return _drawn_from(rng, values(rng, 3, dtype), shape)


def extremes(rng: np.random.Generator, shape: ShapeLike, dtype: DTypeLike) -> NumpyArray:
    """The ends of the range and the values around zero; for floats, also infinities and NaN."""
    if np.dtype(dtype).kind == "b":
        return values(rng, shape, dtype)
    pool: list[float]
    if np.dtype(dtype).kind == "f":
        floats = np.finfo(np.dtype(dtype).name)
        pool = [sign * x for sign in (1, -1) for x in (0.0, floats.tiny, 1, floats.max, np.inf)]
        pool.append(np.nan)
    else:
        ints = np.iinfo(np.dtype(dtype).name)
        pool = [ints.min, ints.min + 1, max(ints.min, -1), 0, 1, ints.max - 1, ints.max]
    return _drawn_from(rng, np.array(pool, dtype), shape)


def _drawn_from(rng: np.random.Generator, pool: NumpyArray, shape: ShapeLike) -> NumpyArray:
    return np.asarray(pool[values(rng, shape, np.uint32) % pool.size])
