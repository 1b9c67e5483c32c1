"""gc.scan and gc.while_loop, against plain Python loops."""

import gc as collector
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from random_programs.writes import add_into

import gcops as gc
from gcops.graph.loops import steered

X = np.arange(18, dtype=np.float32).reshape(6, 3)
ZEROS = np.zeros(3, np.float32)


@pytest.fixture(params=["eager", "compiled"])
def mode(request):
    return gc.compile if request.param == "compiled" else lambda function: function


def running_sum(xs):
    return gc.scan(lambda total, x: (total + x, total + x), gc.zeros(xs.shape[1:], xs.dtype), xs)


def segment_values(program, key):
    return [x for segment in program.describe()["segments"] for x in segment[key]]


# Each works on NumPy arrays and on gcops's. They swap, alias, view and replace their operands.
TERMS = {
    "a": lambda a, b, x, k: a,
    "b": lambda a, b, x, k: b,
    "x": lambda a, b, x, k: x,
    "k": lambda a, b, x, k: k,
    "flipped a": lambda a, b, x, k: a[::-1],
    "flipped b": lambda a, b, x, k: b[::-1],
    "a + x": lambda a, b, x, k: a + x,
    "a - b": lambda a, b, x, k: a - b,
    "b + k * k": lambda a, b, x, k: b + k * k,
}


@given(
    terms=st.lists(st.sampled_from(sorted(TERMS)), min_size=3, max_size=3),
    dtype=st.sampled_from([np.uint8, np.int16, np.float32, np.int64]),
    shape=st.sampled_from([(0,), (3,), (4,), (3, 6)]),
    count=st.integers(0, 7),
    view=st.sampled_from([np.s_[1:], np.s_[:0:-1], np.s_[1:, ::-1]]),
    reverse=st.booleans(),
    compiled=st.booleans(),
)
def test_loops_equal_a_python_loop(terms, dtype, shape, count, view, reverse, compiled):
    rng = np.random.default_rng(0)
    start, k = rng.integers(0, 9, (2, *shape)).astype(dtype)
    xs = rng.integers(0, 9, (count + 1, *shape)).astype(dtype)

    def step(carried, x, k):
        a, b, y = (TERMS[name](*carried, x, k) for name in terms)
        return (a, b), y

    def function(start, xs, k):
        scanned = gc.scan(lambda c, x: step(c, x, k), (start, start), xs[view], reverse=reverse)
        _, looped = gc.while_loop(
            lambda c: c[0] < count, lambda c: (c[0] + 1, step(c[1], start, k)[0]), (0, (start, k))
        )
        return [*scanned[0], scanned[1], *looped]

    scanned, looped, ys = (start, start), (start, k), np.empty_like(xs[view])
    for n in reversed(range(count)) if reverse else range(count):
        scanned, ys[n] = step(scanned, xs[view][n], k)
        looped, _ = step(looped, start, k)
    results = (gc.compile(function) if compiled else function)(*map(gc.asarray, (start, xs, k)))
    for got, wanted in zip(results, [*scanned, ys, *looped], strict=True):
        assert_array_equal(got.numpy(), wanted, strict=True)


@pytest.mark.parametrize("package", [gc, gc.reference])
def test_nested_containers_and_numbers(package):
    def body(carried, x):
        total = carried["total"] + x["rows"][0]
        return {"n": [carried["n"][0] + 1, True], "total": total}, {"y": [total, None]}

    last, ys = package.scan(body, {"total": ZEROS, "n": (0, False)}, {"rows": [X]})
    assert (int(last["n"][0]), bool(last["n"][1]), ys["y"][1]) == (6, True, None)
    assert_array_equal(ys["y"][0], X.cumsum(0))
    result = package.while_loop(lambda x: x < 100, lambda x: x * 2, 1.5)
    assert isinstance(result, np.ndarray) == (package is gc.reference)
    assert (float(result), result.dtype) == (192, np.float32)


def test_a_scan_with_only_a_length(mode):
    function = mode(lambda x: gc.scan(lambda _, __: (None, x * 2), None, length=3)[1])
    assert_array_equal(function(gc.asarray(X[1])), [X[1] * 2] * 3)


