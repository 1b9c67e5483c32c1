"""Reshape, beyond its case table."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.testing.inputs import values


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def test_reshape_is_a_view_unless_the_input_is_padded(steps):
    x = ones(2, 3, 4)
    assert steps(gc.reshape, gc.asarray(x), (4, -1)) == []
    assert steps(gc.reshape, gc.asarray(x, padding=1), (4, -1)) == ["reshape", "submit"]


@pytest.mark.parametrize("shape", [(6, 9, 10), (2, 50, 60), (1, 3, 2500)], ids=str)
def test_past_one_binding(shape, pretend, rng):
    pretend(binding_bytes=2048)
    x = values(rng, shape, np.int32)
    tensor = gc.asarray(x, padding=2)
    assert_array_equal(gc.reshape(tensor, (-1, 5)), x.reshape(-1, 5))


@pytest.mark.parametrize(
    ("error", "cause", "arguments"),
    [
        (gc.ShapeError, "6 elements", [ones(2, 3), (4, 2)]),
        (gc.ShapeError, "only one", [ones(2, 3), (-1, -1)]),
        (gc.ShapeError, "0 elements", [ones(0, 3), (0, -1)]),
        (gc.ArgumentError, "integer", [ones(2, 3), (2.0, 3)]),
    ],
)
def test_bad_input_is_refused_before_any_work(error, cause, arguments, assert_refused):
    assert_refused("reshape", arguments, error, cause)
