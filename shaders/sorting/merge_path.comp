// Merge path. Merges each sorted run of x with one of y, and writes `kept` elements of the result,
// from rank `skip` on. A thread finds by binary search where its ITEMS outputs begin in each run.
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

// In both x and y, rows are `x_extent` apart and runs 2 * `run`. A row's last run may be shorter.
layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset;
    uint x_offset, x_indices_offset, y_offset, y_indices_offset;
    uint rows, x_extent, y_extent, run, skip, kept, result_extent;
};

#include "keys.glsl"

Pair x_pair(uint at) {
    return Pair(key_of(load_bits_x(x_offset + at)), x_indices[x_indices_offset + at]);
}

Pair y_pair(uint at) {
    return Pair(key_of(load_bits_y(y_offset + at)), y_indices[y_indices_offset + at]);
}

void main() {
    uint merge_threads = ceil_div(kept, ITEMS), merges = ceil_div(x_extent, 2 * run);
    uint task = thread_index() / merge_threads, row = task / merges, merge = task % merges;
    uint begin = merge * 2 * run, start = row * x_extent + begin;
    uint x_count = min(run, x_extent - begin), y_count = min(run, y_extent - min(begin, y_extent));
    uint first = skip + thread_index() % merge_threads * ITEMS;
    uint end = min(first + ITEMS, min(skip + kept, x_count + y_count));
    if (row >= rows || first >= end) return;

    // How many of the first `first` outputs come from x.
    uint from_x = first - min(first, y_count), most = min(first, x_count);
    while (from_x < most) {
        uint middle = (from_x + most) / 2;
        if (precedes(x_pair(start + middle), y_pair(start + first - 1 - middle))) {
            from_x = middle + 1;
        } else {
            most = middle;
        }
    }

    for (uint rank = first; rank < end; ++rank) {
        uint from_y = rank - from_x, i = start + from_x, j = start + from_y;
        uint at = row * result_extent + merge * kept + rank - skip;
        if (from_y == y_count || (from_x < x_count && precedes(x_pair(i), y_pair(j)))) {
            store_result(at, load_bits_x(x_offset + i), x_pair(i).index);
            ++from_x;
        } else {
            store_result(at, load_bits_y(y_offset + j), y_pair(j).index);
        }
    }
}
