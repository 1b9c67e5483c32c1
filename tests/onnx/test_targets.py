"""Outputs that are written into the caller's tensors."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.onnx import InferenceSession

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def session(parse):
    text = """m (float[n, 3] x, float[n, 3] y)
        => (float[n, 3] sum, float[n, 3] product, float[n, 3] same_x, float[n, 3] same_y) {
        sum = Add(x, y)
        product = Mul(x, y)
        same_x = Identity(x)
        same_y = Identity(y)
    }"""
    return InferenceSession(parse(text))


def test_an_output_is_computed_in_its_target_at_any_shape(session):
    for rows in (2, 3, 5):
        x, target = np.ones((rows, 3), np.float32), gc.empty((rows, 3), np.float32)
        with gc.trace() as events:
            (result,) = session.run_on_device(["sum"], {"x": x, "y": 2 * x}, into={"sum": target})
        assert result is target
        assert [event.name for event in events if event.kind == "dispatch"] == ["add"]
        assert_array_equal(target.numpy(), 3 * x)


def test_every_output_sees_the_feeds_as_they_were(session):
    x, y = gc.asarray(X), gc.asarray(X + 1)
    results = session.run_on_device(None, {"x": x, "y": y}, into={"sum": x, "same_x": y[:]})
    for result, wanted in zip(results, [2 * X + 1, X * (X + 1), X, X + 1], strict=True):
        assert_array_equal(result.numpy(), wanted)
    assert_array_equal(y.numpy(), X)


def test_a_target_may_be_a_view_and_need_not_be_named(session):
    both = gc.zeros((2, 6), np.float32)
    into = {"sum": both[:, ::2], "same_x": both[:, 1::2]}
    (product,) = session.run_on_device(["product"], {"x": X, "y": X}, into=into)
    assert_array_equal(product.numpy(), X * X)
    assert_array_equal(both.numpy(), np.stack([2 * X, X], -1).reshape(2, 6))


def test_bad_targets_are_refused(session):
    target = gc.asarray(X)
    for into, error, message in [
        ([target], gc.ArgumentError, "dict of Tensors"),
        ({"sum": X}, gc.ArgumentError, "needs a Tensor"),
        ({"total": target}, gc.ArgumentError, "no output"),
        ({"sum": target[:1]}, gc.ShapeError, r"shape \[2, 3\], got \[1, 3\]"),
        ({"sum": gc.astype(target, np.int32)}, gc.DTypeError, "float32, got int32"),
        ({"sum": gc.broadcast_to(target[0], (2, 3))}, gc.ArgumentError, "broadcast"),
        ({"sum": target, "product": target}, gc.ArgumentError, "share memory"),
    ]:
        with pytest.raises(error, match=message):
            session.run_on_device(None, {"x": X, "y": X}, into=into)
    assert_array_equal(target.numpy(), X)
