"""The writes in place that programs call."""

import functools

import numpy as np

import gcops as gc
from gcops.core.array import operand
from gcops.core.backend import apply
from gcops.core.operator import Layout, Operator
from random_programs.bounds import require

ADD_SHADER = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Target { float target[]; };
layout(binding = 1) readonly buffer Source { float source[]; };
layout(push_constant) uniform Arguments { uint count; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) target[i] += source[i];
}"""


class Write(Operator):
    """Copies input 1 into input 0, or adds it, in any dtype and layout."""

    accumulate: bool

    layout = Layout.ANY
    foldable = False

    @property
    def writes(self):
        return (0,)

    def infer(self, target, source):
        if (target.shape, target.dtype) != (source.shape, source.dtype):
            raise gc.ShapeError(f"write: needs one shape and dtype, got {target} and {source}")
        return target

    def reference(self, target, source):
        return target + source if self.accumulate else source.copy()

    def lower(self, plan, inputs, outputs):
        target, source = inputs
        if self.accumulate:
            (source,) = plan.call(gc.ops.Add(), target, source)
        plan.copy(source, target, self.name)


def copy_into(target, source):
    apply(Write(accumulate=False), target, operand(source))


def add_into(target, source):
    apply(Write(accumulate=True), target, operand(source))


@functools.cache
def _add_kernel():
    return gc.Kernel(ADD_SHADER, name="add_by_kernel")


def add_by_kernel(target, source):
    _add_kernel()(target, source, groups=-(-target.size // 64), count=target.size)


def add_as_kernel_would(target, source):
    """Stands in for the Kernel where there is no device or no glslang, and takes what it takes."""
    for x in (target, operand(source)):
        require(x.dtype == np.float32 and x.info.is_dense and x.info.offset == 0)
    add_into(target, source)
