"""Convolution and its transpose. tests/ops/linalg runs them on a GPU's GEMM tiles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import planning_only

import gcops as gc
from gcops.core.tuning import GPU
from gcops.ops.linalg import operands
from gcops.runtime.pipelines import describe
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


def channels_last(x):
    stored = gc.asarray(np.ascontiguousarray(np.moveaxis(x, 1, -1)))
    return gc.permute_dims(stored, (0, x.ndim - 1, *range(1, x.ndim - 1)))


@pytest.fixture
def on_a_gpu(pretend):
    """With one compute unit, so that small images take the direct kernel's large blocks."""
    pretend(tuning=GPU, compute_units=1)


@pytest.mark.parametrize(
    ("image", "filters", "layout", "options"),
    [
        ((1, 1, 70, 64), (1, 1, 3, 3), np.asarray, {"pads": 1}),
        ((2, 8, 15, 17), (8, 1, 3, 3), channels_last, {"groups": 8, "strides": (2, 1)}),
        ((2, 2, 2100), (2, 1, 11), np.asarray, {"groups": 2, "pads": 5}),
        ((1, 4, 5, 6), (4, 1, 7, 7), channels_last, {"groups": 4, "pads": (3, 2)}),
    ],
    ids=["vectors of pixels", "vectors of channels", "chunks across", "chunks down"],
)
def test_the_direct_kernel(image, filters, layout, options, on_a_gpu, rng):
    x, w = values(rng, image, FLOAT32), weights(rng, filters, FLOAT32, np.prod(filters[1:]))
    check("conv", layout(x), w, values(rng, len(w), FLOAT32), **options)


@pytest.mark.extended
@settings(max_examples=20)
@given(st.data())
def test_any_convolution_of_few_channels_on_a_gpu(on_a_gpu, data):
    def draw(*choices):
        return data.draw(st.sampled_from(choices))

    rng = np.random.default_rng(0)
    extents = draw((700,), (23, 32), (21, 19), (7, 9, 8))
    groups, inputs, outputs = draw((8, 1, 1), (3, 1, 1), (4, 1, 2), (2, 4, 4), (1, 3, 5), (1, 8, 3))
    kernel = [draw(1, 2, 3, 4) for _ in extents]
    function = draw("conv", "conv_transpose")
    shape = (groups * outputs, inputs) if function == "conv" else (groups * inputs, outputs)
    x = draw(np.asarray, channels_last)(values(rng, (2, groups * inputs, *extents), FLOAT32))
    w = weights(rng, (*shape, *kernel), FLOAT32, inputs * np.prod(kernel))
    bias = values(rng, groups * outputs, FLOAT32)
    check(function, x, w, bias, draw(1, 2), draw(0, 1, 2), draw(1, 1, 2), groups)


def test_a_depthwise_convolution_into_unaligned_planes(on_a_gpu, rng):
    x, w = values(rng, (2, 64, 16), FLOAT32), weights(rng, (16, 1, 3), FLOAT32, 3)
    state = values(rng, (2, 16, 3), FLOAT32)

    def stream(module, x, state):
        return module.concat([state, module.conv(x.mT, w, pads=1, groups=16)], -1)

    got = gc.compile(lambda *inputs: stream(gc, *inputs))(x, state)
    assert_same(got, stream(gc.reference, x, state), SUMS.get(FLOAT32))


def test_a_pointwise_convolution_of_many_images_with_large_weights_can_be_planned():
    x, w = (
        gc.TensorInfo((2048, 2048, 16, 8), "float16"),
        gc.TensorInfo((1024, 2048, 1, 1), "float16"),
    )
    assert gc.ops.Conv().workspace(x, w) <= x.nbytes + w.nbytes


def test_a_pointwise_convolution_of_planes_takes_no_copy(on_a_gpu, steps, rng):
    x, w = values(rng, (2, 16, 8, 16), FLOAT32), weights(rng, (12, 16, 1, 1), FLOAT32, 16)
    x, w, bias = map(gc.asarray, (x, w, values(rng, 12, FLOAT32)))
    assert steps(gc.conv, x, w, bias) == ["conv", "submit"]
    check("conv", x, w, bias)


@pytest.mark.parametrize(
    ("image", "kernel", "layout"),
    [
        ((2, 3, 19, 33), (8, 8), np.asarray),
        ((2, 3, 18, 27), (9, 9), channels_last),
        ((1, 1, 200), (64,), np.asarray),
        ((1, 2, 4, 13, 12), (2, 6, 6), np.asarray),
    ],
)
def test_windows_that_tile_an_image_become_a_plain_gemm(image, kernel, layout, on_a_gpu, rng):
    x, bias = values(rng, image, FLOAT32), values(rng, (36,), FLOAT32)
    w = weights(rng, (36, image[1], *kernel), FLOAT32, image[1] * np.prod(kernel))
    check("conv", layout(x), w, bias, strides=kernel)
    with planning_only(gc.default_device()) as steps:
        gc.conv(layout(x), w, strides=kernel)
    windows = (describe(x.shader, x.specialization, 0) for x in steps)
    assert not any(f"KERNEL_X={kernel[-1]}" in x for x in windows)


def test_odd_channels_are_padded(on_a_gpu, monkeypatch, rng):
    monkeypatch.setattr(operands, "MIN_USES_TO_PAD", 0)
    monkeypatch.setattr(operands, "MIN_WORK_TO_PAD", 0)
    x, w = values(rng, (1, 18, 5, 5), FLOAT32), weights(rng, (22, 9, 2, 2), FLOAT32, 36)
    check("conv", x, w, groups=2)


@pytest.mark.parametrize(("kernel", "stride"), [(4, 2), (3, 2), (3, 1)])
def test_an_infinity_spreads_no_further_than_the_transposed_kernel(kernel, stride):
    x, w = np.ones((1, 1, 9), FLOAT32), np.ones((1, 2, kernel), FLOAT32)
    x[0, 0, 4] = np.inf
    check("conv_transpose", x, w, strides=stride)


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
