"""Binary search, and what is built on it: isin, unique_* and repeat."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcops as gc
from gcops.testing import assert_matches
from gcops.testing.inputs import extremes, values

SMALL = st.lists(st.integers(-4, 4), max_size=40).map(lambda x: np.array(x, np.int32))


@given(SMALL, SMALL, st.sampled_from(["left", "right"]))
def test_searchsorted_finds_each_end_of_a_run(table, needles, side):
    table = np.sort(table)
    assert_matches(gc.searchsorted, table, needles, side, reference=np.searchsorted)


@pytest.mark.extended
@given(SMALL)
def test_unique_all_takes_a_vector_apart_and_puts_it_together(x):
    found = gc.unique_all(x)
    for got, want in zip(found, np.unique_all(x), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    assert gc.repeat(found.values, found.counts).numpy().tolist() == sorted(x)


@pytest.mark.extended
def test_nans_are_distinct_and_zeros_are_not():
    x = np.float32([np.nan, 0.0, -0.0, np.nan, -1])
    found = gc.unique_counts(x)
    np.testing.assert_array_equal(found.values, [-1, 0, np.nan, np.nan])
    assert found.counts.numpy().tolist() == [1, 2, 1, 1]
    assert gc.reference.unique_counts(x).counts.tolist() == [1, 2, 1, 1]
    assert gc.isin(x, x[:2]).numpy().tolist() == [False, True, True, False, False]


@pytest.mark.extended
@pytest.mark.parametrize("dtype", [gc.bfloat16, np.float32, np.float64])
def test_subnormals_stay_apart(dtype):
    tiny = np.array([0, 1, 2, 2, 3], f"u{np.dtype(dtype).itemsize}").view(dtype)
    assert gc.searchsorted(tiny, tiny).tolist() == [0, 1, 2, 2, 4]
    assert gc.unique_counts(tiny).counts.tolist() == [1, 1, 2, 1]
    assert gc.isin(tiny, tiny[1:2]).tolist() == [False, True, False, False, False]


@pytest.mark.extended
def test_mixed_dtypes_are_compared_in_one():
    table = np.int32([1, 2, 3])
    assert int(gc.searchsorted(table, 2.5)) == 2
    assert int(gc.searchsorted(table.astype(np.uint8), 300)) == 3
    assert gc.isin(table, np.float32([2, 2.5])).numpy().tolist() == [False, True, False]
    assert not gc.isin(table.astype(np.uint8), 257).numpy().any()
    # No float tells these apart.
    large, signed = np.uint64([0, 2**60, 2**60 + 2, 2**63]), np.int64([-1, 2**60 + 1, 2**60 + 2])
    for module in (gc, gc.reference):
        assert module.searchsorted(large, signed).tolist() == [0, 2, 2]
        assert module.searchsorted(signed, large, "right").tolist() == [1, 1, 3, 3]
        assert module.isin(signed, large).tolist() == [False, False, True]


@pytest.mark.extended
@pytest.mark.parametrize("limits", [{"binding_bytes": 4096}, {"without": "int64 narrow_storage"}])
def test_on_a_small_device(rng, pretend, limits):
    pretend(**limits)
    for dtype in (np.int16, np.int64, np.float32):
        table, needles = np.sort(values(rng, 2500, dtype)), extremes(rng, (3, 700), dtype)
        assert_matches(gc.searchsorted, table, needles, "right")
    x = rng.integers(0, 999, 2500, np.int32)
    assert_matches(gc.unique_all, x)
    assert_matches(gc.repeat, x, x % 3)


@pytest.mark.extended
@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
@pytest.mark.parametrize("length", [16385, 1 << 17, (1 << 17) + 71])
def test_a_sampled_table_is_searched_to_both_ends(rng, dtype, length):
    table = np.sort(rng.integers(1, min(np.iinfo(dtype).max, 2 * length), length, dtype))
    needles = np.concatenate([table - 1, table + 1])
    for side in ("left", "right"):
        assert_matches(gc.searchsorted, table, needles, side, reference=np.searchsorted)


@pytest.mark.slow
def test_a_million_elements_take_no_quadratic_work(rng):
    x = rng.integers(0, 1 << 20, 1 << 20, np.int32)
    assert_matches(gc.searchsorted, np.sort(x), x)
    assert_matches(gc.isin, x, x * 3)
    assert_matches(gc.unique_all, x)
    assert_matches(gc.repeat, x, x % 3)


@pytest.mark.parametrize("counts", [[1, -1, 2], [-1], [2**63 - 1, 2**63 - 1, 2]])
def test_repeat_refuses_a_count_out_of_range(counts):
    for repeats in (counts, gc.asarray(counts)):
        with pytest.raises(gc.ArgumentError, match=r"^repeat: needs counts that are not negative"):
            gc.repeat([1, 2, 3], repeats)


def test_complex_numbers_with_a_nan_in_either_part_come_last():
    z = np.complex64([complex(1, np.nan), 2, complex(np.nan, 0), 1])
    assert gc.unique_values(z).numpy().tobytes() == z[[3, 1, 0, 2]].tobytes()
