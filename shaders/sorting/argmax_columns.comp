// Strided argmax or argmin, of each segment of the middle axis of (planes, extent, columns).
// A thread walks down one column, or down four with vec4 loads.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 1) const uint LOADS = 4;  // that a thread has in flight
layout(constant_id = 2) const bool HAS_X_INDICES = false;

INPUT(2, x)
INPUT(3, x_indices)  // if x holds an earlier pass's results: their indices in the input

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint planes, extent, columns, segment, segments;
};

#include "keys.glsl"
#include "results.glsl"

const uint WIDTH = VECTORIZED ? 4 : 1;

Bits4 load_columns(uint at) {
    if (VECTORIZED) return load_bits4_x(x_offset + at);
    uvec2 bits = load_bits_x(x_offset + at);
    return Bits4(bits.xxxx, bits.yyyy);
}

void main() {
    uint first = thread_index() * WIDTH;
    uint task = first / columns, plane = task / segments;
    if (plane >= planes) return;
    uint top = plane * extent * columns + first % columns;
    uint begin = task % segments * segment, end = min(begin + segment, extent);

    Pair best[WIDTH];
    [[unroll]] for (uint component = 0; component < WIDTH; ++component) {
        best[component] = Pair(WORST_KEY, begin);
    }
    for (uint at = begin; at < end; at += LOADS) {
        Bits4 loaded[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            loaded[n] = load_columns(top + min(at + n, end - 1) * columns);
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            [[unroll]] for (uint component = 0; component < WIDTH; ++component) {
                uvec2 key = key_of(bits_at(loaded[n], component));
                if (exceeds(key, best[component].key)) best[component] = Pair(key, at + n);
            }
        }
    }

    Bits4 best_values, best_indices;
    [[unroll]] for (uint component = 0; component < WIDTH; ++component) {
        uint source = top + best[component].index * columns + component;
        uint index = HAS_X_INDICES ? x_indices[source] : best[component].index;
        uvec2 bits = load_bits_x(x_offset + source);
        if (!VECTORIZED) store_result(first, bits, index);
        set_component(best_values, component, bits);
        set_component(best_indices, component, index_bits(first_index + index));
    }
    if (VECTORIZED && HAS_VALUES) store_bits4_values(values_offset + first, best_values);
    if (VECTORIZED && HAS_INDICES) store_bits4_indices(indices_offset + first, best_indices);
}
