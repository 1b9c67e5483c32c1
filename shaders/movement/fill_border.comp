// Writes the frame around each plane, corners too. One thread for each element of a frame.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 0) const bool REPLICATE = false;

INOUT(0, planes)

// Positions are (x, y) in a plane with its frame. The planes form up to two axes, inner first.
layout(push_constant) uniform Arguments {
    uvec2 outer_size, inner_corner, inner_size, fill_bits;
    ivec2 strides, plane_strides;
    uint inner_planes, count, planes_offset;
};

// A frame's elements are counted through the rows above and below, then beside each inner row.
uvec2 frame_position(uint n) {
    uvec2 margin = outer_size - inner_size;
    if (n < margin.y * outer_size.x) {
        uint y = n / outer_size.x;
        return uvec2(n % outer_size.x, y < inner_corner.y ? y : y + inner_size.y);
    }
    n -= margin.y * outer_size.x;
    uint x = n % margin.x;
    return uvec2(x < inner_corner.x ? x : x + inner_size.x, inner_corner.y + n / margin.x);
}

uint offset_of(uvec2 position, ivec2 steps) { return position.x * steps.x + position.y * steps.y; }

void main() {
    uint n = thread_index();
    if (n >= count) return;
    uint frame = outer_size.x * outer_size.y - inner_size.x * inner_size.y, plane = n / frame;
    uint base = planes_offset +
                offset_of(uvec2(plane % inner_planes, plane / inner_planes), plane_strides);
    uvec2 position = frame_position(n % frame), bits = fill_bits;
    if (REPLICATE) {
        uvec2 nearest = clamp(position, inner_corner, inner_corner + inner_size - 1);
        bits = load_bits_planes(base + offset_of(nearest, strides));
    }
    store_bits_planes(base + offset_of(position, strides), bits);
}
