"""Writes into a cache, and rotary embedding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gcops as gc
from gcops.testing.inputs import values


def test_it_writes_in_place_at_each_samples_position():
    cache, rows = gc.zeros((2, 4, 1), np.int32), np.int32([[[1], [2]], [[3], [4]]])
    gc.write_cache(cache, rows, gc.asarray([2, 1]))
    assert cache.numpy()[..., 0].tolist() == [[0, 0, 1, 2], [0, 3, 4, 0]]
    gc.write_cache(cache, cache[:, 1:], 0)
    assert cache.numpy()[..., 0].tolist() == [[0, 1, 2, 2], [3, 4, 0, 0]]


@settings(max_examples=8)
@given(
    data=st.data(),
    dtype=st.sampled_from(["f2", "u1", "i8"]),
    binding=st.sampled_from([64, 1 << 20]),
)
def test_any_layout_and_binding(data, dtype, binding, pretend):
    pretend(binding_bytes=binding)
    rng, shape = np.random.default_rng(0), [*data.draw(st.permutations([3, 8, 12]))]
    axis, step = data.draw(st.integers(0, 2)), data.draw(st.sampled_from([1, -1, 2]))
    whole = values(rng, shape, dtype)
    tensor, cache = gc.asarray(whole), whole[:, ::step]
    rows = values(rng, cache.shape, dtype).take([0, 1], axis)
    position = rng.integers(0, cache.shape[axis] - 1, len(cache) if axis else ())
    gc.write_cache(tensor[:, ::step], rows, position, axis)
    cache[...] = gc.reference.write_cache(cache, rows, position, axis)
    assert_array_equal(tensor.numpy(), whole)


@pytest.mark.parametrize("position", [3, -1, 2**32, -(2**63)])
def test_rows_that_do_not_fit_are_not_written(position, device):
    around, rows = gc.zeros((2, 12, 4), np.float32), np.ones((2, 2, 4), np.float32)
    with pytest.raises(gc.ArgumentError, match="outside the cache"):
        gc.write_cache(around[:, 4:8], rows, np.array([position, 2])).numpy()
    assert around.numpy()[..., 0].tolist() == [[0] * 12, [0] * 6 + [1] * 2 + [0] * 4]
    with pytest.raises(gc.ArgumentError, match="outside the cache"):
        gc.reference.write_cache(np.zeros((2, 4, 4), np.float32), rows, [position, 2])


def test_bad_writes_are_refused():
    cache, rows = gc.zeros((2, 4, 3), np.float32), np.ones((2, 1, 3), np.float32)
    for arguments, error, cause in [
        ((cache.numpy(), rows, 0), gc.ArgumentError, "needs a Tensor"),
        ((gc.broadcast_to(cache[0], (2, 4, 3)), rows, 0), gc.ArgumentError, "broadcast"),
        ((cache, rows[:1], 0), gc.ShapeError, "shorter along axis 1"),
        ((cache, rows, [0, 1, 2]), gc.ShapeError, "one for each sample"),
        ((cache, rows, 0.0), gc.DTypeError, "float64"),
    ]:
        with pytest.raises(error, match=f"^write_cache: .*{cause}"):
            gc.write_cache(*arguments)


def test_a_compiled_decoder_is_traced_once_for_all_positions(rng):
    x, angles = values(rng, (2, 6, 8), np.float32), values(rng, (6, 4), np.float32)
    tables = np.cos(angles), np.sin(angles)
    cache = gc.full((2, 9, 8), np.nan, np.float32)

    @gc.compile
    def step(token, position):
        token = gc.rotary_embedding(token, *tables, position)
        gc.write_cache(cache, token, position)
        return gc.attention(token, cache, cache, causal=True, offset=position)

    got = np.concatenate([step(x[:, n : n + 1], n).numpy() for n in range(6)], 1)
    rotated = gc.reference.rotary_embedding(x, *tables)
    assert_allclose(got, gc.reference.attention(rotated, rotated, rotated, causal=True), atol=1e-5)
    assert len(step.describe()["compilations"]) == 1


@pytest.mark.parametrize(
    ("interleaved", "wanted"), [(False, [-3, -2, 1, -4, 5]), (True, [-2, 1, -3, -4, 5])]
)
@pytest.mark.parametrize("module", [gc, gc.reference], ids=["device", "reference"])
def test_a_quarter_turn_and_a_half_turn(module, interleaved, wanted):
    x, cos, sin = np.float32([1, 2, 3, 4, 5]), np.float64([0, -1]), np.float64([1, 0])
    assert np.asarray(module.rotary_embedding(x, cos, sin, None, interleaved)).tolist() == wanted


@pytest.mark.parametrize("shape", [(3, 5), (1, 3, 4), ()])
def test_angles_that_do_not_suit_the_rows(shape, assert_refused):
    arguments = [np.ones((3, 8)), np.ones(shape), np.ones(shape)]
    assert_refused("rotary_embedding", arguments, gc.ShapeError, "R at most D / 2")
