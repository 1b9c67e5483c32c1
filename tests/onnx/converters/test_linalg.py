"""Einsum, beyond the conformance cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcops as gc
from gcops.onnx import InferenceSession


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape).astype(np.float32)


def run(model, feeds):
    return InferenceSession(model).run(None, feeds)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 4, 70, 32), (2, 4, 90, 32)]),
        ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk->i...k", [(5, 1, 2, 3), (4, 3, 2)]),
        ("iji,j->ij", [(3, 4, 3), (4,)]),
        ("iii", [(3, 3, 3)]),
        ("bA", [(2, 3)]),
        ("ab,ab,ab->a", [(2, 3), (2, 1), (1, 3)]),
        ("ax,by->ba", [(2, 3), (4, 5)]),
        (",i", [(), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(single, normal, equation, shapes):
    inputs = [normal(*shape) for shape in shapes]
    (got,) = run(*single("Einsum", *inputs, equation=equation))
    assert_allclose(got, np.einsum(equation, *inputs), 1e-5, 1e-5, strict=True)


def test_einsum_of_integers_is_exact(single):
    x = np.arange(2**30, 2**30 + 6).reshape(2, 3)
    assert_array_equal(run(*single("Einsum", x, x, equation="ij,kj"))[0], x @ x.T, strict=True)


@pytest.mark.parametrize("equation", ["ij", "ij,j1", "ijk,ij", "ij,ji", "ii,ij", "ij,ij->ii"])
def test_a_wrong_equation(single, normal, equation):
    with pytest.raises((gc.ArgumentError, gc.ShapeError), match="Einsum node"):
        run(*single("Einsum", normal(2, 3), normal(2, 3), equation=equation))
