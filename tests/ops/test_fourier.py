"""Fourier transforms."""

import dataclasses
import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.backend import apply
from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import complex_dtype
from gcops.core.tuning import CPU, GPU, MOBILE
from gcops.lowering.ir import dispatches
from gcops.lowering.plan import lower
from gcops.ops.fourier.dft import Dft
from gcops.ops.fourier.operators import Fft, Irfft, Rfft
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

ALONG_ONE = "fft", "ifft", "rfft", "irfft", "hfft", "ihfft"
ALONG_SEVERAL = "fftn", "ifftn", "rfftn", "irfftn"
NORMS = st.sampled_from(["backward", "ortho", "forward"])


def signal(name, shape, dtype):
    dtype, takes_reals = np.dtype(dtype), name in ("rfft", "ihfft", "rfftn")
    return values(np.random.default_rng(0), shape, dtype if takes_reals else complex_dtype(dtype))


def assert_like_numpy(name, x, *arguments, tensor=None):
    """Within a few rounding errors of the largest bin."""
    got = getattr(gc.fft, name)(gc.asarray(x) if tensor is None else tensor, *arguments).numpy()
    want = getattr(np.fft, name)(x.astype(np.result_type(x, np.float64)), *arguments)
    assert (got.shape, got.dtype.kind, got.real.dtype) == (
        want.shape,
        want.dtype.kind,
        x.real.dtype,
    )
    assert abs(got - want).max() <= 8 * np.finfo(x.dtype).eps * abs(want).max()


@pytest.mark.parametrize("side", [gc, gc.reference])
def test_values_by_hand(side):
    got = side.stft(np.array([1, 2, 3, 4, 0, 0, 9], np.float32), 4, 2)
    want = [[[10, 0], [-2, 2], [-2, 0]], [[7, 0], [3, -4], [-1, 0]]]
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-14)
    assert_same(side.fft.fft([1, 2, 3, 4]), np.complex64([10, -2 + 2j, -2, -2 - 2j]), (0, 0))


