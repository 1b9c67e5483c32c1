"""Convolutions and pools whose operands are past one binding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.backend import apply
from gcops.core.capabilities import MAX_BINDING_BYTES, Capabilities
from gcops.core.tuning import CPU, GPU
from gcops.lowering.ir import Dispatch
from gcops.lowering.plan import lower
from gcops.ops.nn.pool import AveragePool, MaxPool, MaxPoolIndices
from gcops.testing.cases.linalg import SUMS, weights
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

FLOAT32 = np.dtype(np.float32)
EXTENTS = {1: (300, 600), 2: (17, 24), 3: (7, 9)}  # by spatial axes: a plane is past 1,024 bytes

both_tunings = pytest.mark.parametrize("tuning", [CPU, GPU], ids=["cpu", "gpu"])


def ints(data, low, high, count):
    return data.draw(st.tuples(*[st.integers(low, high)] * count))


def channels_last(x):
    pixels = gc.asarray(np.ascontiguousarray(np.moveaxis(x, 1, -1)))
    return gc.permute_dims(pixels, (0, x.ndim - 1, *range(1, x.ndim - 1)))


layouts = st.sampled_from([gc.asarray, channels_last, lambda x: gc.asarray(x, padding=1)])


@pytest.mark.extended
@both_tunings
@pytest.mark.parametrize("function", ["conv", "conv_transpose"])
@settings(max_examples=6)
@given(data=st.data())
def test_any_convolution(function, tuning, pretend, data):
    rng, axes = np.random.default_rng(0), data.draw(st.integers(1, 3))
    images, groups, inputs, outputs = ints(data, 1, 2, 4)
    kernel = ints(data, 1, 3 if axes < 3 else 2, axes)
    x = values(rng, (images, groups * inputs, *ints(data, *EXTENTS[axes], axes)), FLOAT32)
    shape = (groups * outputs, inputs) if function == "conv" else (groups * inputs, outputs)
    w = weights(rng, (*shape, *kernel), FLOAT32, inputs * np.prod(kernel))
    bias = values(rng, groups * outputs, FLOAT32) if data.draw(st.booleans()) else None
    strides, dilations = ints(data, 1, 3, axes), ints(data, 1, 2, axes)
    arguments = w, bias, strides, ints(data, 0, 3, 2 * axes), dilations, groups
    pretend(tuning=tuning, binding_bytes=1024)
    got = getattr(gc, function)(data.draw(layouts)(x), *arguments)
    assert_same(got, getattr(gc.reference, function)(x, *arguments), SUMS[FLOAT32])


@both_tunings
@pytest.mark.parametrize(
    ("function", "x", "w", "options"),
    [
        ("conv", (1, 16, 3, 3), (20, 16, 3, 3), {}),
        ("conv", (1, 32, 3, 3), (24, 16, 3, 3), {"groups": 2}),
        ("conv", (1, 160, 3, 4), (160, 1, 3, 3), {"groups": 160}),
        ("conv", (1, 4, 20), (4, 4, 1), {"pads": 300}),
        ("conv_transpose", (1, 32, 2, 2), (32, 12, 3, 3), {"groups": 2}),
        ("conv_transpose", (1, 24, 6, 6), (24, 4, 3, 3), {"strides": 2, "output_padding": 1}),
        ("conv_transpose", (1, 4, 12, 12), (4, 4, 3, 3), {"strides": 2, "output_padding": 1}),
    ],
    ids=["weights", "grouped", "depthwise", "only padding", "transposed", "patches", "few inputs"],
)
def test_a_convolution_with_a_fused_epilogue(function, x, w, options, tuning, pretend, steps, rng):
    x, w = values(rng, x, FLOAT32), weights(rng, w, FLOAT32, np.prod(w[1:]))
    shape = getattr(gc.reference, function)(x, w, **options).shape
    bias, residual = values(rng, shape[1], FLOAT32), values(rng, shape, FLOAT32)

    def block(side, x, residual):
        return side.relu(getattr(side, function)(x, w, bias, **options) + residual)

    pretend(tuning=tuning, binding_bytes=4096)
    program = gc.compile(lambda *inputs: block(gc, *inputs), x, residual)
    assert_same(program(x, residual), block(gc.reference, x, residual), SUMS[FLOAT32])
    names = steps(program, x, residual)
    assert max(names.count(function), names.count(f"{function}.col2im")) > 1
    assert {name.split(".")[0] for name in names} <= {function, "copy", "barrier", "submit"}


@both_tunings
@settings(max_examples=10)
@given(data=st.data())
def test_any_pool(tuning, pretend, data):
    rng, axes = np.random.default_rng(0), data.draw(st.integers(1, 3))
    x = values(rng, (*ints(data, 1, 2, 2), *ints(data, *EXTENTS[axes], axes)), FLOAT32)
    kernel, strides, dilations = (ints(data, 1, most, axes) for most in (3, 3, 2))
    window = kernel, strides, ints(data, 0, 3, 2 * axes), dilations, data.draw(st.booleans())
    flag = data.draw(st.booleans())
    pools = [MaxPool(*window), AveragePool(*window, flag), MaxPoolIndices(*window, flag)]
    op = data.draw(st.sampled_from(pools))
    pretend(tuning=tuning, binding_bytes=1024)
    got = apply(op, data.draw(layouts)(x))
    assert_same(got, op.reference(x).astype(got.dtype))


@pytest.mark.parametrize("window", [(40,), (7, 3)], ids=["whole plane", "overlapping"])
def test_a_pool_that_runs_as_a_reduction(window, pretend, rng):
    x = values(rng, (1, 2, 40, 40), FLOAT32)
    pretend(binding_bytes=2048)
    assert_same(gc.max_pool(x, *window), gc.reference.max_pool(x, *window))


@pytest.mark.parametrize("compiled", [False, True])
def test_a_filter_past_one_binding_is_refused_in_the_users_shapes(compiled, pretend):
    x, w = np.ones((2, 200, 5, 5), FLOAT32), np.ones((3, 200, 3, 3), FLOAT32)
    pretend(binding_bytes=4096)
    message = r"^conv: .* 7,200 bytes .* 4,096; conv was given \(2, 200, 5, 5\), \(3, 200, 3, 3\)$"
    with pytest.raises(gc.LimitError, match=message):
        gc.compile(lambda x: gc.relu(gc.conv(x, w)), x)(x) if compiled else gc.conv(x, w)


def dispatches(op, shapes, capabilities):
    inputs = [gc.TensorInfo(shape, FLOAT32) for shape in shapes]
    return [x for x in lower(op, inputs, None, capabilities).steps if isinstance(x, Dispatch)]


def test_on_a_gpu_an_image_of_eight_gibibytes_takes_few_parts():
    steps = dispatches(gc.ops.Conv(pads=1), [(1, 32, 8192, 8192), (32, 32, 3, 3)], Capabilities())
    assert 4 < sum(step.name == "conv" for step in steps) <= 8
    assert max(x.end - x.begin for step in steps for x in step.ranges if x) <= MAX_BINDING_BYTES


def test_a_tall_halo_does_not_make_a_part_of_each_row():
    small = Capabilities(binding_bytes=1 << 27)
    steps = dispatches(gc.ops.Conv(dilations=36), [(1, 256, 512, 2048), (8, 256, 3, 3)], small)
    assert sum(step.name == "conv" for step in steps) < 64


def test_the_partial_sums_of_split_k_fit_too():
    small = Capabilities(tuning=CPU, binding_bytes=1 << 27)
    steps = dispatches(gc.ops.Conv(), [(1, 1, 140_000), (256, 1, 40_000)], small)
    assert sum(step.name == "conv.split_k_reduce" for step in steps) > 1


@pytest.mark.extended
def test_an_image_larger_than_lavapipes_binding(rng):
    x = rng.random((1, 1, 5800, 5800), FLOAT32)
    w = weights(rng, (1, 1, 3, 3), FLOAT32, 9)
    assert x.nbytes > 1 << 27
    got = gc.conv(gc.asarray(x, gc.Device()), w, strides=(2, 16), pads=1)
    assert_same(got, gc.reference.conv(x, w, strides=(2, 16), pads=1), SUMS[FLOAT32])
