"""Forms of the element-wise operators that ONNX's node cases leave out."""

import numpy as np
from onnx_models import assert_as_onnxruntime, one_node


def test_clip_by_attribute():
    assert_as_onnxruntime(*one_node("Clip", 7, [np.float32([-3, 0, 9, 1])], max=6.0))
