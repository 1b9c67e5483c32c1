// Writes the border around each plane, corners too, with one thread for each border element.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const bool REPLICATE = false;

INOUT(0, planes)

// Positions are (x, y) in a plane with its border. The planes form up to two axes, inner first.
layout(push_constant) uniform Arguments {
    uvec2 outer_size, inner_corner, inner_size, fill_bits;
    ivec2 strides, plane_strides;
    uint inner_planes, count, planes_offset;
};

// Border elements are numbered through the top and bottom rows first, then through the sides.
uvec2 border_position(uint n) {
    uvec2 margin = outer_size - inner_size;
    if (n < margin.y * outer_size.x) {
        uint y = n / outer_size.x;
        return uvec2(n % outer_size.x, y < inner_corner.y ? y : y + inner_size.y);
    }
    n -= margin.y * outer_size.x;
    uint x = n % margin.x;
    return uvec2(x < inner_corner.x ? x : x + inner_size.x, inner_corner.y + n / margin.x);
}

uint offset_of(uvec2 at, ivec2 strides) { return at.x * strides.x + at.y * strides.y; }

void main() {
    uint n = thread_index();
    if (n >= count) return;
    uint per_plane = outer_size.x * outer_size.y - inner_size.x * inner_size.y;
    uint plane = n / per_plane;
    uint base = planes_offset +
                offset_of(uvec2(plane % inner_planes, plane / inner_planes), plane_strides);
    uvec2 position = border_position(n % per_plane), bits = fill_bits;
    if (REPLICATE) {
        uvec2 nearest = clamp(position, inner_corner, inner_corner + inner_size - 1);
        bits = load_bits_planes(base + offset_of(nearest, strides));
    }
    store_bits_planes(base + offset_of(position, strides), bits);
}
