"""Integers that float32 would round stay exact beside floats, eagerly and compiled."""

import numpy as np
import pytest

import gcops as gc
from gcops.testing.compare import assert_same

TIMES = np.int64([1_700_000_000, 1_700_000_001, 1_700_000_002])


def assigned(x, value):
    x = x.copy()
    x[1:] = value
    return x


CALLS = {
    "equal": lambda xp, x, n: x == n,
    "less": lambda xp, x, n: n < x,
    "searchsorted": lambda xp, x, n: x.searchsorted(n),
    "searchsorted right": lambda xp, x, n: x.searchsorted(n, "right"),
    "isin": lambda xp, x, n: xp.isin(x, n),
    "isin mirrored": lambda xp, x, n: xp.isin(n, x, invert=True),
    "max": lambda xp, x, n: x.max(initial=n),
    "min of none": lambda xp, x, n: x[:0].min(initial=n),
    "masked min": lambda xp, x, n: x.min(initial=n, where=x > TIMES[1]),
    "sum": lambda xp, x, n: x.sum(initial=n),
    "assign": lambda xp, x, n: assigned(x, n),
    "asarray": lambda xp, x, n: x + xp.asarray(n, dtype=np.int64),
}


@pytest.mark.parametrize("kind", [float, np.float64])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_float_beside_large_integers(call, kind):
    x, program = gc.asarray(TIMES), gc.compile(lambda x, n: call(gc, x, n))
    for number in map(kind, (1_700_000_001, 1_700_000_000.5)):
        want = np.asarray(call(np, TIMES, number))
        assert_same(call(gc, x, number), want)
        assert_same(program(x, number), want)


def test_nan_is_inserted_after_all_integers():
    assert gc.searchsorted(TIMES, float("nan")).item() == 3


@pytest.mark.parametrize(
    ("dtype", "numbers"), [(np.uint64, [2**64 - 1, 1]), (np.int64, [2**53 + 1, 0.5])]
)
def test_a_list_is_converted_number_by_number(dtype, numbers):
    want = [*map(int, numbers)]
    assert assigned(gc.zeros(3, dtype), numbers).tolist() == [0, *want]
    assert gc.asarray(numbers, dtype=dtype).tolist() == want


def test_a_uint64_index_does_not_count_from_the_end():
    with pytest.raises(gc.ArgumentError, match="out of range"):
        gc.zeros((2, 3))[gc.asarray([0]), gc.asarray(np.uint64([2**64 - 1]))].numpy()