@pytest.mark.extended
@pytest.mark.parametrize("small_gpu", [False, True])
def test_any_length_axis_and_layout(pretend, small_gpu):
    if small_gpu:  # a workgroup holds so little that short signals take several passes
        pretend(tuning=dataclasses.replace(GPU, fft_prime=17), shared_bytes=1024)

    @settings(max_examples=15)
    @given(st.data(), st.sampled_from(ALONG_ONE), st.integers(1, 700), NORMS)
    def check(data, name, n, norm):
        axis = data.draw(st.integers(0, 2))
        shape = [3, 2]
        shape.insert(axis, data.draw(st.sampled_from([n, n // 2 + 1, n + 3])))
        x = signal(name, shape, data.draw(st.sampled_from([np.float32, np.float64])))
        step = data.draw(st.sampled_from([1, -1]))
        tensor = gc.asarray(x)[1:, :, ::step] if shape[0] > 1 else gc.asarray(x)
        assert_like_numpy(name, tensor.numpy(), n, axis, norm, tensor=tensor)

    check()


@pytest.mark.extended
@settings(max_examples=12)
@given(st.data(), st.sampled_from(ALONG_SEVERAL), NORMS)
def test_several_axes(data, name, norm):
    axes = data.draw(st.lists(st.integers(0, 2), min_size=1, unique=True))
    lengths = data.draw(st.none() | st.tuples(*[st.sampled_from([-1, 4, 5])] * len(axes)))
    assert_like_numpy(name, signal(name, (4, 5, 4), np.float32), lengths, axes, norm)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("name", "n"),
    [
        ("fft", 4096),
        ("rfft", 12000),
        ("rfft", 1 << 17),
        ("irfft", 44100),
        ("ifft", 32771),
        ("hfft", 31 * 29),
    ],
)
def test_long_signals_under_a_gpus_plans(pretend, name, n):
    pretend(tuning=GPU)
    assert_like_numpy(name, signal(name, (2, n), np.float32), n)


@pytest.mark.extended
@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("onesided", [False, True])
@pytest.mark.parametrize(("points", "parts"), [(10, 1), (7, 2)])
def test_in_the_layout_of_onnx(rng, points, parts, inverse, onesided):
    x, op = values(rng, (2, 9, parts), np.float64), Dft(points, inverse, onesided)
    assert_same(apply(op, gc.asarray(x)), op.reference(x))


@settings(max_examples=60)
@given(
    st.integers(1, 1 << 14)
    | st.lists(st.sampled_from([2, 2, 2, 3, 5, 7, 31]), max_size=14).map(math.prod),
    st.sampled_from([Fft, Rfft, Irfft]),
    st.sampled_from([0, 1]),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([CPU, GPU, MOBILE]),
    st.sampled_from([(128, 16384), (256, 32768), (1024, 49152)]),
)
def test_every_length_has_a_plan_within_the_limits(n, kind, axis, dtype, tuning, limits):
    """Planning refuses a workgroup that the device can't run."""
    assume(n < 1 << 22)
    device = Capabilities(tuning=tuning, invocations=limits[0], shared_bytes=limits[1])
    steps = lower(kind(n, axis), [gc.TensorInfo((5, 6), dtype)], None, device).steps
    assert 1 <= len([*dispatches(steps)]) <= (1 if n <= 32 and tuning is GPU else 11)


@pytest.mark.extended
def test_a_convolution_down_columns_takes_one_dispatch_if_it_fits(pretend):
    pretend(tuning=GPU, shared_bytes=16384)
    with gc.trace() as events:
        assert_like_numpy("fft", signal("fft", (331, 5), np.float32), None, 0)
    assert [event.kind for event in events].count("dispatch") == 1


def test_thirty_seconds_of_speech_take_one_dispatch(rng, steps):
    x, window = values(rng, 480000, np.float32) / 20, np.hanning(400).astype(np.float32)
    assert_same(gc.stft(x, 400, 160, window), gc.reference.stft(x, 400, 160, window))
    assert steps(gc.stft, gc.asarray(x), 400, 160, gc.asarray(window)).count("stft") == 1


def test_a_constant_signal_leaves_no_bin_at_zero_over_zero():
    spectrum = gc.stft(np.ones(20, np.float32), 20, 5).numpy()
    assert spectrum[0, -1, 0] == 0
    assert 0 < abs(spectrum[0, -1, 1]) < 1e-14
    levels = np.float32(range(1, 99))[:, None] * np.ones(20, np.float32)
    assert gc.stft(levels, 20, 5, np.float32(np.hanning(21)[:20])).numpy().any(-1).all()
    assert not gc.stft(0 * levels, 20, 5).numpy().any()


def test_the_first_and_the_last_bin_of_reals_are_real(rng):
    assert not gc.fft.rfft(values(rng, (3, 12), np.float32)).numpy()[:, [0, -1]].imag.any()


def test_past_one_binding(pretend, rng):
    x = values(rng, (3, 1000), np.float32) / 8
    pretend(binding_bytes=4096)
    assert_same(gc.stft(x, 64, 64), gc.reference.stft(x, 64, 64))


@pytest.mark.extended
def test_signals_that_span_more_than_a_binding(pretend, rng):
    x = values(rng, (12, 100), np.complex64)
    pretend(binding_bytes=4096)
    assert_like_numpy("fft", x, None, 0)


def test_batch_axes_that_do_not_merge(rng):
    x = gc.asarray(values(rng, (3, 3, 3, 3, 4), np.complex64))[:2, :2, :2, :2]
    assert_like_numpy("fft", x.numpy(), tensor=x)


@pytest.mark.extended
def test_the_highest_rank(rng):
    x = values(rng, (2,) * 8, np.complex128)
    assert_like_numpy("fft", x.T, None, 3, tensor=gc.asarray(x).T)


def test_empty_inputs():
    assert gc.fft.rfft(np.ones((0, 4), np.float32)).shape == (0, 3)
    for side in (gc, gc.reference):
        assert_same(side.fft.irfft(np.ones((2, 0), np.complex64), 4), np.zeros((2, 4), np.float32))


def test_a_program_serves_any_number_of_frames(rng):
    def filtered(x):
        return gc.fft.irfft(gc.fft.rfft(x) * 0.5j), gc.stft(x[:, 0], 12, 2)

    program = gc.compile(filtered)
    for frames in range(20, 26):
        x = values(rng, (frames, 12), np.float32)
        for got, want in zip(program(x), filtered(gc.asarray(x)), strict=True):
            assert_same(got, want)
    assert len(program.describe()["compilations"]) == 2


@pytest.mark.extended
@settings(max_examples=8)
@given(st.integers(1, 30), st.floats(0.01, 100))
def test_frequencies_and_shifts(n, spacing):
    for name in ("fftfreq", "rfftfreq"):
        want = getattr(np.fft, name)(n, spacing).astype(np.float32)
        assert_same(getattr(gc.fft, name)(n, spacing), want)
    x = np.arange(3 * n).reshape(3, n)
    for name in ("fftshift", "ifftshift"):
        for axes in (None, -1):
            assert_same(getattr(gc.reference.fft, name)(x, axes), getattr(np.fft, name)(x, axes))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gc.stft(x[0], 1, 1), gc.ShapeError, "got a scalar"),
        (lambda x: gc.stft(x[:3], 4, 1), gc.ShapeError, "the signal only 3"),
        (lambda x: gc.stft(x, 4, 0), gc.ArgumentError, "frame_step must be at least 1"),
        (lambda x: gc.stft(x, 4, 1, x[:3]), gc.ShapeError, r"window must have shape \(4,\)"),
        (lambda x: gc.fft.fft(x, 0), gc.ArgumentError, "fft: the number of points must be"),
        (lambda x: gc.fft.irfft(x[:1]), gc.ArgumentError, "irfft: the number of points must be"),
        (lambda x: gc.fft.fft(x, 1 << 29), gc.LimitError, "points at most"),
        (lambda x: gc.fft.fft(x, axis=1), gc.ShapeError, "axis 1 is out of range"),
        (lambda x: gc.fft.fft(x, norm="none"), gc.ArgumentError, "norm is one of"),
        (lambda x: gc.fft.rfft(x * 1j), gc.DTypeError, "rfft: needs float inputs, got complex64"),
        (lambda x: gc.fft.fftn(x, (2, 2), (0,)), gc.ShapeError, "a length for each of the axes"),
        (lambda x: gc.fft.rfftn(x, axes=()), gc.ShapeError, "at least one axis"),
        (lambda x: gc.fft.fftfreq(4, 0), gc.ArgumentError, "can't be 0"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones(40, np.float32))
