// One pass of a segmented tree reduction (reduce by key) along the middle axis, in place. A segment
// is a run of equal keys.
//
// Before the pass, the last element of a segment within each block of `span` elements holds the
// segment's total over that block. After it, the same is true of blocks FAN_IN times as long.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64
#include "common.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 0) const uint REDUCTION = 0;
layout(constant_id = 1) const uint FAN_IN = 2;

const uint ADD = 0, MULTIPLY = 1, MAX = 2, MIN = 3;

BLOCK(0, readonly, int, keys)
INOUT(1, totals)

// The totals are dense, in (outer, extent, inner), and `key_strides` has that order too.
layout(push_constant) uniform Arguments {
    uvec3 key_strides;
    uint count, extent, inner, span;
};

value combined(value a, value b) {
    if (REDUCTION == ADD) return a + b;
    if (REDUCTION == MULTIPLY) return a * b;
#if VALUE_IS_FLOAT
    if (isnan(a)) return a;
#endif
    return (REDUCTION == MAX ? a > b : a < b) ? a : b;
}

void main() {
    uint n = thread_index();
    if (n >= count) return;
    uint row = n / inner, position = row % extent;
    uint first_key = row / extent * key_strides.x + n % inner * key_strides.z;
    int key = keys[first_key + position * key_strides.y];

    uint block = span * FAN_IN, next = position + 1;
    if (next < extent && next % block != 0 && keys[first_key + next * key_strides.y] == key) return;

    value total = load_totals(n);
    for (uint end = position - position % span; end % block != 0; end -= span) {
        if (keys[first_key + (end - 1) * key_strides.y] != key) break;
        total = combined(load_totals(n - (next - end) * inner), total);
    }
    store_totals(n, total);
}
