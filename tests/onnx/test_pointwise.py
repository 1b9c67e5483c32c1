"""Forms of the element-wise and quantized operators that ONNX's node cases leave out."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.testing.compare import assert_same


def one_node(operator, opset, inputs, outputs=1, **attributes):
    """A model and its feeds."""
    feeds = {f"x{n}": np.asarray(x) for n, x in enumerate(inputs)}
    names = [f"y{n}" for n in range(outputs)]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    node = helper.make_node(operator, list(feeds), names, **attributes)
    graph = helper.make_graph(
        [node], "test", declared, list(map(helper.make_empty_tensor_value_info, names))
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return model.SerializeToString(), feeds


def assert_as_onnxruntime(model, feeds):
    sessions = InferenceSession(model), onnxruntime.InferenceSession(model)
    for got, want in zip(*(session.run(None, feeds) for session in sessions), strict=True):
        assert_same(got, want)


def test_clip_by_attribute():
    assert_as_onnxruntime(*one_node("Clip", 7, [np.float32([-3, 0, 9, 1])], max=6.0))


def test_batch_normalization_of_each_position(rng):
    x, *statistics = rng.uniform(0.5, 2, (5, 3, 4)).astype(np.float32)
    assert_as_onnxruntime(*one_node("BatchNormalization", 7, [x[None], *statistics], spatial=0))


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


@pytest.mark.parametrize("operator", ["RandomNormal", "RandomUniform"])
@pytest.mark.parametrize("like", ["", "Like"])
@pytest.mark.parametrize(("seed", "distinct"), [({}, 3), ({"seed": -1.5}, 1)])
def test_random_operators_repeat_only_with_a_seed(operator, like, seed, distinct):
    inputs, shape = ([np.zeros((2, 4), np.float32)], {}) if like else ([], {"shape": [2, 4]})
    model, feeds = one_node(operator + like, 22, inputs, **shape, **seed)
    session = InferenceSession(model)
    results = np.array([session.run(None, feeds)[0] for _ in range(3)])
    assert (results.shape, results.dtype) == ((3, 2, 4), np.float32)
    assert len(np.unique(results, axis=0)) == distinct


def test_dropout_in_training_gives_the_mask_that_it_used():
    model, feeds = one_node("Dropout", 22, [np.ones(4096, "f4"), np.float32(0.75), True], 2, seed=0)
    y, mask = InferenceSession(model).run(None, feeds)
    assert_same(y, mask * np.float32(4))
    assert mask.mean() == pytest.approx(0.25, abs=0.03)
