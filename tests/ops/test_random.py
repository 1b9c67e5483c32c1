"""Random tensors and dropout."""

import math

import numpy as np
import pytest

import gcops as gc
from gcops.ops.random import NextDraw, philox
from gcops.testing.compare import EXACT, assert_same

COUNT = 1 << 20


def test_philox_gives_the_known_answers_of_its_authors():
    assert philox([0] * 4, [0, 0]).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    counter, key = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0]
    assert philox(counter, key).tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


def test_numbers_do_not_depend_on_how_the_tensor_is_split(pretend):
    pretend(binding_bytes=1 << 20)
    want = gc.reference.random_uniform(COUNT + 3, seed=3)
    assert_same(gc.random_uniform(COUNT + 3, seed=3), want, EXACT)


def test_normal_numbers_are_normal_and_independent():
    x = gc.random_normal(COUNT, 3, 2, seed=0).numpy().astype(float)
    noise = 4 / math.sqrt(COUNT)
    for z in (-3, -1, 0, 0.5, 2):
        assert np.mean(x < 3 + 2 * z) == pytest.approx(math.erfc(-z / 2**0.5) / 2, abs=noise / 2)
    for lag in (1, 2, 4):
        assert abs(np.corrcoef(x[lag:], x[:-lag])[0, 1]) < noise


def test_rounding_never_reaches_the_upper_bound():
    x = gc.random_uniform(COUNT, 1, 2, np.float16, seed=0).numpy()
    assert (x.min(), x.max()) == (1, 2 - 2**-10)


def draws(function):
    return {function().numpy().tobytes() for _ in range(3)}


def test_only_a_seed_repeats_an_eager_call():
    assert len(draws(lambda: gc.random_uniform(8))) == 3
    assert len(draws(lambda: gc.random_uniform(8, seed=0))) == 1


def test_only_a_seed_repeats_a_program_and_neither_folds():
    assert len(draws(gc.compile(lambda: gc.random_uniform(8)))) == 3
    assert len(draws(gc.compile(lambda: gc.dropout(np.ones(256, np.float32))))) == 3
    seeded = gc.compile(lambda: gc.random_uniform(8, seed=0))
    with gc.trace() as events:
        assert draws(seeded) == {gc.reference.random_uniform(8, seed=0).tobytes()}
    assert any(event.kind == "dispatch" for event in events)


def test_two_draws_in_one_program_differ():
    first, second = gc.compile(lambda: (gc.random_uniform(8), gc.random_uniform(8)))()
    assert first.numpy().tolist() != second.numpy().tolist()


def test_the_count_of_draws_carries():
    state = np.uint32([1, 2, 2**32 - 1, 7])
    layer = NextDraw().configure(gc.asarray(state))
    layer.run()
    assert layer.outputs[0].numpy().tolist() == [1, 2, 0, 8] == NextDraw().reference(state).tolist()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_dropout_drops_the_same_elements_in_any_dtype_layout_and_split(pretend, dtype):
    pretend(binding_bytes=4096)
    x = np.resize(np.array([1, -2, np.inf, np.nan], dtype), (41, 103))
    kept = gc.reference.random_uniform(x.T.shape, seed=5) >= 0.5
    assert_same(gc.dropout(gc.asarray(x).T, seed=5), np.where(kept, 2 * x.T, 0), EXACT)


def test_dropout_keeps_the_mean():
    y = gc.dropout(np.full(COUNT, 3, np.float32), 0.25, seed=1).numpy()
    assert np.unique(y).tolist() == [0, 4]
    assert y.mean() == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gc.random_uniform(2, 1, 0), gc.ArgumentError, "low <= high"),
        (lambda: gc.random_uniform(2, 0, 1e6, np.float16), gc.ArgumentError, "float16 holds"),
        (lambda: gc.random_uniform(2, dtype=int), gc.DTypeError, "float"),
        (lambda: gc.random_uniform(-2), gc.ShapeError, "negative"),
        (lambda: gc.random_uniform((2**20, 2**20)), gc.LimitError, "at most"),
        (lambda: gc.random_normal(2, std=-1), gc.ArgumentError, "std"),
        (lambda: gc.random_normal(2, seed=-1), gc.ArgumentError, "seed"),
        (lambda: gc.random_normal(2, seed=2**128), gc.ArgumentError, "seed"),
        (lambda: gc.dropout([1.0], 1), gc.ArgumentError, "ratio"),
        (lambda: gc.dropout([1j]), gc.DTypeError, "dropout: needs real"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
