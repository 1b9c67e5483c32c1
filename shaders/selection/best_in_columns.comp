// The best element of each segment of the middle axis of (planes, extent, columns). A thread walks
// down one column, or down four where they are aligned.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 1) const uint LOADS = 4;  // that a thread has in flight
layout(constant_id = 2) const bool HAS_ORIGINS = false;

INPUT(2, x)
INPUT(3, origins)  // where x holds earlier winners: the index that each had at first

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint planes, extent, columns, segment, segments;
};

#include "entries.glsl"

const uint WIDTH = ALIGNED ? 4 : 1;

Bits4 load_columns(uint at) {
    if (ALIGNED) return load_bits4_x(x_offset + at);
    uvec2 bits = load_bits_x(x_offset + at);
    return Bits4(bits.xxxx, bits.yyyy);
}

void main() {
    uint first = thread_index() * WIDTH;
    uint task = first / columns, plane = task / segments;
    if (plane >= planes) return;
    uint top = plane * extent * columns + first % columns;
    uint begin = task % segments * segment, end = min(begin + segment, extent);

    Entry best[WIDTH];
    [[unroll]] for (uint lane = 0; lane < WIDTH; ++lane) best[lane] = Entry(WORST_KEY, begin);
    for (uint at = begin; at < end; at += LOADS) {
        Bits4 loaded[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            loaded[n] = load_columns(top + min(at + n, end - 1) * columns);
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            [[unroll]] for (uint lane = 0; lane < WIDTH; ++lane) {
                uvec2 key = key_of(bits_at(loaded[n], lane));
                if (exceeds(key, best[lane].key)) best[lane] = Entry(key, at + n);
            }
        }
    }

    Bits4 winners, numbers;
    [[unroll]] for (uint lane = 0; lane < WIDTH; ++lane) {
        uint source = top + best[lane].index * columns + lane;
        uint index = HAS_ORIGINS ? origins[source] : best[lane].index;
        uvec2 bits = load_bits_x(x_offset + source);
        if (!ALIGNED) store_result(first, bits, index);
        set_lane(winners, lane, bits);
        set_lane(numbers, lane, index_bits(first_index + index));
    }
    if (ALIGNED && HAS_VALUES) store_bits4_values(values_offset + first, winners);
    if (ALIGNED && HAS_INDICES) store_bits4_indices(indices_offset + first, numbers);
}
