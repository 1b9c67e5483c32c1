"""Reductions and scans: their rules, and each launch shape of their kernels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.capabilities import Capabilities
from gcops.core.tuning import GPU
from gcops.lowering.plan import Plan
from gcops.testing.cases.reduction import terms
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values


def check(function, x, *arguments):
    want = getattr(gc.reference, function)(np.asarray(x), *arguments)
    assert_same(getattr(gc, function)(x, *arguments), want)


@pytest.mark.parametrize("side", [gc, gc.reference])
def test_values_by_hand(side):
    x = np.array([[100, 100, 101], [-7, 0, 0]], np.int8)
    assert np.asarray(side.sum(x, 1)).tolist() == [301 - 256, -7]
    assert np.asarray(side.mean(x, 1)).tolist() == [100, -2]
    assert np.asarray(side.all(x, 1)).tolist() == [True, False]
    row = np.array([1, 2, 3, 4], np.int32)
    assert np.asarray(side.cumulative_sum(row, 0, True, True)).tolist() == [9, 7, 4, 0]
    assert np.asarray(side.cumulative_prod(row)).tolist() == [1, 2, 6, 24]


def test_float16_accumulates_in_float32():
    x = np.ones(5000, np.float16)
    assert gc.sum(x).item() == gc.cumulative_sum(x).numpy()[-1] == 5000
    assert gc.mean(x * 60000).item() == 60000


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_subnormal_is_true_and_a_negative_zero_false(dtype):
    x = np.zeros((3, 4), dtype)
    x[:, 2] = np.finfo(dtype).smallest_subnormal, -0.0, np.nan
    assert gc.any(x, 1).numpy().tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gc.sum(x, 2), gc.ShapeError, "sum: axis 2 is out of range"),
        (lambda x: gc.mean(x, (0, -2)), gc.ShapeError, "twice"),
        (lambda x: gc.prod(x, 0.5), gc.ArgumentError, "must be an integer"),
        (lambda x: gc.sum(x, dtype=bool), gc.DTypeError, "got bool"),
        (lambda x: gc.max(x[:0], 0), gc.ShapeError, "max: needs at least one element"),
        (lambda x: gc.mean(x[:0]), gc.ShapeError, "mean: needs at least one element"),
        (lambda x: gc.cumulative_sum(x), gc.ArgumentError, "needs an axis"),
        (lambda x: gc.cumulative_prod(x, 0, dtype=bool), gc.DTypeError, "got bool"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((2, 3), np.int32))


@settings(max_examples=8)
@given(st.data(), st.lists(st.integers(1, 9), min_size=1, max_size=6))
def test_any_axes_of_any_view(data, shape):
    x = gc.asarray(values(np.random.default_rng(0), shape, np.int32))
    axes = range(len(shape))
    view = x[tuple(slice(None, None, data.draw(st.sampled_from([1, 2, -1]))) for _ in axes)]
    view = gc.permute_dims(view, data.draw(st.permutations(axes)))
    check("sum", view, tuple(data.draw(st.sets(st.sampled_from(axes)))))
    check("cumulative_sum", view, data.draw(st.sampled_from(axes)))


@settings(max_examples=10)
@given(st.integers(129, 140), st.integers(0, 3))
def test_rows_of_any_alignment(length, start):
    x = gc.asarray(values(np.random.default_rng(0), (5, start + length), np.int32))
    check("sum", x[:, start:], 1)


def test_more_axes_than_the_shaders_take(rng):
    x = gc.asarray(values(rng, (3,) * 7, np.int32))[(slice(2),) * 7]
    check("sum", x, 1)
    check("cumulative_sum", x, 1)


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "without"),
    [
        ((70, 36), 1, np.float16, ""),
        ((999, 3), 1, np.int32, ""),
        ((2, 49, 44), 1, np.float32, ""),
        ((2, 49, 44), 1, np.float32, "subgroups"),
        ((3001, 37), 0, np.int64, ""),
        ((9, 301, 3), 1, np.int32, ""),
        ((100003,), 0, np.int64, ""),
        ((100003,), 0, np.int32, "subgroups"),
    ],
)
def test_as_planned_for_a_gpu(pretend, rng, without, shape, axis, dtype):
    pretend(tuning=GPU, compute_units=4, without=without)
    for function in ("mean", "cumulative_sum"):
        check(function, terms(rng, shape, dtype), axis)


@pytest.mark.parametrize("axis", range(3))
def test_a_scan_of_a_large_transposed_input_starts_with_a_copy(pretend, steps, rng, axis):
    pretend(tuning=GPU)
    x = gc.asarray(terms(rng, (2, 515, 513), np.int32)).mT
    assert steps(gc.cumulative_sum, x, axis)[0] == "copy"
    check("cumulative_sum", x, axis)


@pytest.mark.parametrize("shape", [(5000,), (2, 2000), (70, 80)])
def test_past_one_binding(pretend, rng, shape):
    x = gc.asarray(values(rng, shape, np.int32))
    pretend(binding_bytes=4096)
    check("mean", x)
    for axis in range(len(shape)):
        check("sum", x, axis)
        check("cumulative_sum", x, axis, True, axis == 0)


def test_realistic_sizes(rng):
    x = gc.asarray(rng.random((2048, 2048), np.float32))
    for axis in (None, 0, 1):
        check("sum", x, axis)
    check("cumulative_sum", gc.reshape(x, -1))


def test_channels_last_global_pooling_is_one_vectorized_dispatch():
    plan = Plan(Capabilities())
    x = plan.external(gc.TensorInfo((1, 2048, 7, 7), np.float16).stored_in_order((0, 2, 3, 1)))
    plan.call(gc.ops.Mean((2, 3)), x, choose_layout=True)
    (step,) = plan.steps
    assert set(step.shader.specialize({"VEC4_OUTER": True})) <= set(step.specialization)
    assert step.groups[0] >= 64


@pytest.mark.parametrize("function", [gc.sum, gc.prod, gc.mean, gc.cumulative_sum])
def test_a_wider_dtype_costs_no_pass(function, steps):
    x = gc.asarray(np.full(9, 200, np.uint8))
    assert steps(lambda: function(x, dtype=np.int64)) == steps(function, x)


def test_a_compiled_sum_keeps_its_dtype():
    def normalized(x):
        return x / gc.sqrt(gc.mean(x * x, -1, True, np.float32))

    x = gc.asarray(np.float16([[3, 4, 12, 0]]))
    np.testing.assert_allclose(gc.compile(normalized)(x), normalized(x), 1e-6, strict=True)


@pytest.mark.parametrize(("read", "stored"), [(np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])])
def test_a_scan_with_one_aligned_operand(rng, read, stored):
    x, sums = rng.integers(0, 9, 104, np.int32), gc.zeros(104, np.int32)
    gc.ops.CumulativeSum().configure(gc.asarray(x)[read], outputs=[sums[stored]]).run()
    assert sums.numpy()[stored].tolist() == x[read].cumsum().tolist()
