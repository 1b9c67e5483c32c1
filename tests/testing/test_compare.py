import numpy as np
import pytest

import gcops as gc
from gcops import testing
from gcops.core.dtypes import ALL, FLOATS, INTEGERS
from gcops.testing import EXACT, TOLERANCES, Tolerance, assert_same, inputs
from gcops.testing.compare import mismatch, poison


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_equal_arrays_pass(rng, dtype):
    for shape in ((), (0, 3), (9, 7)):
        x = inputs.extremes(rng, shape, dtype)
        assert mismatch(x, x.copy(), EXACT) is None
        assert mismatch(x.T, x.T) is None


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_is_reported_with_no_warning():
    assert "no finite distance" in mismatch(np.uint32([0x7F800001]).view("f4"), np.ones(1, "f4"))


def test_dtype_and_shape_must_match():
    with pytest.raises(AssertionError, match=r"got float32 .* want float64"):
        assert_same(np.zeros(3, np.float32), np.zeros(3))
    assert "shape (1,)" in mismatch(np.zeros(1), np.zeros(3))
    assert "shape (0, 2)" in mismatch(np.zeros((0, 2)), np.zeros((0, 3)))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_are_exact_whatever_the_tolerance(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert "(1 apart)" in mismatch(dtype.type(high), dtype.type(high - 1), Tolerance(1, 1))
    assert f"({high - low:,} apart)" in mismatch(dtype.type(low), dtype.type(high))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats_pass_just_inside_their_tolerance(dtype):
    relative, absolute = TOLERANCES[dtype.name]
    want = np.array([1000, 0], dtype)
    slack = np.array([1000 * relative, absolute])
    assert mismatch((want + 0.7 * slack).astype(dtype), want) is None
    assert mismatch((want + 1.5 * slack).astype(dtype), want).startswith("2 of 2")


@pytest.mark.parametrize(
    ("got", "want"), [(np.nan, 1), (1, np.nan), (np.inf, -np.inf), (np.inf, np.nan), (3e38, np.inf)]
)
def test_nan_and_infinity_count_by_position(got, want):
    report = mismatch(np.float32([1e30, got]), np.float32([0, want]), Tolerance(1, 1))
    assert "worst at (1,)" in report
    assert "no finite distance" in report


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_ulp_distance_runs_through_zero(dtype):
    least = np.finfo(dtype).smallest_subnormal
    assert "(3 ULP apart)" in mismatch(-least, dtype.type(2) * least, EXACT)
    assert "(1 ULP apart)" in mismatch(np.nextafter(dtype.type(1), 0), dtype.type(1), EXACT)


def test_a_report_gives_the_count_the_worst_and_the_places():
    want = np.ones((3, 5, 70), np.float32)
    got = want.copy()
    got[:, 4, 64:] = 1.5
    got[1, 4, 66] = 2
    assert mismatch(got, want).splitlines() == [
        "18 of 1,050 elements differ by more than 1e-05 relative + 1e-06 absolute "
        "(float32, shape (3, 5, 70))",
        "  worst at (1, 4, 66): got 2.0, want 1.0 (8,388,608 ULP apart)",
        "  on axis 0, of 3: everywhere",
        "  on axis 1, of 5: 4",
        "  on axis 2, of 70: 64 to 69",
    ]


@pytest.mark.parametrize(
    ("places", "words"),
    [
        (range(3, 64, 4), "3 to 63 in steps of 4"),
        ([0, 1, 5, 9, 10, 20, 30, 31, 50], "0 to 1, 5, 9 to 10, 20, and 3 more up to 50"),
    ],
)
def test_scattered_places_are_summed_up(places, words):
    assert mismatch(np.isin(np.arange(64), places), np.zeros(64, bool)).endswith(words)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_poison_does_not_pass_for_a_computed_nan(dtype):
    assert "5 are poison" in mismatch(poison((5,), dtype), np.full(5, np.nan, dtype))


def test_inputs_follow_the_printed_seed(capsys):
    first, again, other = (inputs.values(inputs.seeded(n), 8, np.int32) for n in (5, 5, 6))
    assert first.tolist() == again.tolist() != other.tolist()
    assert "seed 6" in capsys.readouterr().out


def test_input_makers_reach_the_edges(rng):
    assert {0, 1, 3, 4, 5, 31, 32, 33, 127, 128, 129} <= set(inputs.edge_sizes(32))
    assert {(0, 3), (2, 0), (65, 3), (2, 65)} <= set(inputs.edge_shapes(2))
    assert inputs.edge_shapes(0) == [()]
    assert len(np.unique(inputs.ties(rng, 500, np.float32))) <= 3
    assert {-128, 127, 0} <= set(inputs.extremes(rng, 500, np.int8).tolist())
    floats = inputs.extremes(rng, 500, np.float16)
    assert all(test(floats).any() for test in (np.isnan, np.isposinf, np.isneginf))


@pytest.mark.parametrize(
    "call",
    [
        lambda rng: testing.assert_same([1.0], [2.0], 1e-3),
        lambda rng: testing.assert_same(["a"], ["b"]),
        lambda rng: testing.assert_matches(3, [1]),
        lambda rng: testing.check_shader("", limits=[1]),
        lambda rng: testing.values(rng, -1, np.float32),
        lambda rng: testing.values(0, 3, np.float32),
        lambda rng: testing.extremes(rng, 3, np.str_),
        lambda rng: testing.edge_sizes(workgroup=0),
        lambda rng: testing.edge_shapes(-1),
        lambda rng: testing.seeded(-1),
    ],
)
def test_bad_arguments_are_typed(call, rng):
    with pytest.raises((gc.ArgumentError, gc.DTypeError)):
        call(rng)
