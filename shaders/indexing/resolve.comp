// Checks tuples of indices and turns each into one row number. It either writes that down, or has
// the tuple CLAIM the row, which the last of the tuples that name it wins.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 0) const uint COMPONENTS = 1;
layout(constant_id = 1) const bool CLAIM = false;

INPUT(0, indices)
BLOCK(1, READ_WRITE, int, target)
FAULTS(2)

// To claim, the tuples form (outer, steps, inner) and the target (outer, rows, inner). The bindings
// hold `tuples` from `first_tuple` on, and `places` from `first_place` on.
layout(push_constant) uniform Arguments {
    uint tuples, first_tuple, places, first_place, indices_offset, target_offset;
    uint steps, rows, inner;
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

    if (CLAIM) {
        uint line = (first_tuple + tuple) / inner, column = (first_tuple + tuple) % inner;
        uint place = (line / steps * rows + row) * inner + column - first_place;
        if (valid && place < places) atomicMax(target[target_offset + place], int(line % steps));
    } else {
        target[target_offset + tuple] = valid ? int(row) : 0;
    }
}
