import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.onnx.session import runner_of
from gcops.testing import verify_model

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
    with pytest.raises(gc.OutOfMemoryError, match="Loop node 'y'"):  # for its rows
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


RUNNING_SUM = """m (float[batch, 3] start, float[steps, batch, 3] x) => (last, all) {
    last, all = Scan(start, x) <
        num_scan_inputs = 1,
        body = g (float[?, 3] s, float[?, 3] p) => (float[?, 3] t, float[?, 3] u) {
            shape = Shape(s)
            flat = Flatten<axis = 0>(p)
            row = Reshape(flat, shape)
            t = Add(s, row)
            u = Neg(t)
        }
    >
}"""


def sum_feeds(steps, batch=2):
    x = np.arange(steps * batch * 3, dtype=np.float32).reshape(steps, batch, 3) % 7
    return {"start": np.ones((batch, 3), np.float32), "x": x}


def traces(session, feeds):
    program, _ = runner_of(session).prepare(None, feeds)
    return sum(x["work"] == "trace" for x in program.describe()["compilations"])


@pytest.mark.extended
def test_fifty_times_the_steps_cost_python_under_ten_times_the_calls(parse):
    model = parse(RUNNING_SUM)

    def python_calls(steps):
        feeds, events = sum_feeds(steps), []
        sys.setprofile(lambda frame, event, argument: events.append(event))
        try:
            _, rows = InferenceSession(model).run(None, feeds)
        finally:
            sys.setprofile(None)
        assert_array_equal(rows, -1 - feeds["x"].cumsum(0))
        return events.count("call")

    python_calls(50)  # builds the pipelines
    assert python_calls(5000) < 10 * python_calls(100)


def test_one_trace_serves_a_scans_lengths_and_batch_sizes(parse):
    session = InferenceSession(parse(RUNNING_SUM))
    for steps, batch in [(9, 2), (10, 5), (11, 6), (37, 7), (100, 6)]:
        feeds = sum_feeds(steps, batch)
        assert_array_equal(session.run(None, feeds)[1], -1 - feeds["x"].cumsum(0))
    assert traces(session, feeds) <= 2


COUNTING = """m (int64 x, int64 most, bool go) => (y, rows) {{
    y, rows = Loop(most, go, x) <
        body = b (int64 n, bool c, int64 v) => (bool again, int64 w, int64 row) {{
            w = Sub(v, one)
            again = {again}
            row = Mul(n, v)
        }}
    >
}}"""


def counting(parse, again):
    return parse(COUNTING.format(again=again), one=np.ones((), np.int64))


def counting_feeds(x, most):
    return {"x": np.array(x), "most": np.array(most), "go": np.array(True)}


@pytest.mark.parametrize("longest", [500, pytest.param(20_001, marks=pytest.mark.extended)])
def test_a_counted_loop_of_any_length(parse, assert_agrees, longest):
    feeds = [counting_feeds(3, most) for most in (longest, 7, 1, 0, -2)]
    assert_agrees(counting(parse, "Identity(c)"), *feeds, within=0)


def test_a_loop_on_data_outgrows_the_buffers_of_its_rows(parse, assert_agrees, monkeypatch):
    monkeypatch.setattr("gcops.graph.loops.tracing.MAX_BUFFERED_ROWS", 4)
    feeds = [counting_feeds(x, 9) for x in (4, 5, 6, 9, 50, 1)]
    assert_agrees(counting(parse, "Greater(w, one)"), *feeds, within=0)


@pytest.mark.parametrize("again", ["Greater(w, one)", "Identity(c)"])
def test_a_new_number_of_iterations_needs_no_new_trace(parse, again):
    session, counts = InferenceSession(counting(parse, again)), []
    for most in range(5, 17):
        feeds = counting_feeds(100, most)
        assert_array_equal(session.run(None, feeds)[1], [n * (100 - n) for n in range(most)])
        counts.append(traces(session, feeds))
    assert counts[2] == counts[-1]


@pytest.mark.parametrize(
    "step",
    [
        "w = Concat<axis = 0>(v, x)",
        "end = Unsqueeze(n, axes)  head = Slice(x, axes, end)  s = ReduceSum(head)  w = Add(v, s)",
        """s = ReduceSum<keepdims = 0>(v)  big = Greater(s, limit)
        w = If(big) <then_branch = t () => (float[] r) { r = Neg(v) },
                     else_branch = e () => (float[] r) { r = Add(v, x) }>""",
        # Inner loops: one whose count is the outer iteration, and one that ends on data.
        """w = Loop(n, "", v) <body = a (int64 j, bool d, float[] p) => (bool e, float[] q) {
            e = Identity(d)  q = Add(p, x) }>""",
        """u = Neg(v)
        w = Loop("", c, u) <body = a (int64 j, bool d, float[] p) => (bool e, float[] q) {
            q = Add(p, x)  s = ReduceSum<keepdims = 0>(q)  e = Less(s, limit) }>""",
    ],
    ids=["growing", "slice", "if", "triangular", "inner condition"],
)
def test_bodies_that_need_the_host(parse, assert_agrees, step):
    text = f"""m (float[3] x) => (y) <int64 most = {{6}}> {{
        y = Loop(most, "", x) <body = b (int64 n, bool c, float[] v) => (bool go, float[] w) {{
            go = Identity(c)
            {step}
        }}>
    }}"""
    model = parse(text, axes=np.zeros(1, np.int64), limit=np.array(10, np.float32))
    assert_agrees(model, *({"x": np.float32([1, 2, last])} for last in (3, 0)), within=0)


def test_a_loop_that_cannot_end_is_refused(parse):
    model = parse(DOUBLING.format(most='""', go='""'), limit=np.array(1, np.float32))
    with pytest.raises(gc.ModelError, match="neither a trip count nor a condition"):
        InferenceSession(model).run(None, loop_feeds(1))


@pytest.mark.parametrize("seed", ["", ", seed = 3.0"])
def test_each_iteration_of_nested_loops_draws_anew(parse, seed):
    text = f"""m () => (ys) <int64 n = {{6}}> {{
        ys = Loop(n, "") <body = a (int64 i, bool c) => (bool c, float[6, 8] inner) {{
            inner = Loop(n, "") <body = b (int64 j, bool d) => (bool d, float[8] y) {{
                y = RandomUniform<shape = [8] {seed}>()
            }}>
        }}>
    }}"""
    session = InferenceSession(parse(text))
    draws = np.array([session.run(None, {})[0] for _ in range(2)])
    assert len(np.unique(draws.reshape(-1, 8), axis=0)) == (36 if seed else 72)


def test_loops_are_verified_against_the_reference(parse):
    for model, feeds in [
        (parse(RUNNING_SUM), sum_feeds(9)),
        (counting(parse, "Greater(w, one)"), counting_feeds(9, 20)),
    ]:
        report = verify_model(InferenceSession(model), feeds)
        assert (report.compared, report.first_difference, report.model_error) == (1, None, 0)
