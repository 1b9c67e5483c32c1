"""An error that shows only on the device goes to the thread that submitted the work."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gcops as gc
from gcops.runtime.scheduler import sync_all_threads

X = np.int32([10, 20, 30])


@pytest.fixture
def other():
    """Runs calls in one other thread, which lasts for the whole test."""
    with ThreadPoolExecutor(1, "other") as pool:
        yield lambda call, *arguments: pool.submit(call, *arguments).result()


def in_a_thread_that_ends(call):
    thread = threading.Thread(target=call, name="brief")
    thread.start()
    thread.join()


def recorded(function, *inputs):
    with inputs[0].device.scheduler.record() as recording:
        function(*inputs)
    return recording.replay


def compiled(function, *inputs):
    program = gc.compile(function, *inputs)
    return lambda: program(*inputs)


def layer(_, x, indices):
    return gc.ops.Take().configure(x, indices).run


WAYS = {
    "eager": lambda function, *inputs: lambda: function(*inputs),
    "recording": recorded,
    "program": compiled,
}


@pytest.mark.parametrize("way", [*WAYS.values(), layer], ids=[*WAYS, "layer"])
def test_a_bad_index_is_raised_by_the_thread_that_ran_it(way, device, other):
    run, sync = way(gc.take, gc.asarray(X), gc.asarray([9])), device.scheduler.sync
    for _ in range(2):  # the second time, command buffers come from the cache
        other(run)
        sync()
        assert gc.take(X, [1]).numpy() == 20
        with pytest.raises(gc.ArgumentError, match="out of range"):
            other(sync)

        run()
        other(sync)
        with pytest.raises(gc.ArgumentError, match="out of range"):
            sync()


@pytest.mark.needs_tools
@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_validation_error_is_raised_by_the_thread_that_ran_it(way, device, other, shaders):
    kernel, sync = (
        gc.Kernel(shaders / "broken/write_past_end.comp", name="stray<float>"),
        device.scheduler.sync,
    )

    def stray(source, target):
        kernel(source, target, groups=2, count=100)
        return target

    run = way(stray, gc.zeros(100), gc.zeros(100))
    for _ in range(2):
        other(run)
        sync()
        with pytest.raises(gc.ValidationError, match="out of bounds"):
            other(sync)

        run()
        other(sync)
        with pytest.raises(gc.ValidationError, match="out of bounds"):
            sync()


def test_threads_that_race_each_get_their_own_outcome(eager_switching):
    device = gc.Device()  # without validation, so that submits are batched across threads
    x = gc.asarray(X, device)
    program = gc.compile(gc.take, x, np.int32([0]))

    def outcomes(index):
        for n in range(200):
            try:
                yield (program if n % 2 else gc.take)(x, np.int32([index])).item()
            except gc.ArgumentError:
                yield "raised"

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(set, map(outcomes, (0, 9, 2, -9))))
    assert found == [{10}, {"raised"}, {30}, {"raised"}]


def test_reading_the_result_of_another_threads_fault_is_logged(device, other, caplog):
    good, bad = gc.take(X, [1]), other(gc.take, X, [9])
    good.numpy()
    assert not caplog.text
    bad.numpy()
    assert "from thread 'other_0'" in caplog.text
    assert "out of range" in caplog.text
    with pytest.raises(gc.ArgumentError):
        other(device.scheduler.sync)


def test_the_fault_of_a_thread_that_has_ended_is_logged_once_and_not_inherited(device, caplog):
    in_a_thread_that_ends(lambda: gc.take(X, [9]))
    results = []
    for _ in range(2):
        in_a_thread_that_ends(lambda: results.append(gc.take(X, [1]).item()))
    device.scheduler.sync()
    assert results == [20, 20]
    (message,) = caplog.messages
    assert "thread 'brief' ended" in message
    assert "out of range" in message

    with pytest.raises(gc.ArgumentError, match="out of range"):
        sync_all_threads(device.scheduler)


def test_the_end_of_a_test_sees_the_fault_of_an_idle_thread(device, other):
    other(gc.take, X, [9])
    with pytest.raises(gc.ArgumentError, match="out of range"):
        sync_all_threads(device.scheduler)
    other(device.scheduler.sync)
