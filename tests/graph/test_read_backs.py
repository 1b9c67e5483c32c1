"""Programs that read values back, and so are a tree of blocks."""

import functools
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_programs.writes import add_into, copy_into

import gcops as gc

X = np.float32([1, 2])


def dispatches(program):
    return [name for segment in program.describe()["segments"] for name in segment["dispatches"]]


@pytest.mark.parametrize(
    "read", [float, lambda t: t.item(), lambda t: np.asarray(t)[0], lambda t: float(t[0])]
)
def test_a_closed_over_tensor_is_read_in_every_call(read):
    scale = gc.asarray(np.float32([2]))
    program = gc.compile(lambda x: x * read(scale), X)
    copy_into(scale, np.float32([5]))
    assert_array_equal(program(X), X * 5)


def test_a_closed_over_tensor_as_an_attribute_is_read_in_every_call():
    value = gc.asarray(np.float32(2))
    program = gc.compile(lambda x: x + gc.full(2, value), X)
    copy_into(value, np.float32(5))
    assert_array_equal(program(X), X + 5)


def test_an_array_that_was_read_back_is_the_callers_own():
    program = gc.compile(lambda x: {"best": gc.argmax(x, keepdims=True).numpy()}, X)
    program(X)["best"] += 10
    assert program(X)["best"].tolist() == [1]


def test_what_python_still_holds_is_fused_unless_a_later_block_uses_it():
    def function(x):
        doubled = x * 2
        y = doubled + 1
        return y if gc.sum(y) > 0 else doubled

    program = gc.compile(function, X)
    assert_array_equal(program(X), X * 2 + 1)
    assert "multiply+add" in dispatches(program)
    for x in (-X, X, -X):
        assert_array_equal(program(x), function(gc.asarray(x)))


def test_a_new_branch_can_use_what_an_earlier_write_has_replaced():
    state = gc.asarray(X)

    def function(x):
        old = state * 2
        total = old + x
        add_into(state, x)
        return total if gc.sum(x) > 0 else old

    program = gc.compile(function, X)
    assert_array_equal(program(X), X * 3)
    assert_array_equal(program(-X), X * 4)
    assert_array_equal(state, X)


def test_a_new_branch_can_use_a_value_from_many_blocks_ago():
    def function(x, limit):
        values = [x + 1]
        while gc.sum(values[-1]) < 100:
            values.append(values[-1] * 2 + 1)
        return values[1] if limit > 0 else values[-1]

    program = gc.compile(function)
    for limit in (0, 1, 0, 1):
        assert_array_equal(program(X, limit), function(gc.asarray(X), limit))


def test_a_loop_holds_only_its_last_iterations(device):
    def function(x):
        while x[0] < 30:
            x = x + 1
        return x

    x, program = gc.zeros(1 << 16), gc.compile(function)
    for _ in range(2):
        before = device.memory(reset_peak=True).used_bytes
        assert program(x)[-1].item() == 30
        assert device.memory().peak_bytes - before < 8 * x.nbytes


def test_a_loop_that_writes_in_place_holds_only_what_python_does(device):
    steps = gc.zeros(2)

    def function(x, limit):
        first = x + 1
        while x[0] < 30:
            x = (x * 2 + 2) / 2
            add_into(steps, X)
        return x if limit > 0 else first

    x, program = gc.zeros(1 << 16), gc.compile(function)
    for limit, want in ((1, 30), (1, 30), (0, 1)):
        before = device.memory(reset_peak=True).used_bytes
        assert program(x, limit)[-1].item() == want
        assert device.memory().peak_bytes - before < 8 * x.nbytes
    assert_array_equal(steps, X * 90)


def test_a_value_that_was_dropped_before_a_write_is_not_computed_again():
    state, holds = gc.zeros(2), iter([False, True])

    def function(x):
        old = state + 1
        add_into(state, old)
        old = old if next(holds) else x
        return x if gc.sum(x) > 0 else old

    program = gc.compile(function, X)
    with pytest.raises(gc.ArgumentError, match="did not repeat"):
        program(-X)
    assert_array_equal(state, 1)


def test_a_function_that_skips_a_read_back_the_second_time():
    weights = gc.asarray(np.float32([5, 7]))
    total = functools.cache(lambda: float(gc.sum(weights)))
    program = gc.compile(lambda x: x * total() if total() * gc.sum(x) > 0 else x - total(), X)
    for x in (-X, X, -X):
        assert_array_equal(program(x), x * 12 if x[0] > 0 else x - 12)


def test_a_function_that_writes_and_then_does_not_repeat_itself_is_refused():
    state, steps = gc.zeros(2), iter([1, 2])

    def function(x):
        add_into(state, x * next(steps))
        return x if gc.sum(x) > 0 else -x

    program = gc.compile(function, X)
    with pytest.raises(gc.ArgumentError, match="did not repeat"):
        program(-X)


def test_noise_is_drawn_once_in_a_call_and_anew_in_the_next():
    def function(x):
        noise = gc.random_uniform(2)
        shifted = noise + x
        return (noise, shifted) if gc.sum(shifted) > 0 else (shifted - x, shifted)

    program = gc.compile(function)
    seen = set()
    for x in (X, -X, X, -X):
        noise, shifted = (y.numpy() for y in program(x))
        np.testing.assert_allclose(noise + x, shifted, atol=1e-6)
        seen.add(round(float(noise[0]), 5))
    assert len(seen) == 4


def test_threads_trace_the_branches_of_one_program(eager_switching):
    def function(x):
        steps = [x + n for n in range(4)]
        total = gc.sum(gc.stack(steps))
        return steps[int(total) % 4] * 2

    program, failures = gc.compile(function), []

    def work(first):
        for n in range(first, first + 12):
            x = np.float32([n % 6 / 4])
            if program(x).item() != (x[0] + int(4 * x[0] + 6) % 4) * 2:
                failures.append(n)

    threads = [threading.Thread(target=work, args=(n,)) for n in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert failures == []
