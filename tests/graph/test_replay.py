"""Which of a program's commands are recorded again for a new shape, and which it does without."""

import numpy as np
import pytest
from gcops_native import vulkan

import gcops as gc
from gcops.graph.profiling import profile


def long_after_a_mask(mask, cache):
    x = gc.arange(4, dtype=np.int32) + gc.sum(mask)
    for _ in range(40):
        x = gc.cumulative_sum(x) % 7
    return x[:, None] + cache, mask * 2


def test_steps_that_a_changing_extent_does_not_reach_are_recorded_once(monkeypatch):
    recorded, recording = [], vulkan.Recording
    monkeypatch.setattr(vulkan, "Recording", lambda x: recorded.append(x) or recording(x))
    program = gc.compile(long_after_a_mask)
    for sizes in (5, 3), (6, 4), (7, 4), (8, 4), (9, 4), (10, 2), (11, 2), (12, 4):
        mask, cache = (np.arange(size, dtype=np.int32) for size in sizes)
        x = np.arange(4) + mask.sum()
        for _ in range(40):
            x = x.cumsum() % 7
        got = program(mask, gc.asarray(cache))
        assert [y.numpy().tolist() for y in got] == [(x[:, None] + cache).tolist(), [*(2 * mask)]]
    assert len(recorded) == 3  # the first shape whole, and a tail for each cache that came again
    times = profile(program._compiled, [mask, gc.asarray(cache)], repeats=1)
    assert [x.name for x in times].count("cumulative_sum") == 40


@pytest.mark.parametrize(
    ("function", "size", "transfers"),
    [
        (lambda x: [x + 1], 100, 0),
        (lambda x: [x + 1], 20_000, 1),
        (lambda x: [(x + 1)[::-1]], 100, 1),
        (lambda x: [y := x + 1, y], 100, 2),
        (lambda x: [y := x + 1, y[::-1] * y], 100, 1),
        (lambda x: [x], 100, 1),
    ],
    ids=["small", "large", "flipped", "twice", "read again", "an argument"],
)
def test_a_kernel_stores_a_small_result_on_the_host(monkeypatch, function, size, transfers):
    x = np.arange(size, dtype=np.int32)
    on_device, made, transfer = gc.asarray(x), [], vulkan.Transfer
    monkeypatch.setattr(vulkan, "Transfer", lambda *x: made.append(x) or transfer(*x))
    got = gc.compile(function)._compiled.run([on_device], to_host=True)
    assert [y.tolist() for y in got] == [y.tolist() for y in function(x)]
    assert len(made) == transfers
