"""`gcops bench` and `gcops profile`."""

import json

import numpy as np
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


def test_profile_says_what_forced_each_trace(tmp_path, capsys):
    onnx.save(onnx.parser.parse_model(MODEL.replace("[4,", "[N,")), tmp_path / "layer.onnx")
    for rows in (3, 2, 1):
        np.savez(tmp_path / str(rows), x=np.ones((rows, 8), "f"), w=np.ones((8, 8), "f"))
    earlier = "--after", tmp_path / "3.npz", "--after", tmp_path / "2.npz"
    assert status_of("profile", tmp_path / "layer.onnx", tmp_path / "1.npz", *earlier) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "trace for [[2, 8], [8, 8]]: its extents have changed" in printed
    assert "trace for [[1, 8], [8, 8]]: needed x.shape[0] >= 2" in printed
