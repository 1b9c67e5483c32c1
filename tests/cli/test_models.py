from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.core.tuning import CPU, GPU
from gcops.testing import models

A, B = np.float32([[1, 2, 3]]), np.float32([[30, 20, 10]])


@pytest.fixture(autouse=True)
def model(tmp_path):
    text = """<ir_version: 10, opset_import: ["": 22]> m (float[n, 3] a, float[n, 3] b) => (y) {
        [first] c = Sub(a, b)
        [second] d = Neg(c)
        [third] y = Neg(d)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")


@pytest.fixture
def wrong_negative(monkeypatch):
    monkeypatch.setattr(gc.ops.Negative, "reference", lambda self, x: np.exp(x))


@pytest.mark.parametrize("files", ["b.npy a.npy", "left.npy right.npy", "both.npz"])
def test_inputs_go_by_name_or_in_order(gcops, files):
    np.savez("both", b=B, a=A)
    words = "run", "m.onnx", *files.split(), "-o", "y.npz", "--check"
    assert gcops(*words, a=A, b=B, left=A, right=B).status == 0
    with np.load("y.npz") as outputs:
        assert_array_equal(outputs["y"], A - B, strict=True)


def test_bad_input_is_one_message(gcops):
    Path("empty.onnx").touch()
    assert "empty.onnx: it is empty" in gcops("verify", "empty.onnx").refusal()
    assert "expects 'a' (float32" in gcops("run", "m.onnx", "a.npy", "-o", "y.npy", a=A).refusal()
    assert "got shape [3, 1]" in gcops("verify", "m.onnx", "a.npy", "b.npy", b=B.T).refusal()
    assert "got --axis" in gcops("run", "m.onnx", "--axis", "1", "-o", "y.npy").refusal()
    assert not Path("y.npy").exists()


@pytest.mark.needs_tools
def test_verify_sanitizes_a_model_under_both_plans(gcops, monkeypatch):
    monkeypatch.setenv("GCOPS_DEVICE", "lavapipe")
    text = '<ir_version: 10, opset_import: ["": 22]> m (float[2] x) => (y) { y = Identity(x) }'
    onnx.save(onnx.parser.parse_model(text), "same.onnx")
    devices, verify_model = [], models.verify_model

    def watched(session, *arguments):
        devices.append((session.device.sanitize, session.device.capabilities.tuning))
        return verify_model(session, *arguments)

    monkeypatch.setattr(models, "verify_model", watched)
    status, out, _ = gcops("verify", "same.onnx", "--sanitize")
    assert (status, devices) == (0, [(True, CPU), (True, GPU)])
    assert out.count("under a GPU's plans") == 1


def test_verify_makes_up_inputs(gcops):
    status, out, _ = gcops("verify", "m.onnx")
    assert (status, out.startswith("3 nodes match")) == (0, True)


@pytest.mark.usefixtures("wrong_negative")
def test_verify_names_the_first_node_that_differs(gcops):
    status, out, _ = gcops("verify", "m.onnx", "a.npy", "b.npy", a=A, b=B)
    assert (status, out.startswith("Neg node 'second': its output 'd' differs")) == (1, True)
    assert gcops("run", "m.onnx", "a.npy", "b.npy", "-o", "y.npy", "--check").status == 1


ORT = b"\x14\0\0\0ORTM" + bytes(32)


@pytest.mark.parametrize("command", ["run {} -o y.npy", "verify {}", "profile {}"])
@pytest.mark.parametrize(
    ("name", "data"), [("m.ort", ORT), ("M.ORT", ORT[:3]), ("m.onnx", ORT), ("m.bin", ORT)]
)
def test_an_ort_file_is_named_as_such(gcops, command, name, data):
    Path(name).write_bytes(data)
    assert "ORT format" in gcops(*command.format(name).split()).refusal()


def test_a_file_does_not_hide_an_operator(gcops):
    Path("negative").touch()
    assert gcops("run", "negative", "a.npy", "-o", "y.npy", a=A).status == 0


def test_verify_at_half_precision(gcops):
    text = """<ir_version: 10, opset_import: ["": 22]> m (float[1, 3] a) => (y)
        <float[3, 1] w = {300, 300, 300}, float[1, 1] v = {0.5}> {
        [first] p = MatMul(a, w)
        [second] y = MatMul(p, v)
    }"""
    onnx.save(onnx.parser.parse_model(text), "half.onnx")
    words = "verify", "half.onnx", "a.npy"
    assert "matches at fp16" in gcops(*words, "--precision", "fp16", a=A).out
    assert gcops(*words, a=100 * A).status == 0
    status, out, _ = gcops(*words, "--precision", "fp16")
    assert (status, out.startswith("MatMul node 'first': its output 'p' reaches")) == (1, True)
    assert "Each node matches alone" in out
    assert "'fp8'" in gcops(*words, "--precision", "fp8").refusal()
    assert "for a model" in gcops("verify", "add", "--precision", "fp16").refusal()


def test_dtypes_that_npy_files_lack_travel_in_wider_ones(gcops):
    text = """<ir_version: 10, opset_import: ["": 22]> m (bfloat16[3] a, int4[3] b) => (y, z) {
        y = Neg(a)
        z = Cast<to = 19>(b)
    }"""
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    words = "run", "m.onnx", "a.npy", "b.npy", "-o", "y.npz", "--check"
    assert gcops(*words, a=np.float32([1, 2.5, 257]), b=np.int8([-8, 0, 7])).status == 0
    with np.load("y.npz") as outputs:
        assert_array_equal(outputs["y"], np.float32([-1, -2.5, -256]), strict=True)
        assert_array_equal(outputs["z"], np.float32([-8, 0, 7]), strict=True)
    assert gcops(*words, b=np.int8([-8, 0, 8])).status != 0
