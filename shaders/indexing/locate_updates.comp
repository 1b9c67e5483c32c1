// Bounds-checks the indices of a scatter along the middle axis, and gives each update a key: the
// position of its place in the dense target, shifted left. An index out of range gets the key 1.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint ITEMS = 1;  // updates for each thread

INPUT(0, indices)  // dense, in (outer, updates, inner)
BLOCK(1, writeonly, uint, keys)
FAULTS(2)

layout(push_constant) uniform Arguments {
    uint count, updates, rows, inner, shift;
};

void main() {
    uint first = group_index() * gl_WorkGroupSize.x * ITEMS + gl_LocalInvocationID.x;
    uvec2 bits[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        bits[item] = load_bits_indices(min(first + item * gl_WorkGroupSize.x, count - 1));
    }
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint n = first + item * gl_WorkGroupSize.x;
        int index = index_from_bits(indices_DTYPE, bits[item]);
        uint row = index < 0 ? index + rows : index;
        if (row >= rows) report_fault();
        uint place = (n / (updates * inner) * rows + row) * inner + n % inner;
        if (n < count) keys[n] = row < rows ? place << shift : 1;
    }
}
