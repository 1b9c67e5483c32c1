"""Attention over a cache: grouped heads, offsets, valid lengths, windows, softcaps and sinks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gcops as gc
from gcops.core.tuning import CPU, GPU
from gcops.testing.cases.linalg import SUMS
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values


def one_query_at_a_time(q, k, v, mask, offset, lengths, window, softcap, sinks):
    result = np.zeros((*q.shape[:-1], v.shape[-1]))
    for sample, head, query in np.ndindex(q.shape[:-1]):
        end = max(0, min(offset[sample] + query + 1, lengths[sample], k.shape[2]))
        seen = slice(max(0, end - window), end)
        rows = sample, head * k.shape[1] // q.shape[1], seen
        scores = k[rows] @ q[sample, head, query] / np.sqrt(q.shape[-1])
        weights = np.exp(softcap * np.tanh(scores / softcap) + mask[query, seen])
        result[sample, head, query] = weights @ v[rows] / (weights.sum() + np.exp(sinks[head]))
    return result


def test_the_reference(rng):
    q, k, v = (rng.normal(size=x) for x in ((4, 6, 5, 8), (4, 2, 11, 8), (4, 2, 11, 3)))
    mask, sinks = rng.normal(size=(5, 11)), rng.normal(size=6)
    options = {"offset": [0, 9, -2, 3], "lengths": [3, 40, 11, 0], "window": 4, "softcap": 0.7}
    got = gc.reference.attention(q, k, v, mask, causal=True, sinks=sinks, **options)
    np.testing.assert_allclose(got, one_query_at_a_time(q, k, v, mask, sinks=sinks, **options))


def check(rng, q_shape, kv_heads, keys, dtype=np.float32, value_size=None, **options):
    """With NaN in every row of the cache that no query sees."""
    batch, _, queries, size = q_shape
    q, k = values(rng, q_shape, dtype), values(rng, (batch, kv_heads, keys, size), dtype)
    v = values(rng, (batch, kv_heads, keys, value_size or size), dtype)
    want = gc.reference.attention(q, k, v, **options)
    assert np.isfinite(want).all()
    ends = np.broadcast_to(options.get("lengths", keys), batch).tolist()
    offsets = np.broadcast_to(options.get("offset", 0 if "causal" in options else keys), batch)
    for sample, (end, offset) in enumerate(zip(ends, offsets.tolist(), strict=True)):
        first_unseen = max(0, min(end, offset + queries, keys))
        k[sample, :, first_unseen:] = v[sample, :, first_unseen:] = np.nan
    assert_same(gc.reference.attention(q, k, v, **options), want)
    assert_same(gc.attention(q, k, v, **options), want, SUMS[want.dtype])


@pytest.mark.parametrize(
    ("tuning", "queries"),
    [(CPU, 2), *(pytest.param(x, 19, marks=pytest.mark.extended) for x in (CPU, GPU))],
    ids=["split", "composed", "flash"],
)
def test_any_offset_and_length_is_safe(tuning, queries, pretend, rng):
    pretend(tuning=tuning, compute_units=16)
    offset = np.array([-(2**40), -1, 0, 120, 269, 2**40, 30])
    lengths = np.array([270, 2**32 - 1, 0, 270, 270, 77, 1], np.uint32)
    check(rng, (7, 4, queries, 8), 2, 270, causal=True, offset=offset, lengths=lengths, window=50)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("limits", "queries", "size"),
    [
        ({}, 1, 256),
        ({}, 20, 256),
        ({"without": "subgroups"}, 3, 40),
        ({"without": "narrow_storage", "shared_bytes": 16384, "invocations": 128}, 1, 96),
        ({"shared_bytes": 16384}, 20, 256),
        ({"binding_bytes": 1 << 14}, 1, 64),
    ],
    ids=str,
)
def test_heads_and_devices(limits, queries, size, pretend, rng):
    pretend(tuning=GPU, compute_units=16, **limits)
    check(rng, (2, 5, queries, size), 1, 260, np.float16, lengths=[257, 33])


@pytest.mark.extended
@settings(max_examples=6)
@given(data=st.data(), on_gpu=st.booleans())
def test_any_options(data, on_gpu, pretend):
    pretend(tuning=GPU if on_gpu else CPU, compute_units=8)

    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    rng = np.random.default_rng(0)
    kv_heads, queries, keys = one_of(2, 1, 3), one_of(1, 4, 5, 33), one_of(260, 1, 37)
    heads = kv_heads * one_of(3, 1, 7)
    optional = {
        "lengths": one_of(rng.integers(0, keys + 1, 2), keys // 2),
        "mask": values(rng, (heads, 1, keys), np.float32),
        "softcap": 1.5,
        "sinks": values(rng, one_of(heads, ()), np.float32),
    }
    causal = {"offset": rng.integers(-2, keys, 2), "window": one_of(9, 1)}
    options = {name: x for name, x in optional.items() if one_of(True, False)}
    if one_of(True, False):
        options |= {"causal": True} | {name: x for name, x in causal.items() if one_of(True, False)}
    shape = 2, heads, queries, one_of(8, 20, 7)
    dtype = one_of(np.float32, np.float16)
    check(rng, shape, kv_heads, keys, dtype, one_of(None, 36, 3), **options)


def test_one_query_splits_its_keys_across_workgroups(pretend, steps):
    pretend(compute_units=16)
    q, k = gc.ones((1, 8), np.float32), gc.ones((300, 8), np.float32)
    dispatches = [x for x in steps(lambda: gc.attention(q, k, k, lengths=250)) if "attention" in x]
    assert dispatches == ["attention", "merge_attention"]


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"offset": 1}, gc.ArgumentError, "needs causal=True"),
        ({"window": 0, "causal": True}, gc.ArgumentError, "at least 1"),
        ({"softcap": 0}, gc.ArgumentError, "softcap is above 0"),
        ({"lengths": 1.0}, gc.DTypeError, "float64"),
        ({"lengths": [1, 2, 3]}, gc.ShapeError, "one for each sample"),
        ({"sinks": np.ones(2)}, gc.ShapeError, "one for each head"),
        ({"v": np.ones((2, 3, 5, 8)), "k": np.ones((2, 3, 5, 8))}, gc.ShapeError, "broadcast"),
    ],
)
def test_bad_arguments(options, error, cause):
    inputs = {"q": np.ones((2, 4, 1, 8)), "k": np.ones((2, 2, 5, 8)), "v": np.ones((2, 2, 5, 8))}
    with pytest.raises(error, match=f"^attention: .*{cause}"):
        gc.attention(**inputs | options)
