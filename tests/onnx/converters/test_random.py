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


# Each draws 64 values of y from x, which holds halves.
SEEDED = [
    "y = RandomUniform<shape = [64], seed = 5.0>()",
    "y = RandomNormal<shape = [64], seed = 5.0>()",
    "y = RandomUniformLike<seed = 5.0>(x)",
    "y = RandomNormalLike<seed = 5.0>(x)",
    "y = Bernoulli<seed = 5.0>(x)",
    "on = Constant<value = bool {1}>()  y = Dropout<seed = 5>(x, , on)",
]
# Each runs DRAW four times.
REPEATS = {
    "loop": """m (float[64] x) => (ys) <int64 n = {4}> {
        ys = Loop(n, "") <body = b (int64 i, bool c) => (bool c, float[64] y) { DRAW }>
    }""",
    "scan": """m (float[64] x) => (ys) <float[4] rows = {0, 0, 0, 0}> {
        ys = Scan(rows) <num_scan_inputs = 1, body = b (float row) => (float[64] y) { DRAW }>
    }""",
    "nested loops": """m (float[64] x) => (ys) <int64 n = {2}> {
        ys = Loop(n, "") <body = a (int64 i, bool c) => (bool c, float[2, 64] inner) {
            inner = Loop(n, "") <body = b (int64 j, bool d) => (bool d, float[64] y) { DRAW }>
        }>
    }""",
    "function calls": """m (float[64] x) => (ys) {
        a = local.Twice(x)
        b = local.Twice(x)
        ys = Concat<axis = 0>(a, b)
    }
    <domain: "local", opset_import: ["": 22, "local": 1]>
    Twice (x) => (ys) { a = local.Draw(x)  b = local.Draw(x)  ys = Concat<axis = 0>(a, b) }
    <domain: "local", opset_import: ["": 22]>
    Draw (x) => (y) { DRAW }""",
}


@pytest.mark.parametrize("repeat", REPEATS)
@pytest.mark.parametrize("draw", SEEDED)
def test_a_seeded_node_draws_anew_each_time_but_alike_in_each_run(parse, draw, repeat):
    model, feeds = parse(REPEATS[repeat].replace("DRAW", draw)), {"x": np.full(64, 0.5, "f4")}
    session = InferenceSession(model)
    (first,) = session.run(None, feeds)
    assert len(np.unique(first.reshape(4, 64), axis=0)) == 4
    for again in (session, InferenceSession(model)):
        assert_same(again.run(None, feeds)[0], first)


def test_a_seeded_draw_does_not_depend_on_the_outputs_asked_for(parse):
    text = REPEATS["function calls"].replace("(ys) {", "(ys, b) {", 1).replace("DRAW", SEEDED[0])
    session, feeds = InferenceSession(parse(text)), {"x": np.zeros(64, "f4")}
    assert_same(session.run(["b"], feeds)[0], session.run(None, feeds)[1])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_bernoulli_gives_1_with_the_probability(dtype):
    chances = np.array([0, 0.1, 0.8, 1], dtype)
    model, feeds = one_node("Bernoulli", 22, [np.tile(chances, (4096, 1))], seed=1.0)
    shares = InferenceSession(model).run(None, feeds)[0].mean(0, dtype=float)
    assert shares == pytest.approx(chances, abs=0.025)  # four standard deviations
    assert (shares[0], shares[3]) == (0, 1)
