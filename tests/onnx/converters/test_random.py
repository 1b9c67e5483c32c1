"""Random operators and their seeds."""

import numpy as np
import pytest
from onnx_models import one_node

from gcops.onnx import InferenceSession
from gcops.testing.compare import assert_same


@pytest.mark.parametrize("operator", ["RandomNormal", "RandomUniform"])
@pytest.mark.parametrize("like", ["", "Like"])
@pytest.mark.parametrize(("seed", "distinct"), [({}, 3), ({"seed": -1.5}, 1)])
def test_random_operators_repeat_only_with_a_seed(operator, like, seed, distinct):
    inputs, shape = ([np.zeros((2, 4), np.float32)], {}) if like else ([], {"shape": [2, 4]})
    model, feeds = one_node(operator + like, 22, inputs, **shape, **seed)
    session = InferenceSession(model)
    results = np.array([session.run(None, feeds)[0] for _ in range(3)])
    assert (results.shape, results.dtype) == ((3, 2, 4), np.float32)
    assert len(np.unique(results, axis=0)) == distinct


def test_dropout_in_training_gives_the_mask_that_it_used():
    model, feeds = one_node("Dropout", 22, [np.ones(4096, "f4"), np.float32(0.75), True], 2, seed=0)
    y, mask = InferenceSession(model).run(None, feeds)
    assert_same(y, mask * np.float32(4))
    assert mask.mean() == pytest.approx(0.25, abs=0.03)
