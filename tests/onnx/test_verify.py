"""`verify_model`, on models whose nodes all match alone."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.array import HostArray
from gcops.onnx import InferenceSession
from gcops.onnx.converters.elementwise import UNARY
from gcops.testing import verify_model

X = np.float32([[1, 2], [3, 4]])
EYE = np.eye(2, dtype=np.float32)


def chain(middle, length=7):
    """`middle`, which makes b from a, between two runs of nodes."""
    before = " ".join(f"x{n + 1} = Neg(x{n})" for n in range(length))
    after = " ".join(f"y{n + 1} = Neg(y{n})" for n in range(length))
    return f"""m (float[2, 2] x0) => (y{length}) {{
        {before}  a = Abs(x{length})  {middle}  y0 = Abs(b)  {after}
    }}"""


@pytest.mark.parametrize("length", [1, 7])
def test_an_overflow_under_fp16_names_the_node_where_it_begins(parse, length):
    middle = "[big] p = MatMul(a, up)  t = Transpose(p)  b = MatMul(t, down)"
    model, feeds = parse(chain(middle, length), up=300 * EYE, down=EYE / 300), {"x0": 100 * X}
    assert verify_model(InferenceSession(model), feeds).first_difference is None
    half = InferenceSession(model, precision="fp16")
    report = verify_model(half, feeds)
    assert report.first_difference.startswith("MatMul node 'big': its output 'p' reaches 1.2e+05")
    assert report.largest_error < 1e-6
    assert report.model_error == np.inf
    report = verify_model(half, {"x0": X / 7})
    assert report.first_difference is None
    assert 1e-5 < report.model_error < 2e-3


def test_a_float16_model_is_held_to_float32(parse):
    """Node by node, the reference overflows too."""
    text = "m (float16[2, 2] x) => (y) { [big] p = MatMul(x, up)  y = MatMul(p, down) }"
    model = parse(text, up=np.float16(np.full((2, 2), 300)), down=np.float16(np.full((2, 2), 1e-3)))
    report = verify_model(InferenceSession(model), {"x": np.float16(100 * X)})
    assert report.first_difference.startswith("MatMul node 'big': its output 'p' reaches 2.1e+05")


def test_a_cancellation_under_fp16_names_the_node_that_differs(parse):
    middle = "p = MatMul(a, w)  [cancels] b = MatMul(p, difference)"
    model = parse(chain(middle), w=EYE, difference=np.float32([[1, 1], [-1, -1]]))
    report = verify_model(InferenceSession(model, precision="fp16"), {"x0": 1000 + X / 64})
    assert report.first_difference.startswith("MatMul node 'cancels': with the model compiled at")
    assert "'b' differs by 1 " in report.first_difference


def test_a_faulty_rewrite_is_found(parse, monkeypatch):
    """It stands for a pass that merges two nodes wrongly, and so changes neither alone."""

    def exp(x):
        exponentials.append(result := gc.exp(x))
        return result

    def log(x):
        merges = not isinstance(x, HostArray) and any(x is y for y in exponentials)
        return x if merges else gc.log(x)

    exponentials = []
    monkeypatch.setitem(UNARY, "Exp", exp)
    monkeypatch.setitem(UNARY, "Log", log)
    report = verify_model(
        InferenceSession(parse(chain("e = Exp(a)  [undo] b = Log(e)"))), {"x0": X}
    )
    assert report.first_difference.startswith("Log node 'undo': with the model compiled at fp32")


def test_both_sides_see_the_same_random_numbers(parse):
    model = parse(chain("noise = RandomNormalLike(a)  b = Add(a, noise)", 1))
    report = verify_model(InferenceSession(model))
    assert (report.first_difference, report.compared) == (None, 5)
    assert report.model_error < 1e-6


def test_wrong_arguments(parse):
    with pytest.raises(gc.ArgumentError, match="InferenceSession, got str"):
        verify_model("model.onnx")
    session = InferenceSession(parse("m (float[99999999999, 99999999999] x) => (x) {}"))
    with pytest.raises(gc.ArgumentError, match="a dict of feeds"):
        verify_model(session, [X])
    with pytest.raises(gc.LimitError):
        verify_model(session)
