"""Quantized and optimized files, as onnxruntime's tools write them, against its CPU provider."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.testing.models import relative_error

pytestmark = pytest.mark.slow

FILES = Path.home() / ".cache/gcops-test-models/onnxruntime-files"


def exact_peer(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "0")
    options.add_session_config_entry("session.x64quantprecision", "1")  # else AVX2's sums saturate
    return onnxruntime.InferenceSession(model, options)


@pytest.fixture(scope="module")
def sessions(python_with):
    """Opens a file in both. The other tiers validate every kernel, so the device here does not."""
    if not (FILES / "done").exists():
        FILES.mkdir(parents=True, exist_ok=True)
        python_with("torch", Path(__file__).with_name("make_files.py"), cwd=FILES)
        (FILES / "done").touch()
    device = gc.Device()

    def open_(name, operators):
        nodes = onnx.load(FILES / name, load_external_data=False).graph.node
        assert set(operators.split()) <= {node.op_type for node in nodes}
        return InferenceSession(FILES / name, device), exact_peer(FILES / name)

    return open_


def sentences(rng, batch, length):
    ids = rng.integers(1000, 30000, (batch, length))
    mask = (np.arange(length) < length - 3 * np.arange(batch)[:, None]).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}


@pytest.mark.parametrize(
    ("name", "operators", "within"),
    [
        ("q4", "MatMulNBits", 1e-5),
        ("q4f16", "MatMulNBits", 2e-2),
        ("q4-qdq", "DequantizeLinear", 1e-5),
        ("q4-gather", "GatherBlockQuantized", 1e-5),
        ("q8", "MatMulNBits", 1e-5),
        ("bnb4", "MatMulBnb4", 1e-5),
        ("O2", "Attention BiasGelu EmbedLayerNormalization SkipLayerNormalization", 1e-5),
        ("O3", "Attention FastGelu", 1e-5),
        ("O4", "Attention FastGelu", 2e-2),
        ("multi-head", "MultiHeadAttention", 1e-5),
        ("extended", "BiasGelu FusedMatMul LayerNormalization", 1e-5),
        # One rounding that falls the other way moves an activation by a whole level.
        ("int8-extended", "DynamicQuantizeMatMul Gelu MatMulIntegerToFloat", 2e-2),
    ],
)
def test_minilm(sessions, rng, record_property, name, operators, within):
    both, errors = sessions(f"{name}.onnx", operators), []
    for batch, length in (2, 12), (3, 17):
        feeds = sentences(rng, batch, length)
        errors.append(relative_error(*(x.run(None, feeds)[0] for x in both)))
    record_property("error", max(errors))
    assert max(errors) <= within


@pytest.mark.usefixtures("sessions")
def test_optimized_and_then_quantized_minilm(rng, record_property):
    """In this file one such rounding grows from layer to layer, and would hide a fault.

    So each quantization gets onnxruntime's activations, and all that lies between is compared.
    """
    model, feeds = onnx.load(FILES / "O2-int8.onnx"), sentences(rng, 3, 17)
    assert {"QAttention", "QEmbedLayerNormalization"} <= {x.op_type for x in model.graph.node}
    roundings = [x for x in model.graph.node if x.op_type == "DynamicQuantizeLinear"]
    model.graph.output.extend(onnx.ValueInfoProto(name=x.input[0]) for x in roundings)
    want = exact_peer(model.SerializeToString()).run(None, feeds)
    for node, activations in zip(roundings, want[1:], strict=True):
        node.input[0] = model.graph.input.add(name=f"given {node.input[0]}").name
        feeds[node.input[0]] = activations
    got = InferenceSession(model, gc.Device()).run(None, feeds)
    record_property("error", error := max(map(relative_error, got, want)))
    assert error <= 1e-5


@pytest.mark.parametrize(("name", "within"), [("genai", 1e-4), ("genai-float16", 2e-2)])
def test_smollm2(sessions, record_property, name, within):
    operators = "GroupQueryAttention MatMulNBits SkipSimplifiedLayerNormalization"
    both = sessions(f"{name}/model.onnx", operators)
    pasts = both[0].get_inputs()[2:]
    caches = [[np.zeros((1, 3, 0, 64), x.dtype) for x in pasts]] * 2
    ids, total, errors = np.array([[504, 3575, 282, 4649, 314]]), 0, []  # The capital of France is
    for _ in range(4):
        total += ids.size
        feeds = {"input_ids": ids, "attention_mask": np.ones((1, total), np.int64)}
        got, want = (
            session.run(None, feeds | {x.name: y for x, y in zip(pasts, cache, strict=True)})
            for session, cache in zip(both, caches, strict=True)
        )
        errors.append(relative_error(got[0], want[0]))
        caches, ids = (got[1:], want[1:]), want[0][:, -1:].argmax(-1)
    record_property("error", max(errors))
    assert max(errors) <= within
