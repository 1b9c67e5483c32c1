"""Fourier transforms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcops as gc
from gcops.core.backend import apply
from gcops.ops.fourier import Dft
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values


@pytest.mark.parametrize("side", [gc, gc.reference])
def test_values_by_hand(side):
    got = side.stft(np.array([1, 2, 3, 4, 0, 0, 9], np.float32), 4, 2)
    assert np.asarray(got).tolist() == [[[10, 0], [-2, 2], [-2, 0]], [[7, 0], [3, -4], [-1, 0]]]


@given(st.integers(1, 3000), st.sampled_from([1, 2]), st.booleans(), st.booleans())
def test_any_length(points, parts, inverse, onesided):
    x = values(np.random.default_rng(0), (2, points, parts), np.float64) / points
    op = Dft(inverse, onesided)
    assert_same(apply(op, gc.asarray(x)), op.reference(x))


def test_thirty_seconds_of_speech(rng):
    x, window = values(rng, 480000, np.float32) / 20, np.hanning(400).astype(np.float32)
    assert_same(gc.stft(x, 400, 160, window), gc.reference.stft(x, 400, 160, window))


def test_past_one_binding(pretend, rng):
    x = values(rng, (3, 1000), np.float32) / 8
    pretend(binding_bytes=4096)
    assert_same(gc.stft(x, 64, 64), gc.reference.stft(x, 64, 64))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gc.stft(x[0], 1, 1), gc.ShapeError, "got a scalar"),
        (lambda x: gc.stft(x[:3], 4, 1), gc.ShapeError, "the signal only 3"),
        (lambda x: gc.stft(x, 4, 0), gc.ArgumentError, "frame_step must be at least 1"),
        (lambda x: gc.stft(x, 4, 1, x[:3]), gc.ShapeError, r"window must have shape \(4,\)"),
        (lambda x: gc.stft(x.astype(int), 4, 1), gc.DTypeError, "stft: needs float"),
        (lambda x: gc.stft(x, 32771, 9000), gc.LimitError, "prime factors may reach 32,768"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones(40000, np.float32))
