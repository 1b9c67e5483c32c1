"""Layers, barriers, recordings and traces."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc

X = np.arange(256, dtype=np.int32)


def copier(source, target):
    return gc.ops.Copy().configure(source, outputs=[target])


def write(tensor, array):
    copier(array, tensor).run()


@pytest.fixture
def quarters():
    """Four parts of one buffer, and a window across the first two."""
    whole = gc.asarray(X)
    return *(whole[n : n + 64] for n in range(0, 256, 64)), whole[32:96]


@pytest.mark.parametrize(
    ("second", "barrier"),
    [
        pytest.param((2, 3), False, id="apart"),
        pytest.param((0, 2), False, id="read after read"),
        pytest.param((1, 2), True, id="read after write"),
        pytest.param((2, 0), True, id="write after read"),
        pytest.param((2, 1), True, id="write after write"),
        pytest.param((4, 3), True, id="overlap in part"),
    ],
)
def test_a_barrier_comes_only_where_bytes_conflict(second, barrier, quarters, device, steps):
    def both():
        device.scheduler.dispatch(copier(*quarters[:2]), flush=False)
        device.scheduler.dispatch(copier(*(quarters[n] for n in second)))

    assert steps(both) == ["copy", *["barrier"] * barrier, "copy", "submit"]


@pytest.mark.parametrize("between", ["barrier", "submit"])
def test_no_barrier_is_added_where_there_is_one(between, quarters, device, steps):
    def both():
        device.scheduler.dispatch(copier(*quarters[:2]), flush=between == "submit")
        if between == "barrier":
            device.scheduler.memory_barrier()
        device.scheduler.dispatch(copier(*quarters[1:3]))

    assert steps(both) == ["copy", between, "copy", "submit"]
    assert_array_equal(quarters[2], X[:64])


@pytest.mark.needs_tools
def test_a_read_back_waits_for_a_kernel_that_is_behind_a_barrier(quarters, device):
    """That barrier orders only kernels. The layer reports the hazard if no other follows."""
    device.scheduler.dispatch(copier(*quarters[:2]), flush=False)
    device.scheduler.memory_barrier()
    assert_array_equal(quarters[1], X[:64])


@pytest.mark.needs_tools
def test_a_missing_barrier_is_caught(quarters, device, monkeypatch):
    monkeypatch.setattr(device.scheduler, "auto_barriers", False)
    device.scheduler.dispatch(copier(*quarters[:2]), flush=False)
    device.scheduler.dispatch(copier(*quarters[1:3]))
    with pytest.raises(gc.ValidationError, match="read after write"):
        device.scheduler.sync()


def test_work_that_nobody_flushes_is_submitted_in_the_end(steps):
    device = gc.Device()
    x = gc.asarray(X, device)
    layer = gc.ops.ShiftLeft().configure(x, x)
    seen = steps(lambda: [device.scheduler.dispatch(layer, flush=False) for _ in range(5000)])
    assert 0 < seen.count("submit") < 5
    assert_array_equal(layer.outputs[0], X << X)


def test_dispatch_takes_only_bound_work(device):
    with pytest.raises(gc.ArgumentError, match="needs a layer"):
        device.scheduler.dispatch(gc.ops.Copy())


def test_a_recording_replays_on_present_values_with_one_submit(device, steps):
    x = gc.asarray(X)
    with gc.trace() as events, device.scheduler.record() as recording:
        y = gc.shift_left(gc.shift_left(x, 1), 2)
    assert "dispatch" not in [event.kind for event in events]
    for n in range(10):
        write(x, X + n)
        assert steps(recording.replay) == ["shift_left", "barrier", "shift_left", "submit"]
        assert_array_equal(y, X + n << 3)


def test_recordings_nest_and_replay_many_times_without_a_wait(device):
    total, scratch = gc.zeros(4, np.int32), gc.empty(4, np.int32)
    with device.scheduler.record() as once:
        gc.ops.Add().configure(total, np.int32(1), outputs=[scratch]).run()
        copier(scratch, total).run()
    with device.scheduler.record() as twice:
        once.replay()
        once.replay()
    for _ in range(40):
        twice.replay()
    assert total.numpy().tolist() == [80] * 4


def test_nothing_is_read_or_replayed_while_it_is_recorded(device):
    x = gc.asarray(X)
    with device.scheduler.record() as recording:
        for call in (x.numpy, recording.replay):
            with pytest.raises(gc.ArgumentError):
                call()
    assert_array_equal(x << 1, X << 1)


def test_traces_nest_and_keep_to_their_thread():
    x = gc.asarray(X)
    with gc.trace() as outer:
        gc.copy(x)
        with gc.trace() as inner:
            gc.shift_left(x, x)
        other = threading.Thread(target=gc.shift_left, args=(x, x))
        other.start()
        other.join()
    gc.copy(x)
    assert inner == [("dispatch", "shift_left"), ("submit", "submit")]
    assert outer == [("dispatch", "copy"), ("submit", "submit"), *inner]


def test_a_layer_runs_again_on_present_values():
    op, x = gc.ops.ShiftLeft(), gc.asarray(X)
    layers = [op.configure(x, np.int32(count)) for count in (1, 2)]
    for n in range(2):
        write(x, X + n)
        for count, layer in enumerate(layers, 1):
            layer.run()
            assert_array_equal(layer.outputs[0], X + n << count)


PLANES = X[:48].reshape(2, 4, 6)


@pytest.mark.parametrize("padding", [None, gc.Border(1, 2, 0, 3)])
@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        (gc.ops.ShiftLeft(), [PLANES, PLANES % 5]),
        (gc.ops.Reshape((3, 2, 8)), [PLANES]),
        (gc.ops.DepthConcatenate(), [PLANES, PLANES[:, :2, :2]]),
    ],
    ids=lambda x: getattr(x, "name", ""),
)
def test_a_layer_writes_the_callers_output_and_not_its_padding(op, inputs, padding):
    want = op.reference(*inputs)
    output = gc.fill_border(gc.asarray(np.full_like(want, -1), padding=padding), value=7)
    layer = op.configure(*(gc.asarray(x, padding=1) for x in inputs), outputs=[output])
    layer.run()
    assert layer.outputs[0] is output
    framed = gc.reference.fill_border(want, value=7, border=padding)
    assert_array_equal(output.numpy(padded=True), framed)


@pytest.mark.parametrize(
    ("error", "cause", "outputs"),
    [
        (gc.ShapeError, "needs shape", lambda x: [gc.empty(5, np.int32)]),
        (gc.DTypeError, "needs dtype", lambda x: [gc.empty(256, np.float32)]),
        (gc.ArgumentError, "1 output", lambda x: []),
        (gc.ArgumentError, "list of Tensors", lambda x: [X.copy()]),
        (gc.ArgumentError, "list of Tensors", gc.copy),
        (gc.ArgumentError, "shares memory", lambda x: [x[::-1]]),
        (gc.ArgumentError, "broadcast", lambda x: [gc.broadcast_to(gc.copy(x[0]), (256,))]),
    ],
)
def test_a_layer_refuses_outputs_that_do_not_suit(error, cause, outputs):
    x = gc.asarray(X)
    with pytest.raises(error, match=cause):
        gc.ops.Copy().configure(x, outputs=outputs(x))


def test_an_output_that_repeats_elements_between_gaps_is_refused():
    spread = gc.broadcast_to(gc.asarray(X)[::64], (2, 4))
    with pytest.raises(gc.ArgumentError, match="broadcast"):
        copier(X[:8].reshape(2, 4), spread)
