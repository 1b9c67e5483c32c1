"""Attention, composed (CPU tuning) and as a flash attention kernel (GPU tuning)."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.backend import apply
from gcops.core.capabilities import Capabilities
from gcops.core.tensor_info import dense_info
from gcops.core.tuning import CPU, GPU
from gcops.lowering.ir import Dispatch
from gcops.lowering.plan import lower
from gcops.ops.nn.attention import Attention
from gcops.testing.cases.linalg import SUMS
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

FLOAT16, FLOAT32 = np.dtype(np.float16), np.dtype(np.float32)


def check(function, *arguments, **options):
    want = getattr(gc.reference, function)(*arguments, **options)
    assert_same(getattr(gc, function)(*arguments, **options), want, SUMS.get(want.dtype))


@pytest.mark.parametrize(
    ("dtype", "heads", "key_size", "value_size"),
    [
        (FLOAT32, 40, 20, 36),
        (FLOAT32, 1, 128, 8),
        (FLOAT16, 2, 16, 24),
        pytest.param(FLOAT16, 2, 67, 96, marks=pytest.mark.extended),
    ],
)
def test_flash_attention(dtype, heads, key_size, value_size, pretend, rng):
    pretend(tuning=GPU, compute_units=64)
    q, k = values(rng, (heads, 37, key_size), dtype), values(rng, (heads, 70, key_size), dtype)
    v, mask = values(rng, (heads, 70, value_size), dtype), values(rng, (37, 70), FLOAT32)
    mask[:, :33] = -np.inf  # a whole block that no query sees
    with gc.trace() as events:
        check("attention", q, k, v, mask)
        check("attention", k, q, v[:, :37], causal=True)
    assert [event.name for event in events if event.kind == "dispatch"].count("attention") == 2


@pytest.mark.parametrize(("key_size", "value_size"), [(80, 12), (8, 128)])
def test_flash_attention_in_the_least_shared_memory(key_size, value_size, pretend, rng):
    pretend(tuning=GPU, shared_bytes=16384)
    q, k = values(rng, (2, 37, key_size), FLOAT32), values(rng, (2, 45, key_size), FLOAT32)
    v, mask = values(rng, (2, 45, value_size), FLOAT32), values(rng, (37, 45), FLOAT32)
    check("attention", q, k, v, mask)


@pytest.fixture(params=[CPU, GPU], ids=["composed", "flash"])
def either_form(request, pretend):
    pretend(tuning=request.param, compute_units=64)


@pytest.mark.parametrize("garbage", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16], ids=str)  # float16 reaches tensor cores
def test_causal_attention_ignores_what_a_query_does_not_see(dtype, garbage, either_form, rng):
    queries, keys, bad_key = 70, 150, 66  # the last two lie inside a block of every kernel
    q, k, v = (values(rng, (2, n, 32), dtype) for n in (queries, keys, keys))
    mask = values(rng, (queries, keys), FLOAT32)
    want = gc.reference.attention(q, k, v, mask, causal=True)

    def results():
        yield gc.reference.attention(q, k, v, mask, causal=True)
        yield gc.attention(q, k, v, mask, causal=True).numpy()

    mask[np.triu_indices(queries, 1, keys)] = garbage
    k[:, queries:] = v[:, queries:] = garbage  # a cache that is not yet full
    for got in results():
        assert_same(got, want, SUMS[dtype])

    k[:, bad_key] = garbage
    for got in results():
        assert_same(got[:, :bad_key], want[:, :bad_key], SUMS[dtype])
        assert np.isnan(got[:, bad_key:]).all()


def test_compiled_causal_attention_ignores_later_keys(either_form):
    q, k = np.ones((2, 4), FLOAT32), np.float32([[1] * 4, [np.nan] * 4, [np.inf] * 4])
    v = np.float32([[3] * 4, [5] * 4, [np.nan] * 4])
    got = gc.compile(lambda *inputs: gc.attention(*inputs, causal=True), q, k, v)(q, k, v)
    assert_same(got, np.float32([[3] * 4, [np.nan] * 4]))


@pytest.mark.parametrize(("queries", "keys"), [(5, 9), (4, 300)], ids=["many", "few"])
def test_a_safe_softmax_gives_zeros_for_nan(queries, keys, either_form, rng):
    q, k = values(rng, (queries, 8), FLOAT32), values(rng, (keys, 8), FLOAT32)
    mask = np.zeros((queries, keys), FLOAT32)
    want = gc.reference.attention(q, k, k)
    mask[0], mask[1, 3], mask[2, 5], want[:3] = -np.inf, np.nan, np.inf, 0
    assert_same(
        apply(Attention(safe_softmax=True), *map(gc.asarray, (q, k, k, mask))), want, SUMS[FLOAT32]
    )


@pytest.mark.parametrize("mask_shape", [(), (9,), (5, 1), (3, 1, 9)])
def test_a_causal_mask_that_broadcasts(mask_shape, either_form, rng):
    q, k = values(rng, (3, 5, 8), FLOAT32), values(rng, (9, 8), FLOAT32)
    check("attention", q, k, k, values(rng, mask_shape, FLOAT32), causal=True)


@pytest.mark.parametrize("axes", [(2, 1, 0, 3, 4), (0, 1, 2, 4, 3)], ids=["batches", "rows"])
def test_flash_attention_takes_any_layout(axes, pretend, steps, rng):
    pretend(tuning=GPU, compute_units=64)
    x = values(rng, (3, 2, 3, 8, 8), FLOAT32)
    q = gc.permute_dims(gc.asarray(x), axes)
    assert "attention" in steps(gc.attention, q, x, x)
    want = gc.reference.attention(x.transpose(axes), x, x)
    assert_same(gc.attention(q, x, x), want, SUMS[FLOAT32])

    output = gc.asarray(np.zeros_like(x), padding=1)
    Attention().configure(q, x, x, outputs=[output]).run()
    assert_same(output, want, SUMS[FLOAT32])


def test_a_compiled_program_keeps_the_kernel(pretend, steps, rng):
    pretend(tuning=GPU, compute_units=64)
    x = values(rng, (5, 8), FLOAT32)
    assert "attention" in steps(gc.compile(lambda x: gc.attention(x, x, x), x), x)


@pytest.mark.extended
@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16], ids=str)
def test_a_compiled_program_takes_any_length(dtype, pretend, rng):
    pretend(tuning=GPU, compute_units=8)
    program = gc.compile(lambda q, k: gc.attention(q, k, k, causal=True))
    for length in (20, 33, 47, 64):
        q, k = values(rng, (4, length, 6), dtype), values(rng, (2, length, 6), dtype)
        assert_same(program(q, k), gc.reference.attention(q, k, k, causal=True), SUMS[dtype])


def test_a_mask_broadcast_to_more_scores_than_a_binding_holds():
    x, mask = dense_info((64, 8192, 64), FLOAT32), dense_info((8192,), FLOAT32)
    steps = lower(Attention(), [x, x, x, mask], None, Capabilities()).steps
    assert [step.name for step in steps if isinstance(step, Dispatch)] == ["attention"]


@pytest.mark.parametrize(
    ("q", "k", "dtype", "expected"),
    [
        ((2, 4, 3, 9, 64), (2, 4, 1, 9, 64), FLOAT16, True),  # grouped queries
        ((2, 4, 3, 9, 64), (2, 1, 3, 9, 64), FLOAT16, False),  # three batch axes
        ((9, 256), (9, 256), FLOAT32, True),
        ((9, 260), (9, 260), FLOAT32, False),
        ((9, 6), (9, 6), FLOAT32, True),
        ((9, 8), (0, 8), FLOAT32, False),
        ((9, 8), (9, 8), np.dtype(np.float64), False),
        ((1 << 26, 8), (9, 8), FLOAT32, False),  # past one binding
    ],
)
def test_which_shapes_have_a_kernel(q, k, dtype, expected):
    inputs = dense_info(q, dtype), dense_info(k, dtype), dense_info(k, dtype)
    assert Attention().has_kernel(Capabilities(), *inputs) == expected
    assert not Attention().has_kernel(Capabilities(tuning=CPU), *inputs)
