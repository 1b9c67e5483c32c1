"""An eager call that has been planned is repeated through the native cache."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.array import HostArray
from gcops.core.backend import apply
from gcops.lowering.copy import Assign
from gcops.runtime import eager


@pytest.fixture
def first_calls(monkeypatch):
    names, first_call = [], eager._first_call

    def noted(op, inputs, device):
        names.append(op.name)
        return first_call(op, inputs, device)

    gc.default_device().release_memory()
    monkeypatch.setattr(eager, "_first_call", noted)
    return names


def test_a_repeat_works_on_its_own_inputs(first_calls):
    for n in range(3):
        x = gc.asarray(np.int32([n, 2 * n]))
        assert (10 - (x + x)[::-1]).tolist() == [10 - 4 * n, 10 - 2 * n]
    assert first_calls == ["add", "slice", "subtract"]


def masked_fill(xp, x):
    x[x > 1] = 7
    return x


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.clip(x, 0, 2),
        lambda xp, x: xp.where(x > 1, x, -1),
        lambda xp, x: getattr(xp, "shift_left", np.left_shift)(x, 2),
        masked_fill,
    ],
)
def test_a_repeat_may_have_numbers_among_its_inputs(first_calls, call):
    call(gc, gc.asarray(np.int32([0, 0, 0])))
    first_calls.clear()
    values = np.int32([-3, 1, 5])
    assert call(gc, gc.asarray(values)).tolist() == call(np, values).tolist()
    assert first_calls == []


def test_numbers_that_are_equal_stay_apart():
    never, x = gc.asarray([False]), gc.asarray(np.float32([1]))
    signs = [np.signbit(gc.where(never, x, zero).item()) for zero in (0.0, -0.0, 0, 0.0)]
    assert signs == [False, True, False, False]
    dtypes = [gc.where(never, never, two).dtype for two in (2, 2.0, 2)]
    assert dtypes == [gc.int64, gc.float32, gc.int64]


def test_a_write_to_a_view_of_a_number_does_not_reach_later_calls():
    x = gc.asarray(np.int64([1]))
    for _ in range(2):
        two = gc.reshape(2, 1)
        assert (x + 2).item() == (x + two).item() == 3
        two[0] = 5


def test_an_array_on_the_host_is_read_in_each_call(first_calls):
    x, array = gc.asarray(np.int32([1, 1])), np.int32([0, 5, 7])
    sums = []
    for array[0] in range(3):
        sums.append(x + array[::-2])
    assert [y.tolist() for y in sums] == [[8, 1], [8, 2], [8, 3]]
    assert first_calls == ["add"]


def test_an_array_on_the_host_is_never_written_as_a_tensor_was():
    apply(Assign(), gc.zeros(2), gc.ones(2))
    with pytest.raises(gc.ArgumentError, match="needs a Tensor"):
        apply(Assign(), HostArray(np.zeros(2, np.float32)), gc.ones(2))


def test_a_repeat_with_no_inputs_goes_to_its_own_device(first_calls):
    for device in [gc.Device(), None] * 2:
        assert gc.ones(2, device=device).device is (device or gc.default_device())
    assert first_calls == ["full"] * 2


def test_a_repeat_refuses_a_second_device():
    x, other = (gc.asarray(np.int32([1]), device) for device in (None, gc.Device()))
    assert (x + x).item() == (other + other).item() == 2
    with pytest.raises(gc.ArgumentError, match="one device"):
        x + other


def test_a_repeat_can_be_recorded():
    x = gc.asarray(np.int32([1]))
    x + x
    with x.device.scheduler.record() as recording:
        y = x + x
    x[0] = 4
    recording.replay()
    assert y.item() == 8
