"""What the conformance cases leave out of reductions."""

import numpy as np
import pytest

from gcops.onnx import InferenceSession
from gcops.testing.inputs import values

SHAPE = (2, 3, 6, 7)


@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("ReduceL2", {"opset": 11, "axes": [0, -1], "keepdims": 0}),
        ("ReduceSumSquare", {"opset": 7}),
    ],
)
def test_against_onnx_runtime(single, assert_agrees, rng, operator, options):
    assert_agrees(*single(operator, values(rng, SHAPE, np.float32), **options))


def test_log_sum_exp_does_not_overflow(single):
    x = np.array([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0]], np.float32)
    model, feeds = single("ReduceLogSumExp", x, opset=13, axes=[1], keepdims=0)
    (got,) = InferenceSession(model).run(None, feeds)
    np.testing.assert_allclose(got, [1000 + np.log(2), -np.inf, np.inf], 1e-6)


def test_a_float16_norm_is_summed_in_float32(single):
    model, feeds = single("ReduceL2", np.array([3000, 4000], np.float16))
    assert InferenceSession(model).run(None, feeds)[0].tolist() == [5000]
