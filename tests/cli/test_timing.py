"""`gcops bench` and `gcops profile`."""

import json

import onnx
import pytest

from gcops.cli import main

MODEL = """
<ir_version: 10, opset_import: ["": 22]>
layer (float[4, 8] x, float[8, 8] w) => (float[4, 8] y) { p = MatMul(x, w)  y = Softmax(p) }
"""


def status_of(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def test_bench_times_only_what_is_named(capsys):
    assert status_of("bench", "copy") == 0
    table = capsys.readouterr().out
    assert "copy (" in table
    assert "top_k" not in table


def test_bench_names_what_it_has(capsys):
    assert status_of("bench", "nonsense") == 2
    assert "depth_concat" in capsys.readouterr().err


def test_profile_prints_each_kernel_and_writes_a_trace(tmp_path, capsys):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "layer.onnx")
    assert status_of("profile", tmp_path / "layer.onnx", "--trace", tmp_path / "trace.json") == 0
    assert "2 dispatches" in capsys.readouterr().out
    first, second = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert (first["name"], second["name"], first["args"]["flops"]) == ("matmul", "softmax", 512)
    assert second["ts"] == pytest.approx(first["dur"])
