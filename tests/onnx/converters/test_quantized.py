"""Quantized operators, beyond the conformance cases."""

import numpy as np
import pytest
from onnx_models import assert_as_onnxruntime, one_node

import gcops as gc
from gcops.onnx import InferenceSession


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
