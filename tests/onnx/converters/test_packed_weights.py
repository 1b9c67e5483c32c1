"""Operators on weights of a few bits, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

import gcops as gc
from gcops.core.dtypes import FLOAT16, FLOAT32, INT4, UINT4
from gcops.core.shapes import ceil_div, replaced
from gcops.onnx import InferenceSession
from gcops.testing.cases.linalg import packed_weights
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

GATHER = "com.microsoft.GatherBlockQuantized"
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


@pytest.mark.extended
@pytest.mark.parametrize(("zero_points", "even"), [(None, True), (None, False), ("float", False)])
def test_matmul_n_bits_with_reordered_groups(zero_points, even, with_weights, assert_agrees, rng):
    weights, *flat = packed_weights(rng, 11, 96, FLOAT32, 4, 32, zero_points)
    scales, zeros = [*(x.ravel() for x in flat), None][:2]
    groups = (rng.permutation(96) // 32 if even else rng.integers(0, 3, 96)).astype(np.int32)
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


@pytest.fixture
def bnb4(with_weights, rng):
    """Makes models that share one matrix of 11 rows."""
    weights, absmax = rng.integers(0, 256, 999, np.uint8), rng.uniform(0.5, 1, 99).astype(FLOAT32)

    def make(x, k, block_size, **attributes):
        inputs = x, weights[: ceil_div(11 * k, 2)], absmax[: ceil_div(11 * k, block_size)]
        sizes = {"K": k, "N": 11, "block_size": block_size}
        return with_weights("com.microsoft.MatMulBnb4", *inputs, **sizes, **attributes)

    return make


@pytest.mark.parametrize(("quant_type", "k", "block_size"), [(0, 64, 32), (1, 96, 64), (1, 37, 16)])
def test_matmul_bnb4(quant_type, k, block_size, bnb4, assert_agrees, rng):
    assert_agrees(*bnb4(values(rng, (3, k), FLOAT32), k, block_size, quant_type=quant_type))


@pytest.mark.extended
def test_matmul_bnb4_without_the_transpose(bnb4, peer):
    """ONNX Runtime 1.32 leaves most of this result unwritten, so it gives only the matrix."""
    model, feeds = bnb4(np.eye(64, dtype=FLOAT32), 64, 32, quant_type=0)
    (transposed,) = peer(model).run(None, feeds)
    model, feeds = bnb4(np.eye(11, dtype=FLOAT32), 64, 32, quant_type=0, transB=0)
    assert_same(InferenceSession(model).run(None, feeds)[0], transposed.T)


def levels(rng, shape, dtype):
    limits = ml_dtypes.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


INDICES = np.int64([[0, 4, -1], [17, -35, 34]])


@pytest.mark.extended
@pytest.mark.parametrize(
    ("dtype", "gather_axis", "quantize_axis", "has_zero_points"),
    [(INT4, 0, 2, True), (UINT4, 0, 0, False), (INT4, 1, 0, False), (UINT4, -1, -1, True)],
)
def test_gather_block_quantized(
    dtype, gather_axis, quantize_axis, has_zero_points, with_weights, assert_agrees, rng
):
    shape = 35, 36, 37
    blocks = replaced(shape, quantize_axis % 3, 3)
    zero_points = levels(rng, blocks, dtype) if has_zero_points else None
    inputs = levels(rng, shape, dtype), INDICES, values(rng, blocks, FLOAT32), zero_points
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    assert_agrees(*with_weights(GATHER, *inputs, fed=1, block_size=16, **axes))


@pytest.mark.parametrize(("bits", "zero_points"), [(4, "packed"), (2, None), (8, None)])
def test_gather_from_the_weights_of_a_matmul(bits, zero_points, with_weights, assert_agrees, rng):
    table, *parameters = packed_weights(rng, 35, 96, FLOAT16, bits, 32, zero_points)
    inputs = table.reshape(35, -1), INDICES, *parameters
    model = with_weights(GATHER, *inputs, fed=1, block_size=32, bits=bits)
    assert_agrees(*model, within=WITHIN[FLOAT16])


def test_gather_of_8_bit_floats_gives_zeros_out_of_range(with_weights):
    table = np.float32([[1, -2], [0.5, 448]]).astype(ml_dtypes.float8_e4m3fn)
    inputs = table, np.int32([-1, 2, 0, -3]), np.float32([[3]])
    model, feeds = with_weights(GATHER, *inputs, fed=1, block_size=0)
    (rows,) = InferenceSession(model).run(None, feeds)
    assert rows.tolist() == [[1.5, 1344], [0, 0], [3, -6], [0, 0]]


def test_gather_with_wrong_scales(with_weights, rng):
    inputs = levels(rng, (35, 40), INT4), INDICES, values(rng, (35, 2), FLOAT32)
    model, feeds = with_weights(GATHER, *inputs, fed=1, block_size=16)
    with pytest.raises(gc.ShapeError, match=r"scales of shape \(35, 3\)"):
        InferenceSession(model).run(None, feeds)
