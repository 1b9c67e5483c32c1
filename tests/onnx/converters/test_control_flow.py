import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.onnx import InferenceSession

X = np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4)


def test_if_follows_each_runs_own_condition(parse, assert_agrees):
    text = """m (float[2, 3, 4] x) => (y) {
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, zero)
        twice = Add(x, x)
        y = If(positive) <
            then_branch = t () => (float[] r) { r = Neg(twice) },
            else_branch = e () => (float[] r) { r = Flatten(x) }
        >
    }"""
    model = parse(text, zero=np.zeros((), np.float32))
    assert_agrees(model, *({"x": X * factor} for factor in (1, -1, 2, -2)), within=0)


DOUBLING = """m (float[?] x, int64 most, bool go) => (y, rows) {{
    y, rows = Loop({most}, {go}, x) <
        body = b (int64 n, bool c, float[2] v) => (bool again, float[2] w, int64 row) {{
            w = Add(v, v)
            largest = ReduceMax<keepdims = 0>(w)
            again = Less(largest, limit)
            row = Identity(n)
        }}
    >
}}"""


def loop_feeds(start, most=5, go=True):
    return {"x": np.float32([start, 0]), "most": np.array(most), "go": np.array(go)}


@pytest.mark.parametrize("most", ["most", '""'])
def test_a_loop_ends_on_its_count_or_on_data(parse, assert_agrees, most):
    model = parse(DOUBLING.format(most=most, go="go"), limit=np.array(100, np.float32))
    feeds = [loop_feeds(start) for start in (1, 30, 60, 1, 20)]
    assert_agrees(model, *feeds, loop_feeds(1, most=0), loop_feeds(1, go=False), within=0)


def test_a_loop_without_a_condition_ignores_its_bodys(parse):
    model = parse(DOUBLING.format(most="most", go='""'), limit=np.array(1, np.float32))
    session = InferenceSession(model)
    y, rows = session.run(None, loop_feeds(1))
    assert_array_equal(y, [32, 0])
    assert_array_equal(rows, range(5))
    with pytest.raises(gc.LimitError, match=r"Loop node 'y': .* at most 20,000 iterations"):
        session.run(None, loop_feeds(1, most=2**40))


def test_a_long_loop_on_data_is_replayed(parse, assert_agrees):
    text = """m (int32 x, bool go) => (y) {
        y = Loop("", go, x) <body = b (int64 n, bool c, int32 v) => (bool again, int32 w) {
            w = Sub(v, one)
            again = Greater(w, one)
        }>
    }"""
    feeds = ({"x": np.array(x, np.int32), "go": np.array(True)} for x in (1200, 1200, 7))
    assert_agrees(parse(text, one=np.ones((), np.int32)), *feeds, within=0)


def test_scan_along_other_axes_and_backwards(parse, assert_agrees):
    text = """m (float[2, 4] start, float[2, 3, 4] x) => (last, a, b) {
        last, a, b = Scan(start, x, x) <
            num_scan_inputs = 2, scan_input_axes = [1, -2], scan_input_directions = [0, 1],
            scan_output_axes = [-1, 0], scan_output_directions = [1, 0],
            body = g (float[2, 4] s, float[2, 4] p, float[2, 4] q)
                  => (float[2, 4] t, float[2, 4] u, float[2, 4] v) {
                t = Add(s, p)
                u = Mul(t, q)
                v = Sub(q, start)
            }
        >
    }"""
    assert_agrees(parse(text), {"start": X[:, 0], "x": X}, within=0)


def test_scan_of_opset_8_with_rows_of_two_lengths(parse, assert_agrees):
    text = """m (int64[2] lengths, float[2, 4] start, float[2, 3, 4] x) => (last, all) {
        last, all = Scan(lengths, start, x) <
            num_scan_inputs = 1, directions = [1],
            body = g (float[4] s, float[4] p) => (float[4] t, float[4] u) {
                t = Add(s, p)
                u = Identity(t)
            }
        >
    }"""
    feeds = {"lengths": np.array([3, 2]), "start": X[:, 0], "x": X}
    assert_agrees(parse(text, opset=8), feeds, within=0)
