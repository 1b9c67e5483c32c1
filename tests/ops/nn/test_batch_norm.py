"""Batch norm and planar YUV normalization."""

import numpy as np
import pytest

import gcops as gc
from gcops.testing.compare import Tolerance, assert_same


def test_by_hand():
    x = np.float32([[1, 10], [5, 40]])
    statistics = np.float32([[3, 10], [3, 8], [1, -2], [0.5, 0]])
    assert_same(gc.batch_norm(x, *statistics, epsilon=1), np.float32([[-0.5, 0], [1.5, -20]]))
    planes = gc.normalize_planar_yuv(x[:, None], *np.float32([[1, 0], [3, 5]]))
    assert_same(planes, np.float32([[[0, 3]], [[1, 8]]]))


def test_at_a_realistic_size_eager_and_compiled(rng):
    x = rng.standard_normal((2, 64, 56, 56), np.float32)
    statistics = rng.uniform(0.5, 2, (4, 64)).astype(np.float32)
    want = gc.reference.batch_norm(x, *statistics)
    tolerance = Tolerance(1e-5, 2e-6)  # terms of up to 8 cancel
    assert_same(gc.batch_norm(x, *statistics), want, tolerance)

    program = gc.compile(lambda x: gc.batch_norm(x, *statistics), x)
    assert_same(program(x), want, tolerance)
    described = str(program.describe())
    assert "multiply" in described
    assert "batch_norm" not in described


def test_errors():
    x, three = np.ones((1, 3, 2, 2)), np.ones(3)
    with pytest.raises(gc.ShapeError, match=r"batch_norm.*3 channels.*\(2,\)"):
        gc.batch_norm(x, three, np.ones(2))
    with pytest.raises(gc.ShapeError, match="axis 4"):
        gc.batch_norm(x, three, three, axis=4)
    with pytest.raises(gc.ShapeError, match="channels, height, width"):
        gc.normalize_planar_yuv(np.ones((3, 2)), three, three)
