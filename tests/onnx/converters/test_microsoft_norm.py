"""ONNX Runtime's norms, against its CPU provider."""

import numpy as np
import pytest

SKIP, SKIP_SIMPLIFIED = (f"com.microsoft.Skip{x}LayerNormalization" for x in ("", "Simplified"))
BOUNDS = [(np.float32, 1e-5), (np.float16, 3e-3)]


@pytest.fixture
def normal(rng):
    return lambda *shape, dtype=np.float32: rng.standard_normal(shape).astype(dtype)


@pytest.mark.parametrize(("dtype", "within"), BOUNDS)
@pytest.mark.parametrize("operator", ["LayerNormalization", "SimplifiedLayerNormalization"])
def test_norms_of_the_standard_domain(single, assert_agrees, normal, operator, dtype, within):
    x, scale = normal(2, 3, 8, dtype=dtype), normal(3, 8, dtype=dtype)
    assert_agrees(*single(operator, x, scale, opset=11, outputs=2, axis=1), within=within)


@pytest.mark.parametrize(("dtype", "within"), BOUNDS)
@pytest.mark.parametrize("skip_shape", [(2, 3, 8), (1, 3, 8), (3, 8)])
@pytest.mark.parametrize(("operator", "vectors"), [(SKIP, 3), (SKIP, 1), (SKIP_SIMPLIFIED, 2)])
def test_skip_norms(single, assert_agrees, normal, operator, vectors, skip_shape, dtype, within):
    inputs = [normal(*shape, dtype=dtype) for shape in ((2, 3, 8), skip_shape, *[(8,)] * vectors)]
    assert_agrees(*single(operator, *inputs, outputs=["y", "", "", "sum"]), within=within)


@pytest.mark.parametrize("operator", [SKIP, SKIP_SIMPLIFIED])
def test_statistics_of_skip_norms(single, assert_agrees, normal, operator):
    inputs = normal(2, 3, 8), normal(2, 3, 8), normal(8)
    assert_agrees(*single(operator, *inputs, outputs=4, epsilon=0.1))
