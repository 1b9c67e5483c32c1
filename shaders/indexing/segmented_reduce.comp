// One pass of a segmented tree reduction (reduce by key) along the middle axis, in place. A segment
// is a run of equal keys.
//
// Before the pass, the last element of a segment within each block of `span` elements holds the
// segment's total over that block. After it, the same is true of blocks FAN_IN times as long.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64 I32X2 U32X2
#include "common.glsl"
#include "combine.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint HOW = COMBINE_SUM;
layout(constant_id = 1) const uint FAN_IN = 2;

BLOCK(0, readonly, int, keys)
INOUT(1, totals)

// The totals are dense, in (outer, extent, inner), and `key_strides` has that order too.
layout(push_constant) uniform Arguments {
    uvec3 key_strides;
    uint count, extent, inner, span;
};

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
        total = combine(HOW, total, load_totals(n - (next - end) * inner));
    }
    store_totals(n, total);
}
