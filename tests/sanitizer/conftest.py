import numpy as np
import pytest

import gcops as gc

HEADER = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) coherent buffer Y { uint y[]; };
layout(push_constant) uniform Arguments { int zero; };
"""


@pytest.fixture(scope="session")
def sanitizing():
    """The layer runs spirv-val on each instrumented module."""
    return gc.Device(validate=gc.default_device().validate, sanitize=True)


@pytest.fixture
def run(sanitizing):
    """Runs `body` in main, with the invocation `t` and the workgroup `g`, on 256 zeros `y`."""

    def run(body, declarations="", groups=2, device=sanitizing, **options):
        start = "void main() { uint t = gl_LocalInvocationID.x, g = gl_WorkGroupID.x;"
        source = f"{HEADER}{declarations}\n{start}\n{body}\n}}"
        kernel = gc.Kernel(source, name="k", **options)
        y = gc.zeros(256, np.uint32, device)
        kernel(*[y] * len(kernel.bindings), groups=groups, zero=0)
        return y.numpy()

    return run
