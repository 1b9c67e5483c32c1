// Bounds-checks tuples of indices, and turns each into a linear row index, which it stores.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint COMPONENTS = 1;

INPUT(0, indices)
BLOCK(1, writeonly, int, target)
FAULTS(2)

layout(push_constant) uniform Arguments {
    uint tuples, indices_offset, target_offset;
    uint extents[8];
};

void main() {
    uint tuple = thread_index();
    if (tuple >= tuples) return;

    uint row = 0;
    bool valid = true;
    [[unroll]] for (uint n = 0; n < COMPONENTS; ++n) {
        uvec2 bits = load_bits_indices(indices_offset + tuple * COMPONENTS + n);
        int index = index_from_bits(indices_DTYPE, bits);
        uint position = index < 0 ? index + extents[n] : index;
        valid = valid && position < extents[n];
        row = row * extents[n] + position;
    }
    if (!valid) report_fault();
    target[target_offset + tuple] = valid ? int(row) : 0;
}
