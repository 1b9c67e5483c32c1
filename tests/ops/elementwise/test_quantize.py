"""Linear quantization."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import gcops as gc
from gcops.testing.compare import EXACT, assert_same


def test_by_hand():
    x = np.float32([3, 9, 15, -3, -9, 1e9, -1e9, np.nan])
    assert_same(gc.quantize_linear(x, 6, 10), np.uint8([10, 12, 12, 10, 8, 255, 0, 0]))
    assert_same(
        gc.dequantize_linear(np.uint8([0, 9, 10, 255]), 2, 10), np.float32([-20, -2, 0, 490])
    )
    results = gc.dynamic_quantize_linear(np.float32([-10, 0, 5, 500]))
    assert [x.numpy().tolist() for x in results] == [[0, 5, 7, 255], 2, 5]


@given(arrays(np.uint8, 16), st.floats(2**-10, 2**10), st.integers(0, 255))
def test_quantizing_undoes_dequantizing(x, scale, zero_point):
    floats = gc.dequantize_linear(x, scale, zero_point)
    assert_same(gc.quantize_linear(floats, scale, zero_point), x)


@pytest.mark.parametrize("shape", [(128, 1536), (0, 3)])
def test_dynamic(shape, rng):
    x = rng.standard_normal(shape, np.float32)
    results = gc.dynamic_quantize_linear(x), gc.reference.dynamic_quantize_linear(x)
    for got, want in zip(*results, strict=True):
        assert_same(got, want, EXACT)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gc.quantize_linear([1.0], 1, dtype=np.int32), "4- to 16-bit"),
        (lambda: gc.quantize_linear([1.0], 1, np.int8(0), np.uint8), "uint8 and int8"),
        (lambda: gc.quantize_linear([1.0], 1, 256), "can't hold"),
        (lambda: gc.dequantize_linear(np.int8([1]), np.int8(1)), "float scale"),
        (lambda: gc.dequantize_linear([1.0], 1.0), "integer"),
        (lambda: gc.dynamic_quantize_linear([1.0]), "needs float32"),
    ],
)
def test_errors(call, message):
    with pytest.raises(gc.DTypeError, match=message):
        call()
