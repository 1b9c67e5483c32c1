// Strided copy between any two layouts, with vector loads and stores of WIDTH elements.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint RANK = 1;
layout(constant_id = 1) const uint WIDTH = 1;
layout(constant_id = 2) const uint ITEMS = 1;  // vectors for each thread

INPUT(0, source)
OUTPUT(1, target)

// Axes run from the innermost outwards. Extents and strides count vectors; offsets, elements.
layout(push_constant) uniform Arguments {
    uint vectors, source_offset, target_offset;
    uint shape[8];
    int source_strides[8], target_strides[8];
};

// The offsets of a vector in the source and in the target.
uvec2 locate(uint n) {
    uvec2 position = uvec2(source_offset, target_offset) / WIDTH;
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        uint outer = axis == RANK - 1 ? 0 : n / shape[axis];
        position += (n - outer * shape[axis]) * uvec2(source_strides[axis], target_strides[axis]);
        n = outer;
    }
    return position;
}

void main() {
    const uint bytes = WIDTH * size_of(source_DTYPE);
    uint first = group_index() * gl_WorkGroupSize.x * ITEMS + gl_LocalInvocationID.x;

    // All loads are issued before the first store, so that their latencies overlap.
    uvec4 data[ITEMS];
    uint destination[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uvec2 position = locate(min(first + item * gl_WorkGroupSize.x, vectors - 1));
        data[item] = load_vector_source(bytes, position.x);
        destination[item] = position.y;
    }
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        if (first + item * gl_WorkGroupSize.x >= vectors) return;
        store_vector_target(bytes, destination[item], data[item]);
    }
}
