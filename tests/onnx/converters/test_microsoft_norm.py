"""ONNX Runtime's norms, against its CPU provider."""

import numpy as np
import pytest
from onnx import numpy_helper

import gcops as gc
from gcops.onnx import InferenceSession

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


@pytest.mark.parametrize(("operator", "skip"), [(SKIP, 1000), (SKIP, 4e4), (SKIP_SIMPLIFIED, 4e4)])
def test_a_half_precision_sum_is_normalized_unrounded(
    single, assert_agrees, normal, operator, skip
):
    x = normal(1, 3, 8, dtype=np.float16) * (1 if skip < 4e4 else 999) + (0 if skip < 4e4 else skip)
    inputs = x, np.full(x.shape, skip, np.float16), normal(8, dtype=np.float16)
    assert_agrees(*single(operator, *inputs), within=3e-3)


@pytest.mark.parametrize("operator", [SKIP, SKIP_SIMPLIFIED])
def test_skip_norms_of_bfloat16_take_two_dispatches(single, peer, normal, operator):
    inputs = [normal(*shape, dtype=gc.bfloat16) for shape in ((2, 3, 8), (2, 3, 8), (8,))]
    model, feeds = single(operator, *inputs)
    model.graph.initializer.append(numpy_helper.from_array(feeds.pop("x2"), "x2"))
    del model.graph.input[2]
    with gc.trace() as events:
        (got,) = InferenceSession(model).run(None, feeds)
    assert [event.kind for event in events].count("dispatch") == 2
    wide, feeds = single(operator, *(x.astype(np.float32) for x in inputs))
    assert got.dtype == gc.bfloat16
    np.testing.assert_allclose(got.astype(np.float32), peer(wide).run(None, feeds)[0], 2**-8, 1e-6)
