"""Depth concat, beyond its case table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.testing.inputs import values

UPSTREAM_PLANES = [(7, 7), (27, 13), (128, 64), (322, 243), (1245, 652), (1920, 1080), (4160, 3120)]
borders = st.builds(gc.Border, *[st.integers(0, 3)] * 4)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def ints(*shape):
    return ones(*shape, dtype=np.int32)


@pytest.mark.parametrize("padding", [None, 2])
def test_each_input_gets_a_fill_a_barrier_a_copy_and_a_flush(padding, steps):
    inputs = [gc.asarray(ones(1, 2, side, side), padding=padding) for side in (7, 5, 3)]
    each = ["fill_border", "barrier", "depth_concat"]
    assert steps(gc.depth_concat, inputs) == [*each, "submit"] * 3
    program = gc.compile(lambda *parts: gc.depth_concat(parts), *inputs)
    assert steps(program, *inputs).count("submit") == 1


def test_a_smaller_plane_is_centred_and_padded_with_zeros():
    small = gc.fill_border(gc.asarray(np.array([[[5, 6]]], np.int8), padding=1), value=9)
    result = gc.depth_concat([ones(1, 3, 4, dtype=np.int8), small])
    assert result.numpy()[1].tolist() == [[0, 0, 0, 0], [0, 5, 6, 0], [0, 0, 0, 0]]
    assert small.numpy().tolist() == [[[5, 6]]]


@given(
    st.sampled_from([(), (1,), (2,)]),
    st.lists(st.tuples(*[st.integers(0, 3)] * 3, borders), min_size=2, max_size=4),
)
def test_depth_concat_of_any_planes_and_padding(batch, parts):
    rng = np.random.default_rng(0)
    arrays = [values(rng, (*batch, c, 2 * h + 1, 2 * w), np.int16) for c, h, w, _ in parts]
    tensors = [gc.asarray(x, padding=part[3]) for x, part in zip(arrays, parts, strict=True)]
    result = gc.depth_concat([gc.fill_border(x, value=-1) for x in tensors])
    assert_array_equal(result, gc.reference.depth_concat(arrays), strict=True)


@pytest.mark.parametrize(("width", "height"), UPSTREAM_PLANES)
def test_depth_concat_at_the_originals_sizes(width, height, rng):
    # The largest output is past one binding on lavapipe.
    shapes = [(1, height, width), (1, height - 4, width - 2), (1, height - 2, width)]
    arrays = [rng.random(shape, np.float32) for shape in shapes]
    result = gc.depth_concat([arrays[0], gc.asarray(arrays[1], padding=2), arrays[2]])
    assert np.array_equal(result, gc.reference.depth_concat(arrays))


@pytest.mark.parametrize("shape", [(6, 9, 10), (2, 50, 60), (1, 3, 2500)], ids=str)
def test_past_one_binding(shape, pretend, rng):
    pretend(binding_bytes=2048)
    x = values(rng, shape, np.int32)
    tensor = gc.asarray(x, padding=2)
    inner = x[:, 1:-1, 2:-2]
    for small in (inner, gc.asarray(inner, padding=2)):
        assert_array_equal(gc.depth_concat([tensor, small]), gc.reference.depth_concat([x, inner]))


@pytest.mark.parametrize(
    ("error", "cause", "arguments"),
    [
        (gc.ShapeError, "must be even", [[ones(2, 4, 4), ones(2, 5, 4)]]),
        (gc.ShapeError, "one N", [[ones(1, 2, 4, 4), ones(2, 2, 4, 4)]]),
        (gc.ShapeError, r"\(4, 4\)", [[ones(4, 4), ones(4, 4)]]),
        (gc.DTypeError, "float32 and int32", [[ones(1, 1, 1), ints(1, 1, 1)]]),
        (gc.ArgumentError, "2 or more", [[ones(1, 1, 1)]]),
        (gc.ArgumentError, "a list", [ones(2, 1, 1, 1)]),
    ],
)
def test_bad_input_is_refused_before_any_work(error, cause, arguments, assert_refused):
    assert_refused("depth_concat", arguments, error, cause)
