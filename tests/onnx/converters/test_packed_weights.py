"""Operators on weights of a few bits, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import numpy_helper

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.testing.cases.linalg import packed_weights
from gcops.testing.inputs import values

FLOAT16, FLOAT32 = np.dtype(np.float16), np.dtype(np.float32)
WITHIN = {FLOAT16: 2e-3, FLOAT32: 1e-5}


@pytest.fixture
def with_weights(single):
    """Like `single`, but all inputs except the one at `fed` are the model's weights."""

    def make(*arguments, fed=0, **attributes):
        model, feeds = single(*arguments, **attributes)
        for declared in [x for x in model.graph.input if x.name != f"x{fed}"]:
            weight = numpy_helper.from_array(feeds.pop(declared.name), declared.name)
            model.graph.initializer.append(weight)
            model.graph.input.remove(declared)
        return model, feeds

    return make


@pytest.mark.parametrize(
    ("dtype", "bits", "block_size", "k", "zero_points"),
    [
        (FLOAT32, 4, 16, 40, "packed"),
        (FLOAT32, 4, 256, 300, "float"),
        (FLOAT32, 8, 32, 96, "packed"),
        (FLOAT32, 2, 32, 96, None),
        (FLOAT16, 4, 32, 96, None),
    ],
)
def test_matmul_n_bits(dtype, bits, block_size, k, zero_points, with_weights, assert_agrees, rng):
    packed = [*packed_weights(rng, 11, k, dtype, bits, block_size, zero_points), None][:3]
    inputs = values(rng, (1, 2, k), dtype), *packed, None, values(rng, 11, dtype)
    sizes = {"K": k, "N": 11, "bits": bits, "block_size": block_size, "accuracy_level": 1}
    assert_agrees(
        *with_weights("com.microsoft.MatMulNBits", *inputs, **sizes), within=WITHIN[dtype]
    )


@pytest.mark.parametrize("zero_points", [None, "float"])
def test_matmul_n_bits_with_reordered_groups(zero_points, with_weights, assert_agrees, rng):
    weights, *flat = packed_weights(rng, 11, 96, FLOAT32, 4, 32, zero_points)
    scales, zeros = [*(x.ravel() for x in flat), None][:2]
    groups = rng.permutation(96).astype(np.int32) // 32
    inputs = values(rng, (2, 96), FLOAT32), weights, scales, zeros, groups
    assert_agrees(*with_weights("com.microsoft.MatMulNBits", *inputs, K=96, N=11, block_size=32))


def test_reordered_groups_take_packed_zero_points(with_weights):
    """ONNX Runtime 1.32 ignores them there, against its own documentation."""
    levels, scales = np.zeros((1, 3, 16), np.uint8), np.ones((1, 3), FLOAT32)
    groups = np.arange(96, dtype=np.int32) % 3
    inputs = np.eye(96, dtype=FLOAT32), levels, scales, np.uint8([[0x21, 0x03]]), groups
    model, feeds = with_weights("com.microsoft.MatMulNBits", *inputs, K=96, N=1, block_size=32)
    assert InferenceSession(model).run(None, feeds)[0].ravel().tolist() == [-1, -2, -3] * 32


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"K": 95}, "K=95"), ({"N": 12}, "weights of shape"), ({"block_size": 24}, "power of two")],
)
def test_matmul_n_bits_with_wrong_sizes(change, cause, with_weights, rng):
    inputs = values(rng, (2, 96), FLOAT32), *packed_weights(rng, 11, 96, FLOAT32)
    sizes = {"K": 96, "N": 11, "block_size": 32} | change
    model, feeds = with_weights("com.microsoft.MatMulNBits", *inputs, **sizes)
    with pytest.raises(gc.ShapeError, match=cause):
        InferenceSession(model).run(None, feeds)
