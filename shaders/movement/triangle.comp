// Copies the lower or the upper triangle of each matrix, and zeroes the rest unread.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const bool LOWER = true;
layout(constant_id = 1) const uint RANK = 2;
layout(constant_id = 2) const uint WIDTH = 1;  // the elements in a vector: 1 or 4
layout(constant_id = 3) const uint ITEMS = 1;  // vectors for each thread

INPUT(0, source)
OUTPUT(1, target)

// Axes are the column, the row, and up to two outer ones.
layout(push_constant) uniform Arguments {
    uvec4 shape;
    ivec4 source_strides, target_strides;
    int last_diagonal;
    uint vectors, source_offset, target_offset;
};

void main() {
    uint first = group_index() * gl_WorkGroupSize.x * ITEMS + gl_LocalInvocationID.x;

    // All loads are issued before the first store, so that their latencies overlap.
    Bits4 data[ITEMS];
    bvec4 kept[ITEMS];
    uint destination[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint vector = min(first + item * gl_WorkGroupSize.x, vectors - 1);
        uvec4 position = coordinates_of(vector * WIDTH, shape, RANK);
        ivec4 diagonals = int(position.x - position.y) + min(ivec4(0, 1, 2, 3), int(WIDTH) - 1);
        kept[item] = LOWER ? lessThanEqual(diagonals, ivec4(last_diagonal))
                           : greaterThanEqual(diagonals, ivec4(last_diagonal));
        destination[item] = target_offset + offset_of(position, target_strides);
        // A vector that is all zeroed loads the first one, from the cache, and so needs no branch.
        uint at = source_offset + (any(kept[item]) ? offset_of(position, source_strides) : 0);
        if (WIDTH == 4) {
            data[item] = load_bits4_source(at);
        } else {
            uvec2 bits = load_bits_source(at);
            data[item] = Bits4(bits.xxxx, bits.yyyy);
        }
    }
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        if (first + item * gl_WorkGroupSize.x >= vectors) return;
        uvec4 mask = -uvec4(kept[item]);
        Bits4 bits = Bits4(data[item].low & mask, data[item].high & mask);
        if (WIDTH == 4) store_bits4_target(destination[item], bits);
        if (WIDTH == 1) store_bits_target(destination[item], bits_at(bits, 0));
    }
}
