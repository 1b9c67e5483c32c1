"""Pools and local response normalization."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.backend import apply
from gcops.core.tuning import GPU
from gcops.ops.nn.pool import MaxPoolIndices
from gcops.testing.compare import assert_same
from gcops.testing.inputs import extremes, values


def check(function, x, *arguments, **options):
    want = getattr(gc.reference, function)(np.asarray(x), *arguments, **options)
    assert_same(getattr(gc, function)(x, *arguments, **options), want)


def channels_last(x):
    return gc.permute_dims(np.ascontiguousarray(x.transpose(0, 2, 3, 1)), (0, 3, 1, 2))


@pytest.mark.parametrize("side", [gc, gc.reference])
def test_values_by_hand(side):
    x = np.array([[[-3, -6, -9, -12]]], np.float32)

    def flat(result):
        return np.asarray(result).ravel().tolist()

    assert flat(side.max_pool(x, 2, pads=1)) == [-3, -6, -12]
    # A third window would start in the padding.
    assert flat(side.max_pool(x[..., :3], 2, pads=1, ceil_mode=True)) == [-3, -6]
    assert flat(side.average_pool(x, 3, 2, 1, ceil_mode=True)) == [-4.5, -9, -12]
    assert flat(side.average_pool(x, 3, 2, 1, 1, True, count_include_pad=True)) == [-3, -9, -6]
    channels = np.array([[1, 2, 3]], np.float32)
    want = np.array([[1 / 6, 2 / 14, 3 / 10]], np.float32)
    assert_same(side.local_response_norm(channels, 2, alpha=2, beta=1), want)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gc.max_pool(x[0, 0], 2), gc.ShapeError, "1 to 3 spatial axes"),
        (lambda x: gc.max_pool(x, 5), gc.ShapeError, "more than the padded input"),
        (lambda x: gc.max_pool(x[..., :0], 1, pads=1), gc.ShapeError, "planes that have elements"),
        (lambda x: gc.max_pool(x, 0), gc.ArgumentError, "at least 1"),
        (lambda x: gc.max_pool(x, 200, pads=100), gc.LimitError, "at most 16,384"),
        (lambda x: gc.average_pool(x.astype("c8"), 2), gc.DTypeError, "needs real"),
        (lambda x: gc.local_response_norm(x, 0), gc.ArgumentError, "size must be at least 1"),
        (lambda x: gc.local_response_norm(x[0, 0, 0], 1), gc.ShapeError, r"needs \(N, C"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((1, 2, 4, 4), np.float32))


@settings(max_examples=6)
@given(st.data(), st.integers(1, 3), st.booleans(), st.booleans())
def test_any_window(data, axes, ceil_mode, count_include_pad):
    def some(low, high, count=axes):
        return data.draw(st.lists(st.integers(low, high), min_size=count, max_size=count))

    x = values(np.random.default_rng(0), (2, 3, *some(5, 9)), np.float32)
    window = some(1, 3), some(1, 3), some(0, 3, 2 * axes), some(1, 2), ceil_mode
    check("max_pool", x, *window)
    check("average_pool", x, *window, count_include_pad)


@pytest.mark.parametrize("column_major", [False, True])
def test_indices_are_those_of_the_first_maximum(rng, column_major):
    x, op = extremes(rng, (2, 3, 7, 9), np.float32), MaxPoolIndices(2, 1, 2, 1, False, column_major)
    assert_same(apply(op, gc.asarray(x)), op.reference(x))


@pytest.mark.parametrize(
    ("function", "shape", "dtype", "window"),
    [
        ("max_pool", (1, 64, 112, 112), np.float16, (3, 2, 1)),
        ("average_pool", (1, 128, 56, 56), np.float32, (2, 2, 0)),
        ("average_pool", (2, 6, 9, 9), np.float32, (5, 1, 2)),
        ("max_pool", (2, 8, 9, 9), np.float32, (7, 2, 0)),
    ],
)
def test_channels_last_needs_no_copy_on_a_gpu(pretend, rng, function, shape, dtype, window):
    pretend(tuning=GPU)
    x = channels_last(values(rng, shape, dtype))
    op = (gc.ops.MaxPool if function == "max_pool" else gc.ops.AveragePool)(*window)
    preferred = op.preferred_layout([x.info], *op.validate(x.info))
    assert preferred.strides[1] == 1
    n, c, h, w = preferred.shape
    output = gc.permute_dims(gc.empty((n, h, w, c), dtype), (0, 3, 1, 2))
    with gc.trace() as events:
        op.configure(x, outputs=[output]).run()
    assert [event.name for event in events if event.kind == "dispatch"] == [function]
    assert_same(output, getattr(gc.reference, function)(x.numpy(), *window))


@pytest.mark.parametrize(
    ("function", "layout", "window", "options"),
    [
        ("max_pool", gc.asarray, ((4, 3), 2, 1), {"ceil_mode": True}),
        ("average_pool", gc.asarray, ((2, 3), 1, "same_lower"), {}),
        (
            "average_pool",
            channels_last,
            ((4, 2), 2, 1),
            {"ceil_mode": True, "count_include_pad": True},
        ),
    ],
)
def test_overlapping_windows_share_a_thread(pretend, rng, function, layout, window, options):
    pretend(tuning=GPU, compute_units=1)
    check(function, layout(values(rng, (2, 8, 52, 46), np.float32)), *window, **options)


def test_a_window_of_a_whole_large_plane(rng):
    x = rng.random((1, 2, 300, 300), np.float32)
    assert_same(gc.average_pool(x, 300), gc.reference.mean(x, (2, 3), keepdims=True))


def test_past_one_binding(pretend, rng):
    x = channels_last(values(rng, (2, 8, 16, 16), np.float32))
    pretend(binding_bytes=4096)
    check("max_pool", x, 3, 2, 1)


def test_local_response_norm_at_a_realistic_size(rng):
    check("local_response_norm", 50 * values(rng, (1, 96, 55, 55), np.float32), 5)


def test_a_large_result_of_a_channels_last_image_is_transposed_afterwards(pretend, steps, rng):
    pretend(tuning=GPU)
    x = gc.permute_dims(gc.asarray(values(rng, (2, 100, 101, 28), np.float32)), (0, 3, 1, 2))
    assert [name for name in steps(gc.max_pool, x, (2, 2), 1) if name != "barrier"][1] == "copy"
    check("max_pool", x, (2, 2), 1)
