// A strided copy into a cache, which starts at a row that each sample has in `positions`. It uses
// vector loads and stores of WIDTH elements.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint RANK = 1;
layout(constant_id = 1) const uint WIDTH = 1;
layout(constant_id = 2) const uint ROW_AXIS = 0;
layout(constant_id = 3) const bool BY_SAMPLE = false;  // a position for each of the outermost axis

INPUT(0, source)
INPUT(1, positions)
OUTPUT(2, cache)
FAULTS(3)

// Axes run from the innermost outwards. Extents and strides count vectors; offsets, elements. The
// binding holds `bound_rows` of the cache, among which row 0 at position 0 would be `first_row`.
layout(push_constant) uniform Arguments {
    uint vectors, source_offset, positions_offset, cache_offset;
    uint last_position, bound_rows;
    int first_row;
    uint shape[8];
    int source_strides[8], cache_strides[8];
};

void main() {
    uint n = thread_index(), coordinate, row;
    if (n >= vectors) return;
    uvec2 at = uvec2(source_offset, cache_offset) / WIDTH;
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        uint outer = axis == RANK - 1 ? 0 : n / shape[axis];
        coordinate = n - outer * shape[axis];
        at += coordinate * uvec2(source_strides[axis], axis == ROW_AXIS ? 0 : cache_strides[axis]);
        if (axis == ROW_AXIS) row = first_row + coordinate;
        n = outer;
    }

    const uint bytes = WIDTH * size_of(source_DTYPE);
    uvec4 data = load_vector_source(bytes, at.x);
    uvec2 bits = load_bits_positions(positions_offset + (BY_SAMPLE ? coordinate : 0));
    uint position = index_from_bits(positions_DTYPE, bits);
    row += position;
    if (position > last_position) {
        report_fault();
    } else if (row < bound_rows) {
        store_vector_cache(bytes, at.y + row * cache_strides[ROW_AXIS], data);
    }
}
