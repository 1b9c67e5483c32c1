"""Accesses in loops, which unguarded crash Mesa 26's lavapipe under GPU-assisted validation."""

import numpy as np
import pytest

import gcops as gc

SUM = """#version 450
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer Source { int source[]; };
layout(binding = 1) buffer Target { int target[]; };
layout(push_constant) uniform Arguments { uint count; };
int element(uint n) { return source[n]; }
void main() {
    uint lane = gl_GlobalInvocationID.x;
    BODY
}
"""
BODIES = {
    "uniform": "for (uint n = 0; n < count; ++n) target[lane] += source[n];",
    "call": "for (uint n = 0; n < count; ++n) target[lane] += element(n);",
    "break": "for (uint n = 0;; ++n) { if (n == count) break; atomicAdd(target[lane], source[n]);}",
    "phi": "for (uint n = 0; n < count && source[n] >= 0; ++n) target[lane] += element(n);",
}

pytestmark = pytest.mark.needs_tools


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_loop_runs_and_is_still_checked(body):
    kernel, source = gc.Kernel(SUM.replace("BODY", body)), gc.asarray(np.arange(5, dtype=np.int32))
    target = gc.zeros(8, np.int32)
    kernel(source, target, groups=(1, 1, 1), count=5)
    assert target.numpy().tolist() == [10] * 8

    kernel(source, target, groups=(1, 1, 1), count=6)
    with pytest.raises(gc.ValidationError, match="source"):
        target.numpy()
