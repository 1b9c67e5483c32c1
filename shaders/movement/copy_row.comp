// Dynamic slice in a loop: copies one contiguous row, in vectors of WIDTH elements. The iteration
// picks the row of the source (a scanned input) or of the target (a stacked output).
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint WIDTH = 1;

INPUT(0, source)
OUTPUT(1, target)

// Offsets count elements. Strides count vectors, and are 0 on the side that has only one row.
layout(push_constant) uniform Arguments {
    uint vectors, iteration, source_offset, target_offset;
    int source_stride, target_stride;
};

void main() {
    const uint bytes = WIDTH * size_of(source_DTYPE);
    uint n = thread_index();
    if (n >= vectors) return;
    uvec2 row = uvec2(source_offset, target_offset) / WIDTH;
    row += iteration * uvec2(source_stride, target_stride);
    store_vector_target(bytes, row.y + n, load_vector_source(bytes, row.x + n));
}
