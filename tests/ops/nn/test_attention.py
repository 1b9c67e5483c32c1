"""Attention, composed (CPU tuning) and as a flash attention kernel (GPU tuning)."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.tuning import GPU
from gcops.testing.cases.linear import SUMS
from gcops.testing.compare import assert_same
from gcops.testing.inputs import values

FLOAT16, FLOAT32 = np.dtype(np.float16), np.dtype(np.float32)


def check(function, *arguments, **options):
    want = getattr(gc.reference, function)(*arguments, **options)
    assert_same(getattr(gc, function)(*arguments, **options), want, SUMS.get(want.dtype))


@pytest.mark.parametrize(
    ("dtype", "heads", "key_size", "value_size"),
    [(FLOAT32, 40, 20, 36), (FLOAT32, 1, 128, 8), (FLOAT16, 2, 64, 64), (FLOAT16, 2, 32, 96)],
)
def test_flash_attention(dtype, heads, key_size, value_size, pretend, rng):
    pretend(tuning=GPU, compute_units=64)
    q, k = values(rng, (heads, 37, key_size), dtype), values(rng, (heads, 70, key_size), dtype)
    v, mask = values(rng, (heads, 70, value_size), dtype), values(rng, (37, 70), FLOAT32)
    mask[:, :33] = -np.inf  # a whole block that no query sees
    with gc.trace() as events:
        check("attention", q, k, v, mask)
        check("attention", k, q, v[:, :37], causal=True)
    assert [event.name for event in events if event.kind == "dispatch"] == ["attention"] * 2