def test_a_compiled_scan_is_one_submit_of_a_fused_body(steps):
    program = gc.compile(lambda xs: gc.scan(lambda c, x: (gc.tanh(c + x), None), ZEROS, xs)[0])
    xs = gc.asarray(X)
    program(xs)
    names = steps(program, xs)
    assert (names.count("submit"), names.count("add+tanh")) == (1, 6)
    assert segment_values(program, "dispatches").count("add+tanh") == 1
    json.dumps(program.describe())


def test_new_lengths_need_no_new_trace():
    calls = []

    @gc.compile
    def program(xs, limit):
        calls.append(1)
        last, ys = running_sum(xs)
        return gc.while_loop(lambda c: c[0] < limit, lambda c: c + 1, last), ys

    counts = []
    for length in (3, 4, 5, 9, 40):
        last, ys = program(np.ones((length, 3), np.float32), 2.0 * length)
        assert_array_equal(last, [2 * length] * 3)
        assert_array_equal(ys[:, 0], np.arange(length) + 1)
        counts.append(len(calls))
    assert counts[1] == counts[-1]


@pytest.mark.parametrize("size", [3, 1 << 15])
def test_bodies_that_differ_only_in_a_constant_share_no_plan(size):
    for value in (1, 2):
        k, zeros = np.zeros(size, np.float32), np.zeros(size, np.float32)
        k[size // 2] = value
        last, _ = gc.scan(lambda c, _, k=k: (c + k, None), zeros, length=2)
        assert_array_equal(last, 2 * k)
        assert_array_equal(gc.while_loop(lambda c: gc.max(c) < 1, lambda c, k=k: c + k, zeros), k)


def test_a_closed_over_tensor_is_read_in_every_call():
    k = gc.asarray(np.float32([1]))
    program = gc.compile(lambda x: gc.scan(lambda c, _: (c + k * float(k), None), x, length=3)[0])
    assert_array_equal(program(ZEROS), [3] * 3)
    add_into(k, np.float32([1]))
    assert_array_equal(program(ZEROS), [12] * 3)


def test_results_share_no_memory_with_the_inputs(mode):
    x = gc.asarray(ZEROS)
    for loop in (
        lambda x: gc.scan(lambda c, _: (c, None), x, length=2)[0],
        lambda x: gc.while_loop(lambda c: False, lambda c: c, x),
    ):
        add_into(mode(loop)(x), X[1])
    assert_array_equal(x, ZEROS)


@pytest.mark.parametrize("length", [9, 10, 11])
def test_a_long_scan_runs_in_chunks(mode, monkeypatch, steps, length):
    monkeypatch.setattr("gcops.graph.loops.steered.MAX_OPERATORS_PER_SUBMIT", 15)
    function, xs = mode(running_sum), np.arange(length * 3, dtype=np.float32).reshape(-1, 3)
    last, ys = function(gc.asarray(xs))
    assert_array_equal(last, xs.sum(0))
    assert_array_equal(ys, xs.cumsum(0))
    submits = " ".join(steps(function, gc.asarray(xs))).split("submit")
    assert max(x.count("store_row") for x in submits) == 3


def test_a_long_scan_traces_one_chunk(monkeypatch):
    monkeypatch.setattr("gcops.graph.loops.steered.MAX_OPERATORS_PER_SUBMIT", 40)
    traced, iterate = [], steered._iterate
    monkeypatch.setattr(steered, "_iterate", lambda *xs: traced.append(xs[1]) or iterate(*xs))
    xs = np.arange(31 * 7, dtype=np.float32).reshape(31, 7)
    assert_array_equal(running_sum(gc.asarray(xs))[1], xs.cumsum(0))
    assert traced == [8]


@pytest.mark.parametrize("shape", [(50, 77), (3, 1500)])
def test_stacks_past_one_binding(pretend, rng, shape):
    pretend(binding_bytes=4096)
    xs = rng.integers(0, 9, shape, np.int32)
    assert_array_equal(running_sum(gc.asarray(xs))[1], xs.cumsum(0))


def test_a_chunked_scan_past_one_binding(pretend, rng):
    pretend(binding_bytes=4096)
    xs = rng.integers(0, 9, (1100, 5), np.int32)
    assert_array_equal(running_sum(gc.asarray(xs))[1], xs.cumsum(0))


def test_loops_nest(mode):
    def halvings(_, x):
        return None, gc.while_loop(lambda c: c[0] >= 1, lambda c: (c[0] / 2, c[1] + 1), (x, 0))[1]

    def function(xs):
        sums = gc.scan(lambda c, row: gc.scan(lambda d, x: (d + x, d + x), c, row), 0.0, xs)[1]
        return sums, gc.scan(halvings, None, sums[:, 0])[1]

    sums, bits = mode(function)(gc.asarray(X))
    assert_array_equal(sums, X.cumsum().reshape(X.shape))
    assert_array_equal(bits, [int(x).bit_length() for x in X.cumsum()[::3]])


def test_random_draws_differ_in_each_iteration_and_call(mode):
    def function():
        _, draws = gc.scan(lambda _, __: (None, gc.random_uniform(8)), None, length=4)
        _, *last_two = gc.while_loop(
            lambda c: c[0] < 3, lambda c: (c[0] + 1, c[2], gc.random_uniform(8)), (0, *draws[:2])
        )
        return [*draws, *last_two]

    function = mode(function)
    assert len(np.unique([x.numpy() for _ in range(2) for x in function()], axis=0)) == 12


def test_half_precision_reaches_the_body(rng):
    weights = rng.standard_normal((8, 8), np.float32) / 3
    xs = rng.standard_normal((5, 2, 8), np.float32)

    def function(xs, scan=gc.scan):
        return scan(lambda h, x: (gc.tanh(h @ weights + x), None), xs[0], xs)[0]

    wanted = function(xs, gc.reference.scan)
    assert_allclose(gc.compile(function)(xs), wanted, atol=1e-5)
    error = abs(gc.compile(function, precision="fp16")(xs).numpy() - wanted).max()
    assert 1e-5 < error < 1e-2


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda c: [c[0][:2]], gc.ShapeError, r"carried\[0\] must keep its shape, \(3,\)"),
        (lambda c: [c[0] > 0], gc.DTypeError, "must keep its dtype, float32, got bool"),
        (lambda c: c[0], gc.ArgumentError, "carried must stay a sequence of 1"),
        (lambda c: [None], gc.ArgumentError, "must stay an array"),
        (lambda c: c if c[0][0] else [-c[0]], gc.ArgumentError, "can't be read"),
        (lambda c: add_into(c[0], ZEROS), gc.ArgumentError, "can't write in place"),
    ],
)
def test_bad_bodies(body, error, message):
    with pytest.raises(error, match=f"scan: .*{message}"):
        gc.scan(lambda c, _: (body(c), None), [ZEROS], X)
    with pytest.raises(error, match=f"while_loop: .*{message}"):
        gc.while_loop(lambda c: False, body, [ZEROS])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gc.scan(max, ZEROS), gc.ArgumentError, "needs xs or a length"),
        (lambda: gc.scan(max, ZEROS, X, 5), gc.ShapeError, r"one length, got \[6, 5\]"),
        (lambda: gc.scan(max, ZEROS, None, -1), gc.ArgumentError, "at least 0"),
        (lambda: gc.scan(max, ZEROS, 1), gc.ShapeError, "need a first axis"),
        (lambda: gc.scan(max, "text", X), gc.ArgumentError, "takes arrays"),
        (lambda: gc.scan(None, ZEROS, X), gc.ArgumentError, "must be a function"),
        (lambda: gc.scan(gc.add, ZEROS, X), gc.ArgumentError, "must return a pair"),
        (lambda: gc.while_loop(gc.sum, abs, ZEROS), gc.DTypeError, "a bool, got float32"),
        (lambda: gc.while_loop(gc.isnan, abs, ZEROS), gc.ShapeError, "one bool"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_bodys_array_ends_with_its_trace(mode):
    def function(x):
        leaked = []
        gc.scan(lambda c, _: (c, leaked.append(c)), x, length=2)
        return leaked[0] + 1

    with pytest.raises(gc.ArgumentError, match="exists only inside"):
        mode(function)(ZEROS)


def test_a_dropped_program_with_a_long_scan_frees_its_weights(device):
    table = np.ones((100_000, 4), np.float32)

    def function(indices):
        return gc.scan(lambda total, n: (total + gc.take(table, n, 0), ()), gc.zeros(4), indices)[0]

    collector.collect()
    before = device.memory().used_bytes
    assert gc.compile(function)(np.arange(1501)).numpy().tolist() == [1501] * 4
    gc.zeros(1).numpy()  # the last batch is released once another has finished
    collector.collect()
    assert device.memory().used_bytes - before < table.nbytes
