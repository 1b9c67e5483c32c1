"""The norms with a weight and a bias for each channel."""

import numpy as np
import pytest

import gcops as gc
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

X = np.float32([[[1, 3], [5, 7], [0, 4], [0, 4]]])
WEIGHT, BIAS = np.float32([1, 2, 3, 4]), np.float32([0, 0, 10, 20])


@pytest.mark.parametrize("side", [gc, gc.reference])
def test_values_by_hand(side):
    # The channels' variances are 1, 1, 4 and 4. Those of the two groups are 5 and 4.
    want = np.float32([[[-1, 1], [-2, 2], [7, 13], [16, 24]]])
    assert_same(side.instance_norm(X, WEIGHT, BIAS, epsilon=0), want)
    assert_same(side.group_norm(X, 4, WEIGHT, BIAS, epsilon=0), want)
    third, root = 1 / 3, 0.5**0.5
    want = np.float32([[[-1, -third], [third, 1], [-root, root], [-root, root]]])
    assert_same(side.group_norm(X, 2, epsilon=4), want)
    assert_same(side.group_norm(X, 2, bias=BIAS, epsilon=4), want + BIAS[:, None])


@pytest.mark.parametrize("pixels", [64, 40000])
def test_group_norm_far_from_zero(rng, pixels):
    x = values(rng, (1, 2, pixels), np.float32) + 1e5
    exact = x.astype(float)
    assert_same(gc.group_norm(x, 1, epsilon=0), np.float32((exact - exact.mean()) / exact.std()))


def test_float16_is_computed_in_float32():
    x = np.float16([[[-60000, 60000], [-60000, 60000]]])
    for y in (gc.group_norm(x, 1), gc.instance_norm(x)):
        assert_same(y, np.sign(x))


@pytest.mark.parametrize(
    ("function", "arguments", "error", "words"),
    [
        ("group_norm", (X, 3), gc.ShapeError, "a multiple of 3"),
        ("group_norm", (WEIGHT, 1), gc.ShapeError, r"got \(4,\)"),
        ("group_norm", (X, 0), gc.ArgumentError, "num_groups must be at least 1"),
        ("group_norm", (X, 2.0), gc.ArgumentError, "num_groups must be an integer"),
        ("group_norm", (X, 2, WEIGHT[:2]), gc.ShapeError, "the weight"),
        ("group_norm", (X, 2, None, None, -1), gc.ArgumentError, "epsilon"),
        ("instance_norm", (X[0],), gc.ShapeError, "3 axes or more"),
        ("instance_norm", (X, WEIGHT[:2]), gc.ShapeError, "don't broadcast"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_errors(function, arguments, error, words):
    with pytest.raises(error, match=f"{function}: .*{words}"):
        getattr(gc, function)(*arguments)
