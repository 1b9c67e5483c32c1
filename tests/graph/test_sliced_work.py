"""Only the part of a value that a slice reads is computed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import planning_only

import gcops as gc
from gcops.core.tuning import GPU
from gcops.testing.compare import Tolerance, assert_same

SUMS = Tolerance(1e-4, 2e-5)
WEIGHTS = (np.random.default_rng(0).standard_normal((8, 8)) / 3).astype(np.float32)


@pytest.fixture
def random(rng):
    return lambda *shape: gc.asarray(rng.standard_normal(shape, np.float32))


def work(program):
    """Each operator that computes, with the shape of its result."""
    return [
        (node["operator"], tuple(node["outputs"][0]["shape"]))
        for node in program.describe()["segments"][-1]["nodes"]
        if node["operator"] not in ("slice", "reshape", "permute_dims")
    ]


def checked_work(function, *inputs):
    program = gc.compile(lambda *x: [*function(*x)])
    for got, want in zip(program(*inputs), function(*inputs), strict=True):
        assert_same(got, want.numpy(), SUMS)
    return work(program)


def test_a_class_token_in_the_layout_of_pytorchs_attention(random):
    def function(x):
        tokens_first = gc.reshape(gc.permute_dims(x, (1, 0, 2)), (-1, 8))
        hidden = gc.permute_dims(gc.reshape(tokens_first @ WEIGHTS, (9, 2, 8)), (1, 0, 2))
        return [gc.softmax(hidden, axis=2)[:, 0]]

    assert checked_work(function, random(2, 9, 8)) == [("matmul", (2, 8)), ("softmax", (2, 1, 8))]


def test_the_last_position_of_any_length(random):
    def function(x):
        return (gc.rms_norm(gc.cumulative_sum(x, axis=0)) @ WEIGHTS)[-1]

    program = gc.compile(function)
    for length in 5, 7, 12, 9:
        x = random(length, 8)
        assert_same(program(x), function(x).numpy(), SUMS)
    assert work(program)[-2:] == [("rms_norm", (1, 8)), ("matmul", (1, 8))]
    assert [x["work"] for x in program.describe()["compilations"]].count("trace") == 2


def test_an_input_whose_changing_extent_comes_to_broadcast(random):
    def function(x, z):
        return (x @ WEIGHTS + z[1:])[-1]

    program, x = gc.compile(function), random(9, 8)
    for z in random(10, 8), random(2, 8), random(10, 8):
        assert_same(program(x, z), function(x, z).numpy(), SUMS)


def test_a_slice_along_two_axes(random):
    found = checked_work(lambda x: [(x @ WEIGHTS)[0, -1]], random(2, 9, 8))
    assert found == [("matmul", (1, 1, 8))]


@pytest.mark.parametrize(("causal", "queries"), [(False, 2), (True, 9)])
def test_attention_takes_fewer_queries_unless_it_is_causal(
    causal, queries, random, device, pretend
):
    def function(q, k, v, mask):
        return [gc.attention(q, k, v, mask, causal=causal)[:, 3:5]]

    inputs = random(2, 9, 8), random(2, 9, 8), random(2, 9, 8), random(9, 9)
    checked_work(function, *inputs)
    pretend(tuning=GPU)
    with planning_only(device):
        assert work(gc.compile(function, *inputs)) == [("attention", (2, queries, 8))]


@pytest.mark.parametrize(
    "read",
    [
        lambda y: [y[0], y],
        lambda y: [y[0], y[1]],
        lambda y: [y[0], y + y[0]],
        lambda y: [y[:7]],
        lambda y: [y[:, 0]],
    ],
    ids=["returned", "two rows", "read whole", "most rows", "a part of the weights"],
)
def test_what_stays_whole(read, random):
    assert checked_work(lambda x: read(x @ WEIGHTS), random(9, 8))[0] == ("matmul", (9, 8))


def test_a_norm_stays_whole_along_its_own_axis(random):
    found = checked_work(lambda x: [gc.softmax(x, axis=0)[2]], random(9, 8))
    assert found == [("softmax", (9, 8))]


def test_a_write_between_the_work_and_its_slice(random):
    def function(x):
        x = gc.copy(x)
        y = gc.tanh(x)
        x[0] = 5
        y[1:] = 0
        return [y[0], gc.exp(x)[0]]

    checked_work(function, random(9, 8))


STEPS = {
    "product": lambda x, y: x @ WEIGHTS[: x.shape[-1], :6] if x.shape[-1] <= 8 else x,
    "broadcast": lambda x, y: x * y[: x.shape[0], : x.shape[1], :1] if x.ndim == 3 else -x,
    "norm": lambda x, y: gc.layer_norm(x, epsilon=0.1),
    "softmax": lambda x, y: gc.softmax(x, axis=0),
    "transpose": lambda x, y: x.T,
    "merge": lambda x, y: gc.reshape(x, (-1, x.shape[-1])),
    "split": lambda x, y: gc.reshape(x, (2, -1, x.shape[-1])) if x.shape[0] % 2 == 0 else x,
}
SUBSCRIPTS = [
    0,
    -1,
    None,
    slice(None),
    slice(1, 2),
    slice(-2, None),
    slice(1, None, -1),
    slice(0, 0),
]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([*STEPS]), min_size=1, max_size=4),
    st.tuples(*[st.sampled_from(SUBSCRIPTS)] * 2),
)
def test_any_slice_of_any_chain(steps, key):
    def function(x, y):
        for name in steps:
            x = STEPS[name](x, y)
        return [x[key]]

    x, y = (np.random.default_rng(0).standard_normal(s, np.float32) for s in ((4, 6, 8), (48,) * 3))
    checked_work(function, gc.asarray(x), gc.asarray(y))
