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
    want = [[[10, 0], [-2, 2], [-2, 0]], [[7, 0], [3, -4], [-1, 0]]]
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-14)


@given(st.integers(1, 3000), st.sampled_from([1, 2]), st.booleans(), st.booleans())
def test_any_length(points, parts, inverse, onesided):
    x = values(np.random.default_rng(0), (2, points, parts), np.float64) / points
    op = Dft(inverse, onesided)
    assert_same(apply(op, gc.asarray(x)), op.reference(x))


def test_thirty_seconds_of_speech(rng):
    x, window = values(rng, 480000, np.float32) / 20, np.hanning(400).astype(np.float32)
    assert_same(gc.stft(x, 400, 160, window), gc.reference.stft(x, 400, 160, window))


def test_a_constant_signal_leaves_no_bin_at_zero_over_zero():
    spectrum = gc.stft(np.ones(20, np.float32), 20, 5).numpy()
    assert spectrum[0, -1, 0] == 0
    assert 0 < abs(spectrum[0, -1, 1]) < 1e-14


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
