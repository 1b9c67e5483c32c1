// Bitonic sort in shared memory. Sorts each run of `run` elements of each row, and writes the best
// `kept` of it. A workgroup takes as many runs as make CAPACITY elements.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint CAPACITY = 2048;

INPUT(2, x)

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint rows, extent, run, kept, result_extent;
};

#include "keys.glsl"
#include "bitonic.glsl"

struct Place {
    uint row, run_number, rank;
};

Place locate(uint slot) {
    uint task = group_index() * (CAPACITY / run) + slot / run, runs = ceil_div(extent, run);
    return Place(task / runs, task % runs, slot % run);
}

void main() {
    for (uint slot = local_index(); slot < CAPACITY; slot += THREADS) {
        Place place = locate(slot);
        Pair pair = Pair(WORST_KEY, place.run_number * run + place.rank);
        if (place.row < rows && pair.index < extent) {
            pair.key = key_of(load_bits_x(x_offset + place.row * extent + pair.index));
        }
        put_pair(slot, pair);
    }
    bitonic_sort(CAPACITY, run);
    for (uint slot = local_index(); slot < CAPACITY; slot += THREADS) {
        Place place = locate(slot);
        uint index = get_pair(slot).index;
        if (place.row < rows && index < extent && place.rank < kept) {
            store_result(place.row * result_extent + place.run_number * kept + place.rank,
                         load_bits_x(x_offset + place.row * extent + index), index);
        }
    }
}
