"""Submit batching: while the device is busy, submits are deferred and share a command buffer."""

import time

import numpy as np
import pytest

import gcops as gc
from gcops.runtime import scheduler


@pytest.fixture
def busy():
    """A tensor large enough to keep its device busy. Validation would turn batching off."""
    x = gc.asarray(np.ones(1 << 23, np.int32), gc.Device())
    gc.shift_left(x, x).numpy()
    yield x
    x.device.scheduler.sync()


def test_batched_calls_are_ordered_traced_and_reuse_their_memory(busy):
    y = busy
    busy.device.memory(reset_peak=True)
    with gc.trace() as events:
        for _ in range(20):
            y = gc.shift_left(y, busy)
    assert [event.kind for event in events] == ["dispatch", "submit"] * 20
    assert busy.device.memory().peak_bytes < 4 * busy.nbytes
    assert (y.numpy() == 1 << 20).all()


def test_a_deferred_submit_goes_out_with_no_further_call(busy, monkeypatch):
    monkeypatch.setattr(scheduler, "BATCHING_SECONDS", 0.05)
    queue, nothing = busy.device._queue, scheduler.vulkan.Commands([])
    for _ in range(1000):
        gc.shift_left(busy, busy)
        if queue.run(nothing, [], False):
            break
    else:
        pytest.fail("no submit was deferred")
    deadline = time.monotonic() + 10
    while queue.run(nothing, [], False):
        assert time.monotonic() < deadline, "the submit is still deferred"
        time.sleep(0.01)
