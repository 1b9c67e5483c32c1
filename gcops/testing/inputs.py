"""Inputs that find faults."""

import numpy as np
from numpy.typing import DTypeLike

from gcops.core.axes import ShapeLike
from gcops.core.dtypes import NumpyArray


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
