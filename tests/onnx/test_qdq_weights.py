"""Weights that a model dequantizes before it uses them stay packed on the device."""

import gc as collector

import ml_dtypes
import numpy as np
import onnxruntime
import pytest

from gcops.core.dtypes import FLOAT32, INT4, UINT4
from gcops.core.shapes import ceil_div, replaced
from gcops.onnx import InferenceSession
from gcops.onnx.session import runner_of
from gcops.testing.inputs import values
from gcops.testing.models import relative_error

K, N = 200, 330  # too large to fold, and no multiple of a block


def quantized(rng, shape, dtype, axis, block_size, has_zero_points):
    """A DequantizeLinear node that makes `w`, and its weights. No axis means one scale."""
    limits = ml_dtypes.iinfo(dtype)
    if block_size:
        blocks = replaced(shape, axis, ceil_div(shape[axis], block_size))
    else:
        blocks = () if axis is None else (shape[axis],)
    weights = {
        "q": rng.integers(limits.min, limits.max + 1, shape).astype(dtype),
        "s": rng.uniform(0.01, 0.02, blocks).astype(FLOAT32),
    }
    if has_zero_points:
        weights["z"] = np.asarray(rng.integers(limits.min, limits.max + 1, blocks)).astype(dtype)
    attributes = f"axis = {axis or 0}, block_size = {block_size}"
    return f"w = DequantizeLinear<{attributes}>({', '.join(weights)})", weights


@pytest.fixture
def run():
    """Checks a model against ONNX Runtime, and describes the program that ran it."""

    def check(model, feeds):
        session = InferenceSession(model)
        options = onnxruntime.SessionOptions()
        # Optimized, it would quantize the activations too.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        theirs = onnxruntime.InferenceSession(model.SerializeToString(), options)
        for got, want in zip(session.run(None, feeds), theirs.run(None, feeds), strict=True):
            assert relative_error(got, want) < 1e-5
        program, _ = runner_of(session).prepare(None, feeds)
        return program.describe()["segments"][0]

    return check


@pytest.mark.parametrize(
    "form",
    [
        (INT4, 0, 32, False),
        (UINT4, 0, 64, True),
        (UINT4, 1, 0, False),
        (np.int8, 1, 0, True),
        (np.uint8, None, 0, True),
    ],
)
def test_matmul(form, parse, run, rng):
    node, weights = quantized(rng, (K, N), *form)
    model = parse(
        f"g (float[2, {K}] x) => (float[2, {N}] y) {{ {node} y = MatMul(x, w) }}", **weights
    )
    assert run(model, {"x": values(rng, (2, K), FLOAT32)})["dispatches"] == ["quantized_matmul"]


@pytest.mark.extended
@pytest.mark.parametrize("c", ["", ", c"])
def test_gemm(c, parse, run, rng):
    node, weights = quantized(rng, (N, K), INT4, 1, 32, True)
    gemm = f"Gemm<transA = 1, transB = 1, alpha = 0.5, beta = 2.0>(x, w{c})"
    text = f"g (float[{K}, 1] x) => (float[1, {N}] y) {{ {node} y = {gemm} }}"
    model = parse(text, **weights, c=values(rng, N, FLOAT32))
    assert run(model, {"x": values(rng, (K, 1), FLOAT32)})["dispatches"] == ["quantized_matmul"]


@pytest.mark.extended
@pytest.mark.parametrize("form", [(INT4, 1, 32, True), (np.int8, 0, 32, False)])
def test_gather(form, parse, run, rng):
    node, weights = quantized(rng, (N, K), *form)
    model = parse(f"g (int64[3] i) => (float[3, {K}] y) {{ {node} y = Gather(w, i) }}", **weights)
    assert run(model, {"i": np.int64([7, -1, 200])})["arena bytes"] < N * K // 4


def used_bytes(device):
    collector.collect()
    device.scheduler.sync()
    return device.memory().used_bytes


@pytest.mark.extended
@pytest.mark.parametrize(("dtype", "bits"), [(INT4, 4), (np.int8, 8)])
def test_a_tied_table_is_on_the_device_once_and_packed(dtype, bits, parse, run, device, rng):
    node, weights = quantized(rng, (4096, 256), dtype, 1, 32, False)
    nodes = f"{node} x = Gather(w, i) t = Transpose(w) y = MatMul(x, t)"
    model = parse(f"g (int64[1] i) => (float[1, 4096] y) {{ {nodes} }}", **weights)
    feeds = {"i": np.int64([7])}
    run(model, feeds)
    before, session = used_bytes(device), InferenceSession(model)
    session.run(None, feeds)
    assert used_bytes(device) - before <= 1.1 * (weights["q"].size * bits / 8 + weights["s"].nbytes)


def test_other_weights_are_dequantized_only_when_they_are_needed(parse, run, rng):
    """These blocks suit no kernel. All the layers' nodes come first, as quantizers write them."""
    nodes, weights = [], {}
    for n in range(6):
        _, own = quantized(rng, (K, K), np.int8, 0, 10, False)
        weights |= {f"q{n}": own["q"], f"s{n}": own["s"]}
        nodes.insert(0, f"w{n} = DequantizeLinear<axis = 0, block_size = 10>(q{n}, s{n})")
        nodes.append(f"x{n + 1} = MatMul(x{n}, w{n})")
    model = parse(f"g (float[1, {K}] x0) => (float[1, {K}] x6) {{ {' '.join(nodes)} }}", **weights)
    assert run(model, {"x0": values(rng, (1, K), FLOAT32)})["arena bytes"] < 5 * K * K * 4
