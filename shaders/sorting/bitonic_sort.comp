// Bitonic sort of short rows, in shared memory. Each is padded to `run`, a power of two, and a
// workgroup takes as many as make CAPACITY elements.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint CAPACITY = 1024;

INPUT(2, x)

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint rows, extent, run, k;
};

#include "keys.glsl"
#include "results.glsl"
#include "bitonic.glsl"

uint row_of(uint slot) { return (group_index() * CAPACITY + slot) >> findLSB(run); }

void main() {
    for (uint slot = local_index(); slot < CAPACITY; slot += THREADS) {
        uint row = row_of(slot);
        Pair pair = Pair(WORST_KEY, slot & (run - 1));
        if (row < rows && pair.index < extent) {
            pair.key = key_of(load_bits_x(x_offset + row * extent + pair.index));
        }
        put_pair(slot, pair);
    }
    bitonic_sort(CAPACITY, run);
    for (uint slot = local_index(); slot < CAPACITY; slot += THREADS) {
        uint row = row_of(slot), rank = slot & (run - 1), index = get_pair(slot).index;
        if (row < rows && rank < k) {
            store_result(row * k + rank, load_bits_x(x_offset + row * extent + index), index);
        }
    }
}
