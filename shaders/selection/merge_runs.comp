// Merges pairs of sorted runs, one from x and one from y, and writes `kept` entries of each result,
// from rank `skip` on. Each thread finds by bisection where its ITEMS entries begin in the two.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 0) const uint ITEMS = 4;

INPUT(2, x)
INPUT(3, x_indices)
INPUT(4, y)
INPUT(5, y_indices)

// On both sides, rows are `x_extent` apart, and a row's pairs 2 * `run`. The last may be shorter.
layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset;
    uint x_offset, x_indices_offset, y_offset, y_indices_offset;
    uint rows, x_extent, y_extent, run, skip, kept, result_extent;
};

#include "entries.glsl"

Entry x_entry(uint at) {
    return Entry(key_of(load_bits_x(x_offset + at)), x_indices[x_indices_offset + at]);
}

Entry y_entry(uint at) {
    return Entry(key_of(load_bits_y(y_offset + at)), y_indices[y_indices_offset + at]);
}

void main() {
    uint pair_threads = ceil_div(kept, ITEMS), pairs = ceil_div(x_extent, 2 * run);
    uint task = thread_index() / pair_threads, row = task / pairs, pair = task % pairs;
    uint begin = pair * 2 * run, start = row * x_extent + begin;
    uint x_count = min(run, x_extent - begin), y_count = min(run, y_extent - min(begin, y_extent));
    uint first = skip + thread_index() % pair_threads * ITEMS;
    uint end = min(first + ITEMS, min(skip + kept, x_count + y_count));
    if (row >= rows || first >= end) return;

    // How many of the first `first` entries come from x.
    uint from_x = first - min(first, y_count), most = min(first, x_count);
    while (from_x < most) {
        uint middle = (from_x + most) / 2;
        if (precedes(x_entry(start + middle), y_entry(start + first - 1 - middle))) {
            from_x = middle + 1;
        } else {
            most = middle;
        }
    }

    for (uint rank = first; rank < end; ++rank) {
        uint from_y = rank - from_x, i = start + from_x, j = start + from_y;
        uint at = row * result_extent + pair * kept + rank - skip;
        if (from_y == y_count || (from_x < x_count && precedes(x_entry(i), y_entry(j)))) {
            store_result(at, load_bits_x(x_offset + i), x_entry(i).index);
            ++from_x;
        } else {
            store_result(at, load_bits_y(y_offset + j), y_entry(j).index);
        }
    }
}
