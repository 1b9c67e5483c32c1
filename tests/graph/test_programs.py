import json
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.graph.block import MAX_BRANCHES

X = np.arange(24, dtype=np.int32).reshape(2, 3, 4)


class Counted:
    """A function that counts its traces."""

    def __init__(self, function):
        self.function, self.traces = function, 0

    def __call__(self, *inputs):
        self.traces += 1
        return self.function(*inputs)


def test_a_program_is_traced_once_and_runs_in_one_submit(steps):
    function = Counted(lambda x: gc.depth_concat([x << 1, gc.reshape(x << 2, (6, 1, 4))]))
    program = gc.compile(function, X)
    for n in range(3):
        want = gc.reference.depth_concat([X + n << 1, (X + n << 2).reshape(6, 1, 4)])
        assert_array_equal(program(X + n), want)
    assert steps(program, X).count("submit") == function.traces == 1
    assert json.loads(json.dumps(program.describe()))["segments"][0]["dispatches"]


def test_another_rank_dtype_or_padding_is_traced_anew():
    function = Counted(lambda x: x << 1)
    program = gc.compile(function, X)
    for x in (X[0], X.astype(np.int8), gc.asarray(X, padding=1), X):
        assert_array_equal(program(x), np.asarray(x) << 1, strict=True)
    assert function.traces == 4


@pytest.mark.parametrize("send", [np.asarray, gc.asarray])
def test_results_stay_valid_after_later_calls(send):
    program = gc.compile(lambda x: gc.copy(gc.flip(x << 1)), send(X))
    results = [program(send(X + n)) for n in range(40)]
    for n, result in enumerate(results):
        assert_array_equal(result, np.flip(X + n << 1))


def test_a_result_can_be_fed_back():
    program, x = gc.compile(lambda x: x + 1, X), X
    for _ in range(50):
        x = program(x)
    assert_array_equal(x, X + 50)


def test_results_keep_their_structure():
    pair = namedtuple("pair", "same shifted")
    result = gc.compile(lambda x: {"pair": pair(x, [x << 1]), "name": "x", "none": None}, X)(X)
    assert (result["name"], result["none"]) == ("x", None)
    assert_array_equal(result["pair"].same, X)
    assert_array_equal(result["pair"].shifted[0], X << 1)


def test_a_constant_result_is_the_callers_own():
    program = gc.compile(lambda: gc.zeros(4, np.int32))
    gc.ops.Copy().configure(np.ones(4, np.int32), outputs=[program()]).run()
    assert not program().numpy().any()


def test_intermediates_share_the_arena():
    def chain(x):
        for _ in range(20):
            x = gc.depth_concat([x[1:], x[:1]])
        return x

    x = np.arange(3 * 256, dtype=np.int32).reshape(3, 16, 16)
    program = gc.compile(chain, x)
    assert_array_equal(program(x), np.roll(x, -20, axis=0))
    assert program.describe()["segments"][0]["arena bytes"] <= 2 * x.nbytes


def test_writes_in_place_keep_their_order():
    def function(x):
        padded = gc.fill_border(gc.asarray(x << 1, padding=1), value=7)
        gc.fill_border(padded, "replicate", border=gc.Border(top=1))
        return padded

    want = function(gc.asarray(X)).numpy(padded=True)
    assert_array_equal(gc.compile(function, X)(X).numpy(padded=True), want)


def test_a_write_to_something_made_of_constants():
    program = gc.compile(
        lambda: gc.fill_border(gc.asarray(gc.shift_left(X, 1), padding=1), value=3)
    )
    want = gc.reference.fill_border(X << 1, value=3, border=1)
    assert_array_equal(program().numpy(padded=True), want)


@pytest.mark.needs_tools
@pytest.mark.parametrize("closed_over", [False, True])
def test_a_write_before_a_read_back_runs_once_a_call_and_not_on_compiling(closed_over):
    add_one = gc.Kernel("""#version 450
        layout(binding = 0) buffer Data { int data[]; };
        void main() { data[0] += 1; }""")
    counter = gc.zeros(1, np.int32)

    def function(x):
        add_one(gc.reshape(counter if closed_over else x, (1, 1)), groups=1)
        seen = gc.full(1, int((counter if closed_over else x)[0]), np.int32)
        add_one(seen, groups=1)
        return seen

    x = X if closed_over else counter
    program = gc.compile(function, x)
    for calls in range(3):
        assert counter.item() == calls
        assert program(x).item() == calls + 2


def test_arrays_closed_over_are_constants_and_tensors_are_read_anew():
    array, tensor = np.ones(4, np.int32), gc.asarray(np.ones(4, np.int32))
    program = gc.compile(lambda x: (x << array) + tensor, X)
    array[:] = 5
    gc.ops.Copy().configure(array, outputs=[tensor]).run()
    assert_array_equal(program(X), (X << 1) + 5)


def test_a_program_inside_a_program_and_a_recording(device):
    inner = gc.compile(lambda x: x << 1, X)
    outer, x = gc.compile(lambda x: inner(inner(x)), X), gc.asarray(X)
    with device.scheduler.record() as recording:
        y = outer(x)
    recording.replay()
    assert_array_equal(y, X << 2)
    assert len(outer.describe()["segments"]) == 1


def test_each_branch_of_a_read_back_is_traced_once():
    def function(x, first, second):
        doubled = x << 1
        y = doubled + 1 if first > 0 else doubled - x
        return y << 2 if second > 0 else (y + doubled)[: int(first) + 1]

    counted = Counted(function)
    flags = [(np.int32(a), np.int32(b)) for a in (1, 0) for b in (1, 0)]
    program = gc.compile(counted, X, *flags[0])
    for n, (a, b) in enumerate(flags * 2):
        assert_array_equal(program(X + n, a, b), function(X + n, a, b))
    assert counted.traces == 4


def test_a_loop_whose_length_depends_on_the_data():
    def doublings(x):
        count = 0
        while x < 100:
            x, count = x << 1, count + 1
        return x, count

    program = gc.compile(doublings, np.int32(30))
    for start in (30, 1, 200, 60, 1):
        x, count = program(np.int32(start))
        assert (int(x), count) == doublings(start)


def test_branches_are_kept_within_a_bound():
    function = Counted(lambda x, count: x << int(count))
    program = gc.compile(function, X, 0)
    for count in [*range(MAX_BRANCHES + 1), 0]:
        assert_array_equal(program(X, count), X << count)
    assert function.traces == MAX_BRANCHES + 2


def test_a_branch_may_close_over_a_tensor_that_another_does_not():
    tensors = [gc.asarray(X + n) for n in range(3)]
    program = gc.compile(lambda x, n: (x + tensors[0]) + tensors[int(n + 1)], X, 0)
    for n in (0, 1, -1, 1, 0):
        assert_array_equal(program(X, n), 3 * X + n + 1)


def test_an_error_in_a_trace_leaves_the_program_usable():
    program = gc.compile(lambda x: gc.reshape(x, (4, 6)), X)
    with pytest.raises(gc.ShapeError):
        program(X[0])
    assert_array_equal(program(X), X.reshape(4, 6))


def test_a_traced_value_is_refused_outside_its_function():
    leaked = []
    program = gc.compile(lambda x: leaked.append(x << 1) or x, X)
    for use in (gc.copy, np.asarray, program, lambda y: gc.compile(lambda x: x + y, X)):
        with pytest.raises(gc.ArgumentError):
            use(leaked[0])
