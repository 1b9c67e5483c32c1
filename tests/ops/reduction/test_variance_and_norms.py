"""Variance and the vector norms: their accuracy, and how often they read the input."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.tuning import GPU
from gcops.testing import assert_matches
from gcops.testing.inputs import values


def dispatches(steps, call, *arguments):
    return [name for name in steps(call, *arguments) if name not in ("barrier", "submit")]


@pytest.mark.extended
@settings(max_examples=12)
@given(st.data(), st.lists(st.integers(1, 6), max_size=6), st.booleans())
def test_any_axes_of_any_layout(data, shape, keepdims):
    order = data.draw(st.permutations(range(len(shape))))
    axes = tuple(axis for axis in order if data.draw(st.booleans()))
    x = values(np.random.default_rng(0), shape, np.float32)
    assert_matches(lambda x: gc.std(gc.permute_dims(x, order), axes, keepdims, 0.5), x)
    assert_matches(lambda x: gc.vector_norm(gc.permute_dims(x, order), axes, keepdims), x)


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "count"),
    [
        ((7, 301), 1, np.float32, 1),
        ((4, 36869), 1, np.float32, 3),
        pytest.param((4100, 9), 0, np.int16, 3, marks=pytest.mark.extended),
        pytest.param((2, 20001), None, np.float64, 3, marks=pytest.mark.extended),
    ],
)
def test_variance_is_accurate_far_from_zero(pretend, steps, rng, shape, axis, dtype, count):
    pretend(tuning=GPU)
    x = rng.normal(30000, 2, shape).astype(dtype)
    want = x.astype(np.float64).var(axis, ddof=1)
    np.testing.assert_allclose(gc.var(x, axis, correction=1), want, 2e-6)
    assert dispatches(steps, gc.var, gc.asarray(x), axis, False, 1) == ["var"] * count


@pytest.mark.extended
@pytest.mark.parametrize("axis", [0, 1, None])
def test_past_one_binding(pretend, rng, axis):
    pretend(binding_bytes=4096)
    x = values(rng, (50, 60), np.float32)
    assert_matches(gc.std, x, axis, correction=1)
    assert_matches(gc.vector_norm, x, axis)


@pytest.mark.parametrize("order", [1, 2, -np.inf])
def test_common_norms_take_their_powers_as_they_load(steps, rng, order):
    x = gc.asarray(values(rng, (5, 132), np.float16))
    assert_matches(gc.vector_norm, x, 1, ord=order)
    assert dispatches(steps, gc.vector_norm, x, 1, False, order) == ["norm"]


def test_the_root_of_a_perfect_square_is_exact():
    sides = np.arange(800, dtype=np.float32)
    legs = np.stack([3 * sides, -4 * sides], 1)
    np.testing.assert_array_equal(gc.vector_norm(legs, 1), 5 * sides)
    np.testing.assert_array_equal(gc.std(np.stack([sides, -sides], 1), 1), sides)
