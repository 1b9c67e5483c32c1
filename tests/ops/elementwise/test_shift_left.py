"""shift_left, beyond its case table."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.testing.inputs import values


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def ints(*shape):
    return ones(*shape, dtype=np.int32)


def test_shift_left_by_hand():
    x = np.array([1, -1, 0x55, 1, 1, 1], np.int8)
    counts = np.array([7, 1, 4, 8, -1, 32], np.int8)
    assert gc.shift_left(x, counts).numpy().tolist() == [-128, -2, 0x50, 0, 0, 0]
    assert not gc.shift_left(x, 1000).numpy().any()


@pytest.mark.parametrize("shape", [(6, 9, 10), (2, 50, 60), (1, 3, 2500)], ids=str)
def test_past_one_binding(shape, pretend, rng):
    pretend(binding_bytes=2048)
    x = values(rng, shape, np.int32)
    tensor = gc.asarray(x, padding=2)
    assert_array_equal(gc.shift_left(tensor, x[0, 0] % 8), x << x[0, 0] % 8)


@pytest.mark.parametrize(
    ("error", "cause", "arguments"),
    [
        (gc.DTypeError, "float32", [ones(3), ones(3)]),
        (gc.DTypeError, "one dtype", [ints(3), ones(3, dtype=np.int8)]),
        (gc.DTypeError, "Python float", [ints(3), 1.0]),
        (gc.ShapeError, "broadcast", [ints(3), ints(4)]),
    ],
)
def test_bad_input_is_refused_before_any_work(error, cause, arguments, assert_refused):
    assert_refused("shift_left", arguments, error, cause)
