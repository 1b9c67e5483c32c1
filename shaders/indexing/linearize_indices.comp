// Bounds-checks tuples of indices, and turns each into a linear row index, which it stores.
//
// With LAST_WRITER it builds the inverse map instead, for a deterministic scatter: an atomic max
// leaves in each row the position of the last tuple that points to it.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint COMPONENTS = 1;
layout(constant_id = 1) const bool LAST_WRITER = false;

INPUT(0, indices)
BLOCK(1, READ_WRITE, int, target)
FAULTS(2)

// With LAST_WRITER, the tuples form (outer, updates, inner) and the target (outer, rows, inner).
// The bindings hold `tuples` from `first_tuple` on, and `slots` from `first_slot` on.
layout(push_constant) uniform Arguments {
    uint tuples, first_tuple, slots, first_slot, indices_offset, target_offset;
    uint updates, rows, inner;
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

    if (LAST_WRITER) {
        uint update = (first_tuple + tuple) / inner, column = (first_tuple + tuple) % inner;
        uint slot = (update / updates * rows + row) * inner + column - first_slot;
        if (valid && slot < slots) atomicMax(target[target_offset + slot], int(update % updates));
    } else {
        target[target_offset + tuple] = valid ? int(row) : 0;
    }
}
