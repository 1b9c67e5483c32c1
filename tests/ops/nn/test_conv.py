"""Convolution and its transpose. tests/ops/linalg runs them on a GPU's GEMM tiles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcops as gc
from gcops.testing.cases.linalg import SUMS, weights
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

FLOAT32 = np.dtype(np.float32)


def check(function, *arguments, **options):
    want = getattr(gc.reference, function)(*arguments, **options)
    assert_same(getattr(gc, function)(*arguments, **options), want, SUMS.get(want.dtype))


def test_a_layer_writes_to_a_padded_output(rng):
    x, w = values(rng, (1, 4, 6, 6), FLOAT32), weights(rng, (3, 4, 3, 3), FLOAT32, 36)
    output = gc.asarray(np.zeros((1, 3, 4, 4), FLOAT32), padding=1)
    gc.ops.Conv().configure(x, w, outputs=[output]).run()
    want = np.pad(gc.reference.conv(x, w), [(0, 0), (0, 0), (1, 1), (1, 1)])
    assert_same(output.numpy(padded=True), want, SUMS[FLOAT32])


def test_convolution_by_hand():
    x, w = np.float32([[[1, 2, 3, 4]]]), np.float32([[[1, 10]]])
    for side in (gc, gc.reference):
        assert np.asarray(side.conv(x, w, pads=(1, 0))).tolist() == [[[10, 21, 32, 43]]]
        spread = side.conv_transpose(x, w, strides=2)
        assert np.asarray(spread).tolist() == [[[1, 10, 2, 20, 3, 30, 4, 40]]]


@given(st.data())
def test_any_convolution(data):
    def draw(low, high, count):
        return data.draw(st.tuples(*[st.integers(low, high)] * count))

    rng, axes = np.random.default_rng(0), data.draw(st.integers(1, 3))
    groups, inputs, outputs = draw(1, 4, 3)
    kernel = draw(1, 3, axes)
    x = values(rng, (2, groups * inputs, *draw(5, 7, axes)), FLOAT32)
    function = data.draw(st.sampled_from(["conv", "conv_transpose"]))
    shape = (groups * outputs, inputs) if function == "conv" else (groups * inputs, outputs)
    w = weights(rng, (*shape, *kernel), FLOAT32, inputs * np.prod(kernel))
    check(function, x, w, None, draw(1, 3, axes), draw(0, 2, 2 * axes), draw(1, 2, axes), groups)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (gc.ShapeError, lambda x: gc.conv(x, x[:, :1])),
        (gc.ShapeError, lambda x: gc.conv(x, x, dilations=2)),
        (gc.ShapeError, lambda x: gc.conv(x, x, x[0, 0, 0])),
        (gc.ArgumentError, lambda x: gc.conv(x, x, strides=0)),
        (gc.ArgumentError, lambda x: gc.conv(x, x, pads="full")),
        (gc.ArgumentError, lambda x: gc.conv(x, x, pads=(1, 1, 1))),
    ],
)
def test_bad_input(error, call):
    with pytest.raises(error):
        call(np.ones((1, 2, 4, 4), FLOAT32))
