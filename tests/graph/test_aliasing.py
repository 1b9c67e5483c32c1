"""Views and writes in place mean in a program what they mean eagerly."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_programs.writes import add_into, copy_into

import gcops as gc

X = np.arange(4, dtype=np.float32)
EYE = np.eye(2, dtype=np.float32)


def test_a_write_through_a_closed_over_view_reaches_its_base():
    cache = gc.zeros((2, 4))
    row = cache[1]

    def function(x):
        before = gc.sum(cache)
        add_into(row, x)
        return before + 0, gc.sum(cache)

    program = gc.compile(function, X)
    assert [[y.item() for y in program(X)] for _ in range(2)] == [[0, 6], [6, 12]]


def test_each_pattern_of_aliases_has_its_own_trace():
    state = gc.zeros(4)

    def function(a, b):
        add_into(a, X)
        return b + state

    program, x = gc.compile(function), gc.zeros(8)
    assert_array_equal(program(gc.zeros(4), gc.zeros(4)), 0)
    assert_array_equal(program(x[:4], x[:4]), X)
    assert_array_equal(program(state, gc.zeros(4)), X)
    assert_array_equal(program(gc.zeros(4), gc.zeros(4)), X)
    assert_array_equal(program(x[:4], x[2:6]), [4, 7, 2, 3])


def test_a_write_to_one_constant_leaves_the_others_folded():
    def function(x):
        total = gc.zeros(4)
        add_into(total[1:], x[1:])
        return total * (gc.ones(4) + 1)

    program = gc.compile(function, X)
    for _ in range(2):
        assert_array_equal(program(X + 1), [0, 4, 6, 8])
    assert "add" not in [node["operator"] for node in program.describe()["segments"][0]["nodes"]]


def test_a_write_leaves_unrelated_work_fused():
    def function(x, counter):
        doubled = x * 2
        add_into(counter, X)
        return doubled + 1

    program = gc.compile(function, X, gc.zeros(4))
    assert "multiply+add" in program.describe()["segments"][0]["dispatches"]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_written_convolution_keeps_its_eager_layout(precision):
    def function(x):
        y = gc.conv(x, EYE.reshape(2, 2, 1, 1))
        copy_into(gc.reshape(y, -1)[:4], X + 70_000)
        return y + 1

    x = np.ones((1, 2, 2, 2), np.float32)
    y = gc.compile(function, precision=precision)(x)
    assert_array_equal(y.numpy().ravel(), [70_001, 70_002, 70_003, 70_004, 2, 2, 2, 2])


def test_a_composite_that_only_views_its_input_still_gives_a_copy():
    def function(x):
        add_into(gc.tile(x, 1), X)
        return x + 0

    assert_array_equal(gc.compile(function)(gc.asarray(X)), X)


def test_results_share_memory_only_where_they_do_eagerly():
    def function(x):
        y = x + 1
        return y, y[::2], x + 1, x[::-1], *gc.split(gc.stack([x, x]), 2, axis=1)

    x = gc.asarray(X)
    y, part, twin, view, left, right = gc.compile(function)(x)
    copy_into(y, X * 10)
    copy_into(x, X * 100)
    assert_array_equal(part, [0, 20])
    assert_array_equal(twin, X + 1)
    assert_array_equal(view, X[::-1] * 100)
    assert left.info.is_dense
    assert right.info.is_dense


def test_a_layer_that_runs_inside_a_program_runs_in_every_call():
    source = gc.asarray(X)
    layer = gc.ops.Negative().configure(source)

    def function(x):
        copy_into(source, x)
        layer.run()
        return layer.outputs[0] + 1

    program = gc.compile(function, X)
    assert_array_equal(program(X * 2), 1 - X * 2)


def test_a_numpy_array_can_not_be_written():
    with pytest.raises(gc.ArgumentError, match="needs a Tensor"):
        gc.compile(lambda x: copy_into(gc.core.array.HostArray(X), x), X)


@pytest.mark.parametrize(
    "upload", [gc.asarray, gc.flip, lambda x: gc.reshape(x, -1), lambda x: gc.index(x, ...)]
)
@pytest.mark.parametrize("derive", [lambda x: x, lambda x: x[:], lambda x: 2 * x - x])
@pytest.mark.parametrize("is_argument", [True, False])
def test_each_upload_of_a_numpy_array_is_a_copy(upload, derive, is_argument):
    def function(x):
        x = derive(x if is_argument else X)
        first, second, third = upload(x), upload(x), upload(x)
        view = first[:2]
        add_into(first, X + 1)
        return view, gc.add(x, 0), second, second[1:], third

    got, want = gc.compile(function)(X), function(X)
    for results in (got, want):
        add_into(results[2], X + 10)
    for x, y in zip(got, want, strict=True):
        assert_array_equal(x, y)


def test_each_upload_of_a_number_is_a_copy():
    def function(s):
        first, second = gc.asarray(s), gc.asarray(s)
        add_into(first, np.float64(1))
        return first, second

    assert [x.item() for x in gc.compile(function)(2.0)] == [3, 2]


def test_an_upload_that_is_not_written_costs_no_copy():
    program = gc.compile(lambda x: gc.reshape(x, -1) + gc.asarray(x) * 2, X)
    assert program.describe()["segments"][0]["dispatches"] == ["multiply+add"]


def test_a_program_may_write_to_its_upload_of_a_numpy_argument():
    def function(x):
        before = gc.asarray(x)
        add_into(x, X)
        return (x + before) if gc.sum(x) > 0 else before

    program, x = gc.compile(function), X.copy()
    for _ in range(2):
        assert_array_equal(program(x), X * 3)


def writes_the_row(x, n):
    add_into(x[n][n], X)
    return x + 0


def reads_the_row_after_a_write(x, n):
    row = x[n][n]
    if gc.sum(x) >= 0:
        add_into(x, np.ones(x.shape, np.float32))
    return row + 0


@pytest.mark.parametrize("kind", [int, np.int64, np.array])
@pytest.mark.parametrize(
    "function", [writes_the_row, reads_the_row_after_a_write, lambda x, n: x[n][n]]
)
def test_a_row_that_a_number_picks_is_a_view_where_it_is_eagerly(function, kind):
    def observe(function, n):
        x = gc.zeros((2, 2, 4))
        result = function(x, kind(n))
        add_into(result, np.full(result.shape, 100, np.float32))
        return x.numpy().tolist(), result.numpy().tolist()

    program = gc.compile(function)
    for n in (0, 1, 0):
        assert observe(program, n) == observe(function, n)


def test_a_row_that_is_only_read_needs_one_trace():
    def function(x, n):
        y = x[n] * 2
        add_into(x, X)
        return y, (x + 1)[n]

    program, x = gc.compile(function), gc.asarray(X)
    assert [[y.item() for y in program(x, n)] for n in (1, 2)] == [[2, 3], [8, 7]]
    assert len(program.describe()["compilations"]) == 1


def test_a_row_that_must_be_a_view_is_refused_once_the_call_has_written():
    def function(x, n):
        add_into(x, X)
        return x[n] if gc.sum(x) > 0 else x

    with pytest.raises(gc.ArgumentError, match=r"x\[int\(n\)\]"):
        gc.compile(function, gc.zeros(4), 1)
