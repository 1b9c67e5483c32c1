"""Fusion and folding keep NaN, infinities, signed zeros and float16's rounding."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -2]
FUNCTIONS = {
    "times zero": lambda o, x: x * 0,
    "minus itself": lambda o, x: (x + 1) - (x + 1),
    "over itself": lambda o, x: x / x,
    "over zero": lambda o, x: x / 0,
    "zero over": lambda o, x: 0 / x,
    "zero minus": lambda o, x: 0 - x,
    "plus zero": lambda o, x: x + 0,
    "plus its negative": lambda o, x: -x + x,
    "times a mask": lambda o, x: o.astype(x > 0, x.dtype) * x,
    "equal to itself": lambda o, x: o.where(x == x, x, 7),
    "at most itself": lambda o, x: o.where(x <= x, x, 7),
}


def assert_same_bits(got, want):
    got = np.asarray(got)
    assert_array_equal(got, want, strict=True)
    assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values(name, dtype):
    function, x = FUNCTIONS[name], np.array(SPECIAL, dtype)
    with np.errstate(all="ignore"):
        want = function(np, x)
    assert_same_bits(gc.compile(lambda x: function(gc, x))(x), want)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_where_the_device_has_no_mode_for_them(name, pretend):
    pretend(nan_widths=())
    test_special_values(name, np.float32)


def test_an_epilogue_keeps_nan():
    x = np.float32([[np.inf], [1]])
    assert_array_equal(gc.compile(lambda x: x @ x[1:] * 0)(x), [[np.nan], [0]])


@pytest.mark.parametrize(
    "function",
    [
        lambda o, x: o.floor(x * 10),
        lambda o, x: x * 60000 * 4 / 8,
        lambda o, x: (x + 2048) - 2048,
        lambda o, x: o.astype(o.nextafter(x, x * 2), np.float32) * 2,
        lambda o, x: o.astype(o.astype(x, np.float32) / 3, np.float16) * 3,
        lambda o, x: o.floor(x[:, None] @ np.float16([[10]])),
    ],
)
def test_fused_float16_rounds_after_each_operator(function):
    x = np.float16([0.1, 0.9, 0.3])
    program = gc.compile(lambda x: function(gc, x), x)
    with np.errstate(all="ignore"):
        assert_same_bits(program(x), function(np, x))
    assert len(program.describe()["segments"][0]["dispatches"]) <= 2


@pytest.mark.parametrize(
    ("weight", "scale", "x"), [(1e30, 1e30, 1e-30), (1e-30, 1e-30, 1e30), (0, np.inf, 1)]
)
def test_a_scale_is_not_folded_into_weights_that_can_not_hold_it(weight, scale, x):
    weights, scales = np.full((1, 1, 1, 1), weight, "f4"), np.full((1, 1, 1), scale, "f4")
    y = gc.compile(lambda x: gc.conv(x, weights) * scales)(np.full((1, 1, 1, 2), x, "f4"))
    np.testing.assert_allclose(y, x * weight * scale, rtol=1e-6)


@pytest.mark.parametrize(
    ("weights", "scale", "x", "want"),
    [([1, 1], 2.0**100, [2.0**40, -(2.0**40)], 0), ([1, 1e-35], 1e-12, [0, 1e35], 1e-12)],
    ids=["products that cancel", "one small weight"],
)
def test_a_scale_is_not_folded_where_one_product_would_be_lost(weights, scale, x, want):
    weights, x = (np.float32(pair).reshape(1, 2, 1, 1) for pair in (weights, x))
    y = gc.compile(lambda x: gc.conv(x, weights) * np.float32([[[scale]]]))(x)
    np.testing.assert_allclose(y, want, rtol=1e-6)


def test_batch_norm_subtracts_its_mean_first():
    x, mean, variance = np.float32([[1e4 + 0.5]]), np.float32([1e4]), np.float32([0.01])
    y = gc.compile(lambda x: gc.batch_norm(x, mean, variance, epsilon=0))(x)
    np.testing.assert_allclose(y, 5, rtol=1e-6)


def test_a_value_that_is_used_twice_is_one_instruction():
    def squares(x):
        for _ in range(120):
            x = x * x
        return x

    program = gc.compile(squares, np.float32([1, -1, 0]))
    assert_array_equal(program(np.float32([1, -1, 0])), [1, 1, 0])
    assert len(program.describe()["segments"][0]["dispatches"]) == 10


def test_a_bool_stored_as_255_is_true():
    mask = np.uint8([0, 255, 2]).view(bool)
    for function in (lambda x: gc.astype(x, np.float32), lambda x: gc.astype(x == mask[1], "i4")):
        assert_array_equal(gc.compile(function)(mask), [0, 1, 1])
        assert_array_equal(gc.compile(lambda f=function: f(mask))(), [0, 1, 1])
