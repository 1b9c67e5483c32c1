// Merge path. Merges the sorted rows x and y, and writes `kept` elements of the result, from rank
// `skip` on. A thread finds by binary search where its ITEMS outputs begin in each row.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint ITEMS = 4;

INPUT(2, x)
INPUT(3, x_indices)
INPUT(4, y)
INPUT(5, y_indices)

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset;
    uint x_offset, x_indices_offset, y_offset, y_indices_offset;
    uint x_count, y_count, skip, kept;
};

#include "keys.glsl"
#include "results.glsl"

Pair x_pair(uint at) {
    return Pair(key_of(load_bits_x(x_offset + at)), x_indices[x_indices_offset + at]);
}

Pair y_pair(uint at) {
    return Pair(key_of(load_bits_y(y_offset + at)), y_indices[y_indices_offset + at]);
}

void main() {
    uint first = skip + thread_index() * ITEMS, end = min(first + ITEMS, skip + kept);
    if (first >= end) return;

    // How many of the first `first` outputs come from x.
    uint from_x = first - min(first, y_count), most = min(first, x_count);
    while (from_x < most) {
        uint middle = (from_x + most) / 2;
        if (precedes(x_pair(middle), y_pair(first - 1 - middle))) {
            from_x = middle + 1;
        } else {
            most = middle;
        }
    }

    for (uint rank = first; rank < end; ++rank) {
        uint from_y = rank - from_x;
        if (from_y == y_count || (from_x < x_count && precedes(x_pair(from_x), y_pair(from_y)))) {
            store_result(rank - skip, load_bits_x(x_offset + from_x), x_pair(from_x).index);
            ++from_x;
        } else {
            store_result(rank - skip, load_bits_y(y_offset + from_y), y_pair(from_y).index);
        }
    }
}
