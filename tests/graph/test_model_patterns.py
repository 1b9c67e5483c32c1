"""The passes that clear up what exporters leave in transformers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planning import planning_only

import gcops as gc
from gcops.core.backend import apply
from gcops.core.tuning import CPU, GPU
from gcops.lowering.copy import Assign
from gcops.testing.compare import Tolerance, assert_same

SUMS = Tolerance(1e-4, 2e-5)


@pytest.fixture
def random(rng):
    return lambda *shape: (rng.standard_normal(shape) / 3).astype(np.float32)


def dispatches(function, *inputs):
    """Checks the compiled function against the eager one, and names what it runs."""
    inputs = [gc.asarray(x) for x in inputs]
    program = gc.compile(function, *inputs)
    assert_same(program(*inputs), function(*inputs).numpy(), SUMS)
    names = program.describe()["segments"][-1]["dispatches"]
    return [name for name in names if "split_k" not in name]


@pytest.fixture
def on_a_gpu(device, pretend):
    """Like `dispatches`, but names what a GPU would run. A CPU takes attention apart again."""

    def check_and_plan(function, *inputs):
        dispatches(function, *inputs)
        pretend(tuning=GPU)
        with planning_only(device) as steps:
            gc.compile(function, *inputs)
        return [step.name for step in steps if "split_k" not in step.name]

    return check_and_plan


def heads(x):
    return gc.permute_dims(gc.reshape(x, (*x.shape[:2], -1, 8)), (0, 2, 1, 3))


def test_attention_whose_nans_become_zeros(random, on_a_gpu):
    mask = random(2, 1, 9, 9)
    mask[0, 0, 3], mask[1, 0, 5, 2] = -np.inf, np.nan

    def function(q, k, v, mask):
        weights = gc.softmax(q @ gc.matrix_transpose(k) + mask)
        return gc.where(gc.isnan(weights), 0, weights) @ v

    assert on_a_gpu(function, *random(3, 2, 3, 9, 8), mask) == ["attention"]


def test_weights_whose_nans_become_another_number_are_no_attention(random):
    def function(q, k, v, mask):
        weights = gc.softmax(q @ gc.matrix_transpose(k) + mask)
        return gc.where(gc.isnan(weights), 1, weights) @ v

    assert "softmax" in dispatches(function, *random(3, 9, 8), np.full(9, -np.inf, np.float32))


@pytest.mark.parametrize("images", [1, 2])
def test_attention_in_windows_with_a_bias_and_a_mask(images, random, on_a_gpu):
    bias = random(1, 3, 9, 9)

    def function(q, k, v, mask):
        scores = (q * 0.3) @ gc.matrix_transpose(k) + bias
        masked = gc.reshape(scores, (images, 4, 3, 9, 9)) + mask[None, :, None]
        return gc.softmax(gc.reshape(masked, scores.shape)) @ v

    names = on_a_gpu(function, *random(3, images * 4, 3, 9, 8), random(4, 9, 9))
    assert names[-1] == "attention"
    assert "matmul" not in names


def test_a_large_mask_that_hides_nothing_is_dropped(random, on_a_gpu):
    seen = np.ones((140, 140), bool)

    def function(q, k, v):
        mask = gc.where(seen, np.float32(0), np.float32(-1e30))
        return gc.softmax(q @ gc.matrix_transpose(k) + mask) @ v

    assert on_a_gpu(function, *random(3, 140, 8)) == ["attention"]


def test_projections_of_one_value_are_one_product(random, on_a_gpu):
    (wq, wk, wv), (bq, bv) = random(3, 12, 16), random(2, 16)

    def function(x):
        return gc.attention(heads((x @ wq + bq) * 0.5), heads(x @ wk), heads(bv + x @ wv))

    assert on_a_gpu(function, random(2, 9, 12)) == ["matmul", "attention"]


def test_a_projection_that_is_returned_or_has_an_activation_stays_apart(random):
    first, second, third = random(3, 12, 16)

    def function(x):
        return x @ first, gc.softmax(gc.relu(x @ second)), gc.softmax(x @ third)

    names = gc.compile(function, random(5, 12)).describe()["segments"][-1]["dispatches"]
    assert names.count("matmul") == 3


@pytest.mark.parametrize("other", [(6, 2, 5), (6, 1, 1), (2, 5), ()])
def test_work_after_a_transpose_joins_the_product_before_it(other, random):
    weights = random(7, 6)

    def function(x, z):
        y = gc.permute_dims(gc.reshape(x @ weights, (2, 5, 6)), (2, 0, 1))
        return gc.sum(gc.relu(y + z), 0)

    names = dispatches(function, random(10, 7), random(*other))
    assert any("add" in name for name in names) == (other == (2, 5))


@pytest.mark.parametrize("tuning", [CPU, GPU], ids=["cpu", "gpu"])
def test_a_bias_a_layer_scale_and_a_residual_join_each_layer(tuning, random, pretend):
    pretend(tuning=tuning)
    weights, biases, scales = random(3, 6, 6), random(3, 6), random(3, 6)

    def function(x):
        for w, bias, scale in zip(weights[:2], biases, scales, strict=False):
            x = x + scale * (x @ w + bias) * 1.5
        return x + scales[2] * gc.linear(x, weights[2], biases[2]) * 1.5

    assert dispatches(function, random(2, 9, 6)) == ["matmul"] * 3


@pytest.mark.extended
@pytest.mark.parametrize(
    ("norm", "columns", "dtype"),
    [(gc.layer_norm, 72, np.float32), (gc.rms_norm, 1100, np.float16)],
)
def test_a_split_product_normalizes_its_rows(norm, columns, dtype, random, pretend):
    pretend(tuning=GPU, compute_units=132)
    weights, weight = (random(2048, columns) / 8).astype(dtype), random(columns).astype(dtype)

    def function(x, residual):
        rows = x @ weights + residual
        return rows, norm(rows, weight)

    inputs = random(1, 3, 2048).astype(dtype), (random(3, columns) + 20).astype(dtype)
    program = gc.compile(function, *inputs)
    assert program.describe()["segments"][-1]["dispatches"] == ["matmul", "matmul.split_k_norm"]
    rows, normalized = program(*inputs)
    assert_same(rows, function(*map(gc.asarray, inputs))[0].numpy(), Tolerance(2e-3, 0))
    tolerance = SUMS if dtype == np.float32 else Tolerance(2e-3, 1e-4)
    assert_same(normalized, norm(rows, weight).numpy(), tolerance)


@pytest.mark.extended
def test_a_norm_joins_the_product_of_a_vector(random, pretend):
    pretend(tuning=GPU, compute_units=132)
    weights, bias = random(2048, 72) / 8, random(72)
    names = dispatches(lambda x: gc.rms_norm(gc.reshape(x @ weights + bias, (1, 72))), random(2048))
    assert names == ["matmul"]


@pytest.mark.extended
@pytest.mark.parametrize(("images", "last"), [(1, "matmul.split_k_norm"), (2, "layer_norm")])
def test_a_norm_joins_a_product_through_views_that_keep_its_rows(images, last, random, pretend):
    pretend(tuning=GPU, compute_units=132)
    weights, bias, weight = random(2048, 72) / 8, random(72), random(72)

    def function(x):
        rows = gc.permute_dims(gc.reshape(x @ weights + bias, (-1, images, 72)), (1, 0, 2))
        return gc.layer_norm(rows, weight, axis=2)

    x = gc.asarray(random(4, 2048))
    program = gc.compile(function, x)
    assert program.describe()["segments"][0]["dispatches"][-1] == last
    assert_same(program(x), function(x).numpy(), SUMS)


def rolled(x, shift, axis):
    tail, head = gc.split(x, [shift], axis)
    return gc.concat([head, tail], axis)


def test_a_shifted_window_partition_is_one_gather(random):
    def function(x):
        windows = gc.reshape(rolled(rolled(x, 1, 1), 1, 2), (2, 2, 3, 2, 3, 8))
        return gc.reshape(gc.permute_dims(windows, (0, 1, 3, 2, 4, 5)), (8, 9, 8))

    assert dispatches(function, random(2, 6, 6, 8)) == ["take"]


def test_rows_are_not_gathered_after_their_source_is_written(random):
    def function(x):
        y = x + 0
        once = rolled(y, 1, 0)
        apply(Assign(), y, x * 2)
        return rolled(once, 1, 1)

    assert "take" not in dispatches(function, random(3, 4, 8))


STEPS = {
    "roll": lambda x, axis: rolled(x, 1, axis),
    "flip": gc.flip,
    "swap": lambda x, axis: gc.permute_dims(x, [(1, 0, 2), (0, 2, 1), (2, 1, 0)][axis]),
    "regroup": lambda x, axis: gc.reshape(x, (x.shape[1], x.shape[0], x.shape[2])),
    "repeat": lambda x, axis: gc.concat([x, x], axis),
    "scale": lambda x, axis: x * np.arange(x.shape[-1], dtype=np.float32),
}


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([*STEPS]), st.integers(0, 2)), min_size=3, max_size=6))
def test_any_chain_of_moves_gives_what_it_does_eagerly(steps):
    def function(x):
        for name, axis in steps:
            x = STEPS[name](x, axis)
        return x

    x = gc.asarray(np.arange(3 * 8 * 8, dtype=np.float32).reshape(3, 8, 8))
    assert_same(gc.compile(function)(x), function(x).numpy())


def test_half_precision_narrows_a_recurrent_layer_but_not_its_state(random):
    parameters, cell = (random(1, 16, 5), random(1, 16, 4)), np.float32([[[3001.25, 0, 0, 1]]])
    bias = np.repeat(np.float32([[-30, 0, 30, 0]]), 4, axis=1)  # the cell keeps its value

    def function(x, cell):
        return gc.lstm(x, *parameters, bias, cell=cell)

    x = random(6, 1, 5)
    program = gc.compile(function, precision="fp16")
    sequence, _, last_cell = program(x, cell)
    assert_same(sequence, gc.reference.lstm(x, *parameters, bias, cell=cell)[0], Tolerance(0, 2e-3))
    assert_same(last_cell, cell, Tolerance(1e-6, 1e-6))
    assert program.describe()["segments"][-1]["dispatches"][0] == "astype"


def test_one_trace_of_these_patterns_serves_other_batches(random):
    weights, mask, traces = random(8, 8), random(1, 2, 1, 3, 3), []

    def function(x):
        traces.append(x.shape)
        batch = x.shape[0]
        rows = gc.reshape(x, (batch * 6, 8)) @ weights
        y = gc.reshape(gc.reshape(rows, x.shape) + x, (batch * 2, 1, 3, 8))
        scores = gc.reshape(y @ gc.matrix_transpose(y), (batch, 2, 1, 3, 3)) + mask
        return gc.softmax(gc.reshape(scores, (batch * 2, 1, 3, 3))) @ y

    program = gc.compile(function)
    for batch in (5, 6, 7, 8):
        x = gc.asarray(random(batch, 6, 8))
        traces.clear()
        got = program(x)
        was_traced = bool(traces)
        assert_same(got, function(x).numpy(), SUMS)
    assert not was_traced


@pytest.mark.parametrize(("border", "dtype"), [(0, "float16"), (-1e9, "float32")])
def test_half_precision_narrows_a_pad_whose_value_fits(border, dtype, random):
    weights = random(8, 8)

    def function(x):
        return gc.max(gc.pad(x @ weights, ((0, 1), (0, 0)), "constant", border), 1)

    x = random(3, 8)
    program = gc.compile(function, x, precision="fp16")
    assert_same(program(x), function(gc.asarray(x)).numpy(), Tolerance(0, 2e-3))
    (pad,) = (x for x in program.describe()["segments"][-1]["nodes"] if x["operator"] == "pad")
    assert dtype in str(pad["outputs"])
