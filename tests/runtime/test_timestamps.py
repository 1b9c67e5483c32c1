"""Timing on a device whose counter wraps early, or that has none."""

import dataclasses

import numpy as np
import pytest

import gcops as gc
from gcops.graph.profiling import profile
from gcops.graph.program import CompiledFunction


@pytest.mark.parametrize("bits", [0, 12, 64])
def test_a_profile_with_few_timestamp_bits_or_none(bits):
    info = gc.default_device().info
    limits = {**info.limits, "timestamp_bits": bits}
    device = gc.Device(dataclasses.replace(info, limits=limits))
    program = CompiledFunction(lambda x: gc.softmax(x @ x))
    times = profile(program, [gc.ones((512, 512), np.float32, device)], repeats=1)
    assert [time.name for time in times] == ["matmul", "softmax"]
    wraps_after = 2**12 * info._adapter.nanoseconds_per_tick * 1e-9
    assert all(0 <= time.seconds < 60 for time in times)
    assert (times[0].seconds < wraps_after) == (bits == 12)
