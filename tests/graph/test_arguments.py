"""A program takes its arguments as Python passes them."""

from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_programs.writes import copy_into

import gcops as gc

X = np.float32([1, 2, 3])


def counted(function):
    """The compiled function, and a list that grows with each trace."""
    traces = []
    return gc.compile(lambda *a, **k: traces.append(0) or function(*a, **k)), traces


def test_nested_and_named_arguments():
    pair = namedtuple("pair", "first second")

    def function(both, named, *, rest):
        return both.first + both.second[0] + named["x"] + rest

    x = gc.asarray(X)
    assert_array_equal(gc.compile(function)(pair(x, [x]), {"x": X}, rest=x), 4 * X)


def test_a_list_is_one_array_unless_it_is_ragged_or_holds_a_tensor():
    program = gc.compile(lambda x: (isinstance(x, list), x[0] * 1))
    for given, nested in (([X, X], False), ([X, X[:1]], True), ([gc.asarray(X), X], True)):
        assert program(given)[0] == nested
        assert_array_equal(program(given)[1], X)


def test_it_decorates_functions_and_methods():
    @gc.compile
    def double(x):
        """Twice."""
        return x * 2

    class Layer:
        helper = double

        def __init__(self, weights):
            self.weights = weights

        @gc.compile(precision="fp16")
        def forward(self, x):
            return self.helper(x) @ self.weights

    assert (double.__name__, double.__doc__) == ("double", "Twice.")
    assert [Layer(X * n).forward(X).item() for n in (1, 2)] == [28, 56]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.uint64])
def test_a_python_number_takes_the_other_operands_dtype_and_never_retraces(dtype):
    def function(x, scale, shift=0):
        return gc.where(x > shift, x * scale + (2 * shift - scale + 3), scale)

    (program, traces), x = counted(function), X.astype(dtype)
    for scale, shift in ((1, 0), (2, 1), (3, 2)):
        want = function(gc.asarray(x), scale, shift)
        assert_array_equal(program(x, scale, shift=shift), want, strict=True)
    assert len(traces) == 1


def test_arithmetic_among_numbers_is_pythons():
    program, traces = counted(lambda x, a, b: x * (a / b - a // b) ** 0.5 - abs(-b))
    for a, b in ((7, 2), (2**70 + 1, 4)):
        assert_array_equal(program(X, a, b), X * (a / b - a // b) ** 0.5 - b)
    assert len(traces) == 1


def test_a_number_that_the_dtype_can_not_hold_is_refused_in_any_call():
    program = gc.compile(lambda x, n: x + n, np.int8([1]), 1)
    with pytest.raises(gc.DTypeError, match="add: int8 can't hold the value 300"):
        program(np.int8([1]), 300)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x[:n],
        lambda x, n: x[n],
        lambda x, n: gc.reshape(gc.tile(x, 2), (n, -1))[n - 1, n],
        lambda x, n: gc.sum(gc.stack([x, x])[None], axis=n),
        lambda x, n: gc.full(n, n / 2) + gc.arange(n, dtype=np.float32),
        lambda x, n: gc.leaky_relu(-x, n / 4),
        lambda x, n: gc.top_k(x, n)[0],
        lambda x, n: sum(x for _ in range(n)),
        lambda x, n: x if n > 1 else -x,
        lambda x, n: gc.pad(x, n, value=n),
        lambda x, n: gc.dequantize_linear(gc.quantize_linear(x, 0.5, n), n / 2, n),
    ],
)
def test_a_number_as_an_attribute_or_a_condition(function):
    program = gc.compile(function)
    for n in (1, 2, 1):
        assert_array_equal(program(X, n), function(gc.asarray(X), n), strict=True)


def test_a_row_that_a_number_picks_can_not_be_written_in_silence():
    cache = gc.zeros((2, 3))
    with pytest.raises(gc.ArgumentError, match=r"x\[int\(n\)\]"):
        gc.compile(lambda x, n: copy_into(cache[n], x), X, 1)
    gc.compile(lambda x, n: copy_into(cache[int(n)], x))(X, 1)
    assert_array_equal(cache, [X * 0, X])


def test_other_arguments_choose_the_trace():
    program, traces = counted(
        lambda x, name, dtype=None: gc.astype(getattr(gc, name)(x), dtype or x.dtype)
    )
    for _ in range(2):
        assert_array_equal(program(X, "negative"), -X)
        assert_array_equal(program(X, "square", np.int32), np.int32([1, 4, 9]), strict=True)
    assert len(traces) == 2


@pytest.mark.parametrize("arguments", [(), (X, X), ({1, 2},), (np.complex64([1]),)])
def test_bad_arguments_are_typed_errors(arguments):
    with pytest.raises(gc.GcopsError):
        gc.compile(lambda x: x + X)(*arguments)
