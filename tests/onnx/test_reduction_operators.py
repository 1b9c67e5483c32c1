"""What the conformance cases leave out of reductions, norms, pools and transforms."""

import numpy as np
import pytest

from gcops.onnx import InferenceSession
from gcops.testing.inputs import values

SHAPE = (2, 3, 6, 7)


@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("Softmax", {"opset": 11}),
        ("LogSoftmax", {"opset": 11, "axis": -2}),
        ("ReduceL2", {"opset": 11, "axes": [0, -1], "keepdims": 0}),
        ("ReduceSumSquare", {"opset": 7}),
        ("GlobalLpPool", {"opset": 17, "p": 3}),
        ("MaxPool", {"kernel_shape": [2, 3], "outputs": 2}),
        ("MaxPool", {"kernel_shape": [2, 3], "outputs": 2, "storage_order": 1}),
    ],
)
def test_against_onnx_runtime(single, assert_agrees, rng, operator, options):
    assert_agrees(*single(operator, values(rng, SHAPE, np.float32), **options))


@pytest.mark.parametrize("length", [4, 23])
def test_a_dft_of_another_length(single, assert_agrees, rng, length):
    x = values(rng, (2, 9, 3, 2), np.float32)
    assert_agrees(*single("DFT", x, np.array(length), opset=17), within=1e-4)


def test_log_sum_exp_does_not_overflow(single):
    x = np.array([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0]], np.float32)
    model, feeds = single("ReduceLogSumExp", x, opset=13, axes=[1], keepdims=0)
    (got,) = InferenceSession(model).run(None, feeds)
    np.testing.assert_allclose(got, [1000 + np.log(2), -np.inf, np.inf], 1e-6)


def test_a_float16_norm_is_summed_in_float32(single):
    model, feeds = single("ReduceL2", np.array([3000, 4000], np.float16))
    assert InferenceSession(model).run(None, feeds)[0].tolist() == [5000]
