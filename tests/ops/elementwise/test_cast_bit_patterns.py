"""Casts from and to the dtypes of ml_dtypes, on every bit pattern and around every tie."""

import ml_dtypes
import numpy as np
import pytest

import gcops as gc
from gcops.core.dtypes import (
    ALL,
    BFLOAT16,
    FLOAT8_E8M0,
    FLOAT8S,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    INTEGERS,
    STORAGE_ONLY,
    SUPPORTED,
)

ADDED = (BFLOAT16, *STORAGE_ONLY)
EVERY_PAIR = [(a, b) for a in SUPPORTED for b in SUPPORTED if a != b and not {a, b} <= set(ALL)]
SMALLEST_NORMAL = float(np.finfo(FLOAT32).tiny)
ML_DTYPES_ROUNDS_ONCE = np.lib.NumpyVersion(ml_dtypes.__version__) >= "0.7.0"

# ml_dtypes warns of NaN and overflow, which these tests are about.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_pattern(dtype):
    return np.arange(1 << 8 * dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)


def hard_cases(dtype):
    """Every value of a narrow dtype. Of a wide one, those at and beside a narrow float's ties."""
    if dtype.itemsize <= 2:
        return np.array([False, True]) if dtype.kind == "b" else every_pattern(dtype)
    tops = np.arange(1 << 16, dtype=np.uint32) << 16
    ties = np.concatenate([tops, tops | 0x8000]).view(FLOAT32)
    if dtype.kind == "f":
        ties = ties.astype(dtype)
        beside = [np.nextafter(ties, dtype.type(end)) for end in (-np.inf, np.inf)]
        return np.concatenate([ties, *beside, np.array([1e300, -1e300, 1e-300]).astype(dtype)])
    limits = np.iinfo(dtype)
    whole = np.unique(ties[(limits.min <= ties) & (ties < float(limits.max))].astype(dtype))
    return np.concatenate([whole, whole - 1, whole + 1, np.array([limits.max], dtype)])


def defined_cases(source, target):
    """Less those that each device answers in its own way."""
    x = hard_cases(source)
    exact = x.astype(FLOAT64)
    if target in INTEGERS and (source.kind == "f" or source in (BFLOAT16, *FLOAT8S)):
        return x[(np.iinfo(target).min <= exact) & (exact < np.iinfo(target).max)]
    if {source, target} & {FLOAT64, np.dtype(bool)} and {source, target} != {FLOAT64, FLOAT8_E8M0}:
        return x[~((exact != 0) & (abs(exact) < SMALLEST_NORMAL))]  # it may flush these to zero
    return x


def assert_casts_like_ml_dtypes(source, target):
    x = defined_cases(source, target)
    got = gc.astype(x, target).numpy()
    assert_same_bits(x, got, gc.reference.astype(x, target))
    if ML_DTYPES_ROUNDS_ONCE:
        by_way_of_float32 = source in INTEGERS and target == FLOAT8_E8M0  # as in ONNX
        assert_same_bits(x, got, (x.astype(FLOAT32) if by_way_of_float32 else x).astype(target))


def assert_same_bits(x, got, want):
    assert got.dtype == want.dtype
    bits = f"u{want.itemsize}"
    both_nan = np.isnan(got.astype(FLOAT64)) & np.isnan(want.astype(FLOAT64))
    wrong = (got.view(bits) != want.view(bits)) & ~both_nan
    assert not wrong.any(), (wrong.sum(), x[wrong][:5], got[wrong][:5], want[wrong][:5])


@pytest.mark.parametrize("dtype", ADDED, ids=str)
def test_from_and_to_float32(dtype):
    assert_casts_like_ml_dtypes(dtype, FLOAT32)
    assert_casts_like_ml_dtypes(FLOAT32, dtype)


@pytest.mark.parametrize("source", [FLOAT16, FLOAT64, INT32, INT64], ids=str)
def test_bfloat16_is_rounded_once(source):
    assert_casts_like_ml_dtypes(source, BFLOAT16)


@pytest.mark.slow
@pytest.mark.parametrize(("source", "target"), EVERY_PAIR, ids=str)
def test_every_pair(source, target):
    assert_casts_like_ml_dtypes(source, target)


@pytest.mark.extended
@pytest.mark.parametrize("dtype", ADDED, ids=str)
def test_with_only_32_bit_types(dtype, pretend):
    pretend(without="float64 int64 narrow_storage")
    for other in (FLOAT32, INT64):
        assert_casts_like_ml_dtypes(dtype, other)
        assert_casts_like_ml_dtypes(other, dtype)
