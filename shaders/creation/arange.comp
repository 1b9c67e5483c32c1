// arange (iota): result[n] = start + n * step.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64 I32X2 U32X2
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)

OUTPUT(0, result)

layout(push_constant) uniform Arguments {
    uvec2 start, step;  // the bits of two values
    uint count;
    int symbolic_start;  // a start that differs between calls; `start` is then 0
};

void main() {
    uint dtype = kind_of(result_DTYPE) << 8 | max(size_of(result_DTYPE), 4);
    uint n = thread_index();
    value first = symbolic_start != 0 ? from_int(symbolic_start) : from_bits(dtype, start);
    if (n < count) store_result(n, plus(first, times(from_int(int(n)), from_bits(dtype, step))));
}
