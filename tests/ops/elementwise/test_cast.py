"""Conversion between every two dtypes, bit for bit."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.dtypes import ALL
from gcops.testing.inputs import extremes, values


def convertible(rng, source, target):
    """Values of every size, but no floats that an integer target can't hold."""
    x = np.append(extremes(rng, 64, source), values(rng, 448, source))
    if source.kind in "iu":
        return np.append(x, x >> rng.integers(0, 8 * source.itemsize, x.size).astype(source))
    if source.kind == "f":
        with np.errstate(over="ignore"):
            x = np.append(x, np.ldexp(x, rng.integers(0, 66, x.size))).astype(source)
        if target.kind in "iu":
            limits, as_float64 = np.iinfo(target), x.astype(float)
            x[~((as_float64 >= limits.min) & (as_float64 < limits.max + 1))] = 0
    return x


def assert_converts(x, target):
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(gc.astype(x, target).numpy(), x.astype(target), strict=True)


# One pair for each way through the loads and stores.
PAIRS = """
    f8-i8 f8-u8 i8-f8 u8-f8 f8-f2 f8-f4 f8-i1 f2-f8 i4-f8 f4-i8 f2-u8 u8-f4 i8-f2 i8-i2 i1-u8 u4-i8
    f4-u4 f4-u1 u4-f4 i4-f2 f2-b1 b1-f2 i2-u1
"""


@pytest.mark.parametrize("pair", PAIRS.split())
def test_pair(pair, rng):
    source, target = map(np.dtype, pair.split("-"))
    assert_converts(convertible(rng, source, target), target)


@pytest.mark.slow
@pytest.mark.parametrize("source", ALL, ids=str)
def test_every_pair(source, rng):
    for target in ALL:
        assert_converts(convertible(rng, source, target), target)


def test_a_near_tie_is_rounded_only_once():
    assert_converts(1 + 2.0**-11 + np.array([-(2.0**-40), 0, 2.0**-40, 2.0**-10]), np.float16)
    for dtype in (np.int64, np.uint64):
        assert_converts(np.array([2**62 + 2**38 + n for n in (-1, 0, 1, 2)], dtype), np.float32)
        assert_converts(np.array([2**62 + 2**9 + n for n in (-1, 0, 1, 2)], dtype), np.float64)


def test_a_tensor_of_that_dtype_is_returned_as_it_is():
    x = gc.ones(3)
    assert gc.astype(x, "float32") is x


def test_no_imaginary_part_is_dropped():
    with pytest.raises(gc.DTypeError, match="complex"):
        gc.astype([1j], np.float32)
