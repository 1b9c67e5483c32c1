"""Products of 8-bit integers are exact on every path, and take their scales and epilogues along."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.core import tuning
from gcops.core.array import operand
from gcops.core.backend import Reference
from gcops.ops.linalg.integer_products import integer_conv, integer_matmul

BYTES = st.sampled_from([np.int8, np.uint8])
SMALLEST_GPU = {"invocations": 128, "workgroup": (128, 128, 64), "shared_bytes": 16384}
DEVICES = {
    "cpu": {},
    "gpu": {"tuning": tuning.GPU, "compute_units": 1, **SMALLEST_GPU},
    "bare": {"tuning": tuning.MOBILE, "without": "integer_dot_product narrow_storage subgroups"},
}


def levels(rng, shape, dtype):
    return rng.integers(0, 256, shape, np.uint8).view(dtype)


def sent(*arrays):
    return [None if x is None else gc.asarray(x) for x in arrays]


def wide(x):
    return 0 if x is None else x.astype(np.int64)


@pytest.mark.parametrize("kind", DEVICES)
def test_a_product_with_a_zero_point_for_each_row_and_column(pretend, rng, kind):
    pretend(**DEVICES[kind])
    a, a_zero = (levels(rng, shape, np.uint8) for shape in ((37, 80), (37, 1)))
    b, b_zero = (levels(rng, shape, np.int8) for shape in ((80, 22), 22))
    want = (wide(a) - a_zero) @ (wide(b) - b_zero)
    assert_array_equal(integer_matmul(*sent(a, b, a_zero, b_zero)), want)


@pytest.mark.extended
@pytest.mark.parametrize("kind", DEVICES)
@settings(max_examples=12)
@given(st.data())
def test_matmuls(pretend, rng, kind, data):
    pretend(**DEVICES[kind])
    m, n = (data.draw(st.sampled_from([1, 2, 5, 8, 67])) for _ in range(2))
    k = data.draw(st.sampled_from([0, 1, 7, 12, 16, 528]))
    batches = st.sampled_from([(), (3,), (2, 1), (2, 1, 3)])
    operands, zeros = [], []
    for matrix, vector in ((m, k), (m, 1)), ((k, n), (1, n)):
        batch, dtype = data.draw(batches), data.draw(BYTES)
        shape = data.draw(st.sampled_from([None, (), vector, (*batch, *vector), (*batch, 1, 1)]))
        operands.append(levels(rng, (*batch, *matrix), dtype))
        zeros.append(None if shape is None else levels(rng, shape, dtype))
    a, b = (wide(x) - wide(zero) for x, zero in zip(operands, zeros, strict=True))
    assert_array_equal(integer_matmul(*sent(*operands, *zeros)), a @ b)


@pytest.mark.extended
@pytest.mark.parametrize("kind", DEVICES)
@settings(max_examples=8)
@given(st.data())
def test_convolutions(pretend, rng, kind, data):
    pretend(**DEVICES[kind])
    groups, inputs, outputs, axes, side = (
        data.draw(st.sampled_from(x)) for x in ([1, 3], [1, 3, 4, 16], [1, 6], [1, 2], [1, 3])
    )
    options = {
        "strides": data.draw(st.integers(1, 2)),
        "pads": data.draw(st.sampled_from([0, 2, "same_lower"])),
        "dilations": data.draw(st.integers(1, 2)),
        "groups": groups,
    }
    x = levels(rng, (2, groups * inputs, *[7] * axes), data.draw(BYTES))
    weights = levels(rng, (groups * outputs, inputs, *[side] * axes), data.draw(BYTES))
    x_zero, zeros = levels(rng, (), x.dtype), levels(rng, len(weights), weights.dtype)
    filters = (wide(weights).T - zeros).T
    want = gc.reference.conv(wide(x) - x_zero, filters, **options)
    assert_array_equal(integer_conv(*sent(x, weights, x_zero, zeros), **options), want)


@pytest.mark.extended
def test_a_long_sum_of_extremes_wraps_as_int32_does():
    a, b = np.full(300_001, 255, np.uint8), np.full(300_001, -128, np.int8)
    got = integer_matmul(*sent(a, b, None, np.int8(127))).numpy()
    assert_array_equal(got, np.int64(300_001 * 255 * -255).astype(np.int32), strict=True)


@pytest.mark.extended
def test_operands_past_one_binding(pretend, rng):
    pretend(binding_bytes=4096)
    a, a_zero = (levels(rng, shape, np.uint8) for shape in ((96, 64), (96, 1)))
    b, b_zero = (levels(rng, shape, np.int8) for shape in ((64, 96), 96))
    want = (wide(a) - a_zero) @ (wide(b) - b_zero)
    assert_array_equal(integer_matmul(*sent(a, b, a_zero, b_zero)), want)
    x, weights = a.reshape(1, 16, 24, 16), b.reshape(96, 16, 2, 2)
    want = gc.reference.conv(wide(x) - 9, (wide(weights).T - b_zero).T, pads=1)
    assert_array_equal(integer_conv(*sent(x, weights, np.uint8(9), b_zero), pads=1), want)


def test_what_is_refused():
    a, b = sent(np.ones((2, 3), np.uint8), np.ones((3, 4), np.int8))
    with pytest.raises(gc.ShapeError, match=r"broadcasts to \(1, 4\)"):
        integer_matmul(a, b, None, operand(np.ones((2, 1, 4), np.int8)))
    with pytest.raises(gc.DTypeError):
        integer_matmul(a, b, operand(np.int8(1)), None)
    with pytest.raises(gc.DTypeError, match="int8 or uint8"):
        integer_matmul(gc.astype(a, np.int16), b, None, None)


@pytest.fixture
def layer(rng):
    """As `quantize_dynamic` writes it, with a residual connection."""
    weights, zeros = operand(levels(rng, (48, 48), np.int8)), operand(levels(rng, 48, np.int8))
    scales, bias = rng.uniform(-1e-3, 1e-3, (2, 48)).astype(np.float32)

    def function(x):
        quantized, scale, zero = gc.dynamic_quantize_linear(x)
        sums = integer_matmul(quantized, weights, zero, zeros)
        return gc.relu(gc.astype(sums, np.float32) * (scale * scales) + bias) + x

    return function


def check_layer(program, layer, x):
    with Reference().active():
        want = layer(operand(x)).numpy()
    assert_array_equal(program(x), want)


def test_a_quantized_layer_is_two_dispatches_and_one_trace_for_all_lengths(pretend, rng, layer):
    pretend(tuning=tuning.GPU)
    program = gc.compile(layer)
    for length in (5, 6, 7, 9):
        check_layer(program, layer, rng.standard_normal((1, length, 48), np.float32))
    described = program.describe()
    assert described["segments"][0]["dispatches"] == ["dynamic_quantize_linear", "integer_matmul"]
    assert [x["work"] for x in described["compilations"]] == ["trace", "trace"]


@pytest.mark.extended
@pytest.mark.parametrize("device_is", [{"bindings": 8}, {"binding_bytes": 2048}, DEVICES["bare"]])
def test_a_quantized_layer_on_a_small_device(pretend, rng, layer, device_is):
    pretend(**device_is)
    check_layer(gc.compile(layer), layer, rng.standard_normal((2, 9, 48), np.float32))


@pytest.mark.extended
def test_half_precision_leaves_a_quantized_layer_alone(rng, layer):
    program = gc.compile(layer, precision="fp16")
    check_layer(program, layer, rng.standard_normal((4, 48), np.float32))


@pytest.mark.extended
@pytest.mark.parametrize("kind", DEVICES)
@pytest.mark.parametrize("shape", [(), (3,), (5, 41), (3, 50, 333)])
def test_dynamic_quantization(pretend, rng, kind, shape):
    pretend(**DEVICES[kind])
    x = rng.standard_normal(shape, np.float32)
    x.reshape(-1)[-1] = 9  # past the last whole vector
    ties = np.resize(np.arange(511, dtype=np.float32) * np.float32(0.15), shape)
    for values in (x, -abs(x), np.abs(x), 0 * x, ties, ties - 7, x * np.float32(1e37)):
        got = gc.dynamic_quantize_linear(gc.permute_dims(values, range(x.ndim)[::-1]))
        for ours, theirs in zip(got, gc.reference.dynamic_quantize_linear(values.T), strict=True):
            assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.extended
@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_a_nan_shows_in_the_scale(nan):
    _, scale, _ = gc.dynamic_quantize_linear(np.float32([1, nan, -2, 3, 4]))
    assert np.isnan(scale.item())
