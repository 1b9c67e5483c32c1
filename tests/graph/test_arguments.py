"""A program takes its arguments as Python passes them."""

import copy
import dataclasses
import enum
import math
import types
from collections import namedtuple
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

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


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: gc.where(n > 1, x, -x),
        lambda x, n: gc.take(x, n),
        lambda x, n: gc.asarray(n / 2) / 0.0,
        lambda x, n: x * isinstance(n, int) + isinstance(n / 2, float) + isinstance(n > 1, bool),
        lambda x, n: -x if isinstance(n, Iterable | float) else x,
        lambda x, n: -x if n == "auto" or n in (None, "same") else x + copy.deepcopy(n),
        lambda x, n: x * divmod(n, 2)[1] + divmod(7, n)[0] + pow(n, 3, 5),
        lambda x, n: x * math.trunc(n * 1.7) + math.floor(-n / 3) + math.ceil(n / 2),
    ],
)
def test_uses_of_a_number_that_need_one_trace(function):
    program, traces = counted(function)
    for n in (1, 2):
        assert_array_equal(program(X, n), function(gc.asarray(X), n), strict=True)
    assert len(traces) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x if n in {1, 5} else -x,
        lambda x, n: x * {1: 10.0, 2: 20.0}[n],
        lambda x, n: x * {"1": 3.0}.get(str(n), 1.0) + len(repr(n * 5)),
        lambda x, n: gc.concat([x] * n + n * [-x]),
        lambda x, n: x * n.bit_length() + (n / 2).is_integer(),
        lambda x, n: x * float(Fraction(1, 4) * n),
        lambda x, n: x + gc.random_uniform(3, seed=n + 2**100),
        lambda x, n: gc.asarray(2 ** (3 - 2 * n)),
        lambda x, n: x * abs((6.0 - 5 * n) ** 0.5),
    ],
)
def test_uses_of_a_number_that_read_it(function):
    program = gc.compile(function)
    for n in (1, 2, 1):
        assert_array_equal(program(X, n), function(gc.asarray(X), n), strict=True)


def test_bools_and_enums_are_passed_as_they_are():
    mode = enum.IntEnum("mode", "first second")
    program = gc.compile(lambda x, flag: gc.where(bool(flag), x, 0) * (flag is True or 2))
    for flag, factor in ((True, 1), (False, 0), (mode.first, 2), (1, 2)):
        assert_array_equal(program(X, flag), X * factor)
    assert gc.compile(lambda m: m is mode.second)(mode.second) is True


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda x, s: gc.reshape(x, s), [(2, 3), (3, 2), [6], np.int32([1, 6])]),
        (lambda x, s: gc.sum(x, axis=s), [(0,), (1,), (0, 1), (), np.int64(1)]),
        (lambda x, s: gc.permute_dims(x, s), [(0, 1), (1, 0)]),
        (lambda x, s: x[: s[0], s[1] :], [(1, 2), (2, 1)]),
        (lambda x, s: x + gc.zeros((*s, 1, 1)), [(1, 2), (2, 1)]),
        (lambda x, s: gc.take(x, s, axis=1), [(1, 2), (2, 0)]),
        (lambda x, s: x[s], [slice(1), (1, slice(None, None, -1)), (0, slice(None, None, 2))]),
        (lambda x, s: gc.concat(s), [[X, X], (X, X[:1])]),
        (lambda x, s: gc.conv(x[None, None], X[None, None, None], strides=s), [(1, 1), (2, 1)]),
        (lambda x, s: gc.conv(x[None, None], X[None, None, None], strides=(s, 1)), [1, 2]),
    ],
)
def test_a_tuple_serves_as_a_shape_and_as_an_array(function, values):
    program, x = gc.compile(function), gc.asarray(np.stack([X, -X]))
    for value in values:
        assert_array_equal(program(x, value), function(x, value), strict=True)


@pytest.mark.parametrize(
    "kind",
    [
        namedtuple("kind", "a b"),
        dataclasses.make_dataclass("kind", "ab"),
        dataclasses.make_dataclass("kind", "ab", frozen=True, slots=True),
    ],
)
def test_records_as_arguments_and_results(kind):
    program, traces = counted(lambda pair: kind(pair.a + pair.b, [gc.negative(pair.a)]))
    for x in (X, X * 3):
        result = program(kind(x, X))
        assert type(result) is kind
        assert_array_equal(result.a, x + X)
        assert_array_equal(result.b[0], -x)
    assert len(traces) == 1


@pytest.mark.parametrize(
    "function", [lambda x: types.SimpleNamespace(y=[x + 1]), lambda x: (x + n for n in (1, 2))]
)
def test_a_result_that_can_not_be_rebuilt_is_refused(function):
    with pytest.raises(gc.ArgumentError, match="results may nest in"):
        gc.compile(function, X)


@pytest.mark.parametrize(
    "change",
    [
        lambda state: state.update(h=state["h"] + 1),
        lambda state: state.update(g=state.pop("h")),
        lambda state: state["past"].append(state["h"]),
        lambda state: setattr(state["box"], "a", 2),
    ],
)
def test_changing_a_container_is_refused_and_changing_a_copy_is_not(change):
    box = dataclasses.make_dataclass("box", "a")
    state = {"past": [gc.asarray(X)], "box": box(1), "h": X}
    with pytest.raises(gc.ArgumentError, match="changed a list, dict or dataclass"):
        gc.compile(change)(state)
    gc.compile(
        lambda state: change({k: copy.copy(x) if k != "h" else x for k, x in state.items()})
    )(state)


def test_other_arguments_choose_the_trace():
    program, traces = counted(
        lambda x, name, dtype=None: gc.astype(getattr(gc, name)(x), dtype or x.dtype)
    )
    for _ in range(2):
        assert_array_equal(program(X, "negative"), -X)
        assert_array_equal(program(X, "square", np.int32), np.int32([1, 4, 9]), strict=True)
    assert len(traces) == 2


@pytest.mark.parametrize("arguments", [(), (X, X), ({1, 2},), (np.array(["a"]),)])
def test_bad_arguments_are_typed_errors(arguments):
    with pytest.raises(gc.GcopsError):
        gc.compile(lambda x: x + X)(*arguments)
