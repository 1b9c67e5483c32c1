"""Quantized operators, beyond the conformance cases."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx_models import assert_as_onnxruntime, one_node

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.onnx.session import runner_of


def test_convolution_with_a_scale_for_each_filter(rng):
    x = rng.integers(0, 256, (1, 4, 9, 9), np.uint8), np.float32(2**-6), np.uint8(120)
    weights = rng.integers(-60, 60, (3, 4, 3, 3), np.int8), np.float32([1, 2, 4]) / 512
    rest = np.zeros(3, np.int8), np.float32(2**-4), np.uint8(100), np.int32([500, 0, -900])
    assert_as_onnxruntime(*one_node("QLinearConv", 10, [*x, *weights, *rest], pads=[1, 1, 1, 1]))


def test_a_last_block_that_is_short(rng):
    inputs = rng.integers(-99, 99, (2, 7), np.int8), rng.random((2, 3), np.float32)
    assert_as_onnxruntime(*one_node("DequantizeLinear", 21, inputs, block_size=3))
    model, feeds = one_node("DequantizeLinear", 21, inputs, block_size=2)
    with pytest.raises(gc.ShapeError, match=r"scales.*\(2, 4\)"):
        InferenceSession(model).run(None, feeds)


def small_levels(rng, *shape, dtype=np.int8):
    """ONNX Runtime's AVX2 kernels saturate a pair of products at 16 bits."""
    return rng.integers(-60 if dtype == np.int8 else 0, 60, shape).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "columns", "optional"),
    [(np.int8, (6,), 2), pytest.param(np.uint8, (), 0, marks=pytest.mark.extended)],
)
def test_products_with_float_results(single, assert_agrees, rng, dtype, columns, optional):
    x, b = rng.standard_normal((2, 5, 32), np.float32), small_levels(rng, 32, 6, dtype=dtype)
    scale, bias = (np.asarray(rng.random(shape), np.float32) for shape in (columns, 6))
    rest = [small_levels(rng, *columns, dtype=dtype), bias][:optional]
    assert_agrees(*single("com.microsoft.DynamicQuantizeMatMul", x, b, scale, *rest), within=1e-6)
    a = rng.integers(0, 256, x.shape, np.uint8)
    inputs = a, b, np.float32([0.3]), scale, np.uint8([100]), *rest
    assert_agrees(*single("com.microsoft.MatMulIntegerToFloat", *inputs), within=1e-6)


def ran(session, feeds):
    """The outputs, and the description of the segment that made them."""
    program, _ = runner_of(session).prepare(None, feeds)
    return session.run(None, feeds), program.describe()["segments"][-1]


def test_a_tied_table_stays_int8_and_is_on_the_device_once(parse, device, rng):
    text = """m (int64[?] ids) => (y) {
        floats = DequantizeLinear<axis = 0>(table, scales)
        rows = Gather(floats, ids)
        levels, scale, zero = DynamicQuantizeLinear(rows)
        transposed = Transpose(table)
        y = MatMulInteger(levels, transposed, zero)
    }"""
    table, scales = small_levels(rng, 2048, 256), rng.random(2048, np.float32)
    before, feeds = device.memory().used_bytes, {"ids": np.array([3, 2047])}
    session = InferenceSession(parse(text, table=table, scales=scales))
    (y,), segment = ran(session, feeds)
    levels, _, zero = gc.reference.dynamic_quantize_linear((table * scales[:, None])[feeds["ids"]])
    assert_array_equal(y, (levels.astype(np.int32) - zero) @ table.T)
    assert device.memory().used_bytes - before + segment["arena bytes"] < 1.1 * table.nbytes


@pytest.mark.extended
def test_a_requantized_convolution_is_one_dispatch_on_int8_weights(parse, device, rng):
    text = """m (uint8[1, 64, 3, 3] x) => (y) {
        y = QLinearConv(x, scale, zero, w, w_scale, w_zero, scale, zero, bias)
    }"""
    model = parse(
        text,
        opset=21,
        scale=np.array(0.5, np.float32),
        zero=np.array(100, np.uint8),
        w=small_levels(rng, 256, 64, 3, 3),
        w_scale=rng.random(256, np.float32) / 512,
        w_zero=np.zeros(256, np.int8),
        bias=rng.integers(-9999, 9999, 256, np.int32),
    )
    before, feeds = device.memory().used_bytes, {"x": rng.integers(0, 256, (1, 64, 3, 3), np.uint8)}
    session = InferenceSession(model)
    (y,), segment = ran(session, feeds)
    (want,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    assert_array_equal(y, want)
    assert segment["dispatches"].count("integer_conv") == len(segment["nodes"]) == 1
    assert device.memory().used_bytes - before + segment["arena bytes"] < 1.1 * model.ByteSize()


def test_conv_integer_with_a_zero_point_for_each_input_channel(single, rng):
    x, w = (rng.integers(0, 256, shape, np.uint8) for shape in ((1, 3, 2, 2), (4, 3, 1, 1)))
    x_zero, w_zero = np.uint8([1, 200, 30]), np.uint8([7, 0, 9, 255])
    model, feeds = single("ConvInteger", x, w, x_zero, w_zero)
    centred = x.astype(int) - x_zero[:, None, None], w[..., 0, 0].astype(int) - w_zero[:, None]
    (got,) = InferenceSession(model).run(None, feeds)
    assert got.tolist() == np.einsum("nchw,oc->nohw", *centred).tolist()
