"""Short GLSL kernels, as users would write them."""

import numpy as np
import pytest

import gcops as gc

X = np.arange(8, dtype=np.float32)
OUT = "layout(binding = 9) writeonly buffer Y { float y[]; };"


def glsl(declarations, body, *extensions):
    required = "".join(f"#extension GL_{x} : require\n" for x in extensions)
    main = f"void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"
    return f"#version 450\n{required}{declarations}\n{main}\n"


def kernel(declarations, body, *extensions, **options):
    return gc.Kernel(glsl(declarations, body, *extensions), **{"name": "k", **options})


def missing_barrier(device, first, second):
    """The report, when the two run with no barrier between them."""
    device.scheduler.auto_barriers = False
    try:
        device.scheduler.dispatch(first, flush=False)
        device.scheduler.dispatch(second)
        with pytest.raises(gc.ValidationError, match="missing barrier") as caught:
            device.scheduler.sync()
    finally:
        device.scheduler.auto_barriers = True
    return str(caught.value)


def doubled(x):
    """By a kernel, which is far quicker to sanitize than a built-in operator."""
    kind, y = "float" if x.dtype.kind == "f" else "uint", gc.empty(x.shape, x.dtype)
    declarations = f"""layout(binding = 0) readonly buffer X {{ {kind} x[]; }};
        layout(binding = 1) writeonly buffer Y {{ {kind} y[]; }};"""
    kernel(declarations, "y[i] = 2 * x[i];")(x, y, groups=x.size)
    return y
