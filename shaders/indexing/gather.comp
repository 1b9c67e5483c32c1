// Gather: a strided copy in which an index picks the table's row. It uses vector loads and stores
// of WIDTH elements.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint RANK = 1;
layout(constant_id = 1) const uint WIDTH = 1;
layout(constant_id = 2) const uint ITEMS = 1;  // vectors for each thread
layout(constant_id = 3) const bool HAS_DEFAULT = false;

INPUT(0, table)
INPUT(1, indices)
INPUT(2, defaults)  // for an index of -1; it has the target's strides, and may be the target
OUTPUT(3, target)
FAULTS(4)

// Axes run from the innermost outwards. Extents and strides count vectors; offsets, elements.
// Of the indexed axis's `rows`, the binding holds `bound_rows` from `first_row` on.
layout(push_constant) uniform Arguments {
    uint vectors, table_offset, indices_offset, defaults_offset, target_offset;
    uint rows, first_row, bound_rows;
    int row_stride;
    uint shape[5];
    int table_strides[5], indices_strides[5], target_strides[5];
};

// The offsets of a vector in the table's first bound row and in the indices, and from the target's
// first vector.
uvec3 locate(uint n) {
    uvec3 position = uvec3(table_offset / WIDTH, indices_offset, 0);
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        uint outer = axis == RANK - 1 ? 0 : n / shape[axis];
        uvec3 strides = uvec3(table_strides[axis], indices_strides[axis], target_strides[axis]);
        position += (n - outer * shape[axis]) * strides;
        n = outer;
    }
    return position;
}

void main() {
    const uint bytes = WIDTH * size_of(table_DTYPE);
    uint first = group_index() * gl_WorkGroupSize.x * ITEMS + gl_LocalInvocationID.x;

    // All loads are issued before the first store, so that their latencies overlap.
    uvec4 data[ITEMS];
    uint destination[ITEMS];
    bool bound[ITEMS], faulty = false;
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint n = first + item * gl_WorkGroupSize.x;
        uvec3 position = locate(min(n, vectors - 1));
        int index = index_from_bits(indices_DTYPE, load_bits_indices(position.y));
        uint row = index < 0 ? index + rows : index;
        faulty = faulty || row >= rows;
        row -= first_row;
        bool is_default = HAS_DEFAULT && index < 0 && n < vectors;
        bound[item] = n < vectors && (is_default || row < bound_rows);
        uint source = position.x + (row < bound_rows ? row : 0) * row_stride;
        data[item] = is_default ? load_vector_defaults(bytes, defaults_offset / WIDTH + position.z)
                                : load_vector_table(bytes, source);
        destination[item] = target_offset / WIDTH + position.z;
    }
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        if (bound[item]) store_vector_target(bytes, destination[item], data[item]);
    }
    if (faulty && !HAS_DEFAULT) report_fault();
}
