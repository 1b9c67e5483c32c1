"""Copies, schedules and the arena."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.core.capabilities import Capabilities
from gcops.core.tuning import CPU, GPU
from gcops.lowering.arena import ALIGNMENT, Request, pack
from gcops.lowering.builder import MAX_GROUPS
from gcops.lowering.ir import Range, SyncOp, Transfer, VirtualBuffer
from gcops.lowering.plan import lower
from gcops.lowering.schedule import schedule
from gcops.testing.inputs import values

small = st.integers(0, 8)


@settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(1, 2000), small, small), max_size=30))
def test_buffers_that_live_together_share_no_bytes(drawn):
    buffers = [Request(nbytes, first, first + length) for nbytes, first, length in drawn]
    packing = pack(buffers)
    placed = [
        (range(offset, offset + nbytes), range(first, last + 1))
        for offset, (nbytes, first, last) in zip(packing.offsets, buffers, strict=True)
    ]
    assert all(x.start % ALIGNMENT == 0 and x.stop <= packing.nbytes for x, _ in placed)
    for (a, a_life), (b, b_life) in itertools.combinations(placed, 2):
        assert a.stop <= b.start or b.stop <= a.start or set(a_life).isdisjoint(b_life)
    alive = [sum(len(x) for x, life in placed if time in life) for time in range(17)]
    assert packing.live_bytes == max(alive)


def test_a_chain_needs_two_buffers():
    assert pack([Request(1024, n, n + 1) for n in range(50)]).nbytes == 2048


@settings(max_examples=200)
@given(st.lists(st.tuples(*[st.integers(0, 1), small, st.integers(1, 5)] * 2), max_size=12))
def test_a_step_follows_just_those_that_it_conflicts_with(drawn):
    buffers = [VirtualBuffer(16, external=True), VirtualBuffer(16, external=True)]
    steps = [
        Transfer((Range(buffers[a], i, i + m, False), Range(buffers[b], j, j + n, True)))
        for a, i, m, b, j, n in drawn
    ]

    def conflict(first, second):
        return any(
            a.buffer is b.buffer
            and (a.written or b.written)
            and a.begin < b.end
            and b.begin < a.end
            for a, b in itertools.product(first.ranges, second.ranges)
        )

    ordered = schedule(steps, buffers, []).steps
    group = {id(step): ordered[:n].count(SyncOp.BARRIER) for n, step in enumerate(ordered)}
    for n, step in enumerate(steps):
        before = [group[id(other)] for other in steps[:n] if conflict(other, step)]
        assert group[id(step)] == max(before, default=-1) + 1


@pytest.mark.parametrize("dtype", ["u1", "f2", "i4", "f8"])
@pytest.mark.parametrize(
    ("shape", "axes", "shader"),
    [
        ((33, 70), (1, 0), "transpose"),
        ((2, 3, 40, 9), (0, 3, 1, 2), "transpose"),
        ((70, 3), (1, 0), "copy"),
        ((5, 7, 48), (1, 0, 2), "copy"),
    ],
)
def test_the_copies_that_a_gpu_takes(shape, axes, shader, dtype, pretend, device, rng):
    pretend(tuning=GPU)
    x = values(rng, shape, dtype)
    view = gc.permute_dims(gc.asarray(x), axes)
    (step,) = lower(gc.ops.Copy(), [view.info], None, device.capabilities).steps
    assert step.shader.name == shader
    assert_array_equal(gc.copy(view), x.transpose(axes), strict=True)


@pytest.mark.parametrize("tuning", [CPU, GPU], ids=["cpu", "gpu"])
def test_a_copy_past_one_binding_is_split(tuning, pretend, rng):
    pretend(tuning=tuning, binding_bytes=4096)
    x = values(rng, (3, 41, 50), np.int32)
    view = gc.permute_dims(gc.asarray(x, padding=1), (0, 2, 1))
    assert_array_equal(gc.copy(view), x.transpose(0, 2, 1))


def test_more_workgroups_than_one_axis_holds(device, rng):
    x = values(rng, 2 * 256 * (MAX_GROUPS + 2), np.int8)
    every_other = gc.asarray(x)[::2]
    (step,) = lower(gc.ops.Copy(), [every_other.info], None, Capabilities(tuning=CPU)).steps
    assert np.prod(step.groups) > MAX_GROUPS >= max(step.groups)
    assert np.array_equal(gc.copy(every_other), x[::2])
