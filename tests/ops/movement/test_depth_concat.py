"""Depth concat, border fill, reshape and shift_left, beyond their case tables."""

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


@pytest.mark.parametrize("padding", [None, 2])
def test_each_input_is_filled_fenced_copied_and_flushed(padding, steps):
    inputs = [gc.asarray(ones(1, 2, side, side), padding=padding) for side in (7, 5, 3)]
    each = ["fill_border", "barrier", "depth_concat"]
    assert steps(gc.depth_concat, inputs) == [*each, "submit"] * 3
    program = gc.compile(lambda *parts: gc.depth_concat(parts), *inputs)
    assert steps(program, *inputs).count("submit") == 1


def test_a_smaller_plane_stands_centred_on_zeros():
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


@given(st.sampled_from(["constant", "replicate"]), borders, borders)
def test_fill_border_writes_its_border_and_no_more(mode, border, beyond):
    x = np.arange(1, 25, dtype=np.int16).reshape(2, 3, 4)
    padding = gc.Border(*np.add(list(vars(border).values()), list(vars(beyond).values())))
    tensor = gc.asarray(x, padding=padding)
    assert gc.fill_border(tensor, mode, -7, border) is tensor
    want = gc.reference.fill_border(gc.reference.fill_border(x, mode, -7, border), border=beyond)
    assert_array_equal(tensor.numpy(padded=True), want)


def test_fill_border_by_hand(steps):
    tensor = gc.asarray(np.array([[1, 2]], np.int16), padding=gc.Border(1, 1, 0, 2))
    gc.fill_border(tensor, "replicate")
    assert steps(gc.fill_border, tensor, "undefined") == []
    assert tensor.numpy(padded=True).tolist() == [[1, 1, 1, 2, 2]] * 2


@pytest.mark.parametrize("shape", [(6, 9, 10), (2, 50, 60), (1, 3, 2500)], ids=str)
def test_the_founding_operators_past_one_binding(shape, pretend, rng):
    pretend(binding_bytes=2048)
    x = values(rng, shape, np.int32)
    tensor = gc.asarray(x, padding=2)
    for mode in ("constant", "replicate"):
        want = gc.reference.fill_border(x, mode, 3, 2)
        assert_array_equal(gc.fill_border(tensor, mode, 3).numpy(padded=True), want)
    assert_array_equal(gc.reshape(tensor, (-1, 5)), x.reshape(-1, 5))
    assert_array_equal(gc.shift_left(tensor, x[0, 0] % 8), x << x[0, 0] % 8)
    inner = x[:, 1:-1, 2:-2]
    for small in (inner, gc.asarray(inner, padding=2)):
        assert_array_equal(gc.depth_concat([tensor, small]), gc.reference.depth_concat([x, inner]))


def test_reshape_is_a_view_unless_the_input_is_padded(steps):
    x = ones(2, 3, 4)
    assert steps(gc.reshape, gc.asarray(x), (4, -1)) == []
    assert steps(gc.reshape, gc.asarray(x, padding=1), (4, -1)) == ["reshape", "submit"]


def test_shift_left_by_hand():
    x = np.array([1, -1, 0x55, 1, 1, 1], np.int8)
    counts = np.array([7, 1, 4, 8, -1, 32], np.int8)
    assert gc.shift_left(x, counts).numpy().tolist() == [-128, -2, 0x50, 0, 0, 0]
    assert not gc.shift_left(x, 1000).numpy().any()


def ints(*shape):
    return ones(*shape, dtype=np.int32)


@pytest.mark.parametrize(
    ("error", "cause", "function", "arguments"),
    [
        (gc.ShapeError, "must be even", "depth_concat", [[ones(2, 4, 4), ones(2, 5, 4)]]),
        (gc.ShapeError, "one N", "depth_concat", [[ones(1, 2, 4, 4), ones(2, 2, 4, 4)]]),
        (gc.ShapeError, r"\(4, 4\)", "depth_concat", [[ones(4, 4), ones(4, 4)]]),
        (gc.DTypeError, "float32 and int32", "depth_concat", [[ones(1, 1, 1), ints(1, 1, 1)]]),
        (gc.ArgumentError, "2 or more", "depth_concat", [[ones(1, 1, 1)]]),
        (gc.ArgumentError, "a list", "depth_concat", [ones(2, 1, 1, 1)]),
        (gc.ShapeError, "6 elements", "reshape", [ones(2, 3), (4, 2)]),
        (gc.ShapeError, "only one", "reshape", [ones(2, 3), (-1, -1)]),
        (gc.ShapeError, "0 elements", "reshape", [ones(0, 3), (0, -1)]),
        (gc.ArgumentError, "integer", "reshape", [ones(2, 3), (2.0, 3)]),
        (gc.DTypeError, "float32", "shift_left", [ones(3), ones(3)]),
        (gc.DTypeError, "one dtype", "shift_left", [ints(3), ones(3, dtype=np.int8)]),
        (gc.DTypeError, "Python float", "shift_left", [ints(3), 1.0]),
        (gc.ShapeError, "broadcast", "shift_left", [ints(3), ints(4)]),
    ],
)
def test_bad_input_is_refused_before_anything_is_recorded(error, cause, function, arguments, steps):
    def refused(module):
        with pytest.raises(error, match=f"^{function}: .*{cause}"):
            getattr(module, function)(*arguments)
        gc.default_device().scheduler.sync()

    assert steps(refused, gc) == steps(refused, gc.reference) == []


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (gc.ShapeError, {"border": 2}),
        (gc.ArgumentError, {"mode": "mirror"}),
        (gc.DTypeError, {"value": 0.5}),
    ],
)
def test_fill_border_refuses_bad_attributes(error, options):
    with pytest.raises(error, match="fill_border"):
        gc.fill_border(gc.asarray(ints(2, 2), padding=1), **options)
    with pytest.raises(gc.ArgumentError, match="needs a Tensor"):
        gc.fill_border(ints(2, 2), **options)


def test_a_border_value_never_overflows_in_silence():
    tensor = gc.asarray(np.zeros((1, 1), np.float16), padding=1)
    with pytest.raises(gc.DTypeError, match="70000"):
        gc.fill_border(tensor, value=70000)
    assert gc.fill_border(tensor, value=-np.inf).numpy(padded=True)[0, 0] == -np.inf


def test_creation_errors_name_their_function():
    with pytest.raises(gc.ShapeError, match=r"^empty: "):
        gc.empty(-1)
    with pytest.raises(gc.ShapeError, match=r"^asarray: "):
        gc.asarray(np.ones(3), padding=1)
