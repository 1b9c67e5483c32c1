// Copies rows, and pads each with `margin` zeros on both sides. A store to part of a 32-byte sector
// costs a GPU a read as well, so writing whole rows is faster than writing the margins apart.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint ITEMS = 1;  // vec4s of the target for each thread

INPUT(0, source)
OUTPUT(1, target)

// Axes are the column, row, plane and image. The target's columns count vec4s.
layout(push_constant) uniform Arguments {
    uvec4 shape;
    ivec4 source_strides, target_strides;
    uint vectors, source_width, margin, source_offset, target_offset;
};

void main() {
    uint first = group_index() * gl_WorkGroupSize.x * ITEMS + gl_LocalInvocationID.x;

    // All loads are issued before the first store, so that their latencies overlap.
    Bits4 data[ITEMS];
    uint destination[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint index = min(first + item * gl_WorkGroupSize.x, vectors - 1);
        uint row = index / shape.x, plane = row / shape.y;
        uvec4 position = uvec4(0, row % shape.y, plane % shape.z, plane / shape.z);
        uint start = source_offset + offset_of(position, source_strides), x = index % shape.x * 4;
        destination[item] = target_offset + offset_of(position, target_strides) + x;
        [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
            uint column = x + lane - margin;  // wraps in the left margin
            uvec2 bits = uvec2(0);
            if (column < source_width) bits = load_bits_source(start + column * source_strides.x);
            data[item].low[lane] = bits.x;
            data[item].high[lane] = bits.y;
        }
    }
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        if (first + item * gl_WorkGroupSize.x >= vectors) return;
        store_bits4_target(destination[item], data[item]);
    }
}
