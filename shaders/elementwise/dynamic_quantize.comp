// Quantizes floats to uint8 over their own range, zero included.
//
// Every workgroup finds the whole range in `extremes`, and then quantizes its share of `x`. For a
// small tensor, `extremes` is `x` itself, which saves a dispatch and its barrier. For a large one,
// a first dispatch with PARTIAL has left there the range of each workgroup's share.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "rows.glsl"
#include "math/exact.glsl"

layout(constant_id = 0) const bool PARTIAL = false;
layout(constant_id = 1) const uint LOADS = 1;

INPUT(0, x)
INPUT(1, extremes)
OUTPUT(2, partial_extremes)
OUTPUT(3, y)
OUTPUT(4, scale)
OUTPUT(5, zero_point)

layout(push_constant) uniform Arguments {
    uint x_count, extremes_count, groups;
};

const float HIGHEST_LEVEL = 255;

// The least and the greatest of zero and of each `stride`-th vec4 from `first` on.
vec2 find_range(uint first, uint stride) {
    uint vectors = extremes_count / 4;
    float tail = first < extremes_count % 4 ? load_extremes(4 * vectors + first) : 0;
    vec4 low = vec4(tail), high = low;
    for (uint i = first; i < vectors; i += LOADS * stride) {
        vec4 loaded[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            loaded[n] = load4_extremes(4 * min(i + n * stride, vectors - 1));
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            low = combine(COMBINE_MIN, low, loaded[n]);
            high = combine(COMBINE_MAX, high, loaded[n]);
        }
    }
    float least = combine(COMBINE_MIN, combine_components(COMBINE_MIN, low), 0.0);
    float greatest = combine(COMBINE_MAX, combine_components(COMBINE_MAX, high), 0.0);
    return vec2(combine_row(COMBINE_MIN, least), combine_row(COMBINE_MAX, greatest));
}

// NaN gives the lowest level.
float level_of(float element, float step, float zero) {
    precise float level = round_to_even(quotient(element, step)) + zero;
    return level > 0 ? min(level, HIGHEST_LEVEL) : 0;
}

void main() {
    if (group_index() >= groups) return;
    uint thread = group_index() * THREADS + local_index(), threads = groups * THREADS;
    vec2 range = find_range(PARTIAL ? thread : local_index(), PARTIAL ? threads : THREADS);
    if (PARTIAL) {
        uvec4 words = floatBitsToUint(range).xyxy;
        if (local_index() == 0) store_vector_partial_extremes(8, group_index(), words);
        return;
    }

    precise float span = range.y - range.x;
    float step = span == 0 ? 1 : quotient(span, HIGHEST_LEVEL), zero = level_of(-range.x, step, 0);
    if (thread == 0) {
        store_scale(0, step);
        store_zero_point(0, zero);
    }
    for (uint i = 4 * thread; i + 4 <= x_count; i += 4 * threads) {
        vec4 levels = load4_x(i);
        [[unroll]] for (uint n = 0; n < 4; ++n) levels[n] = level_of(levels[n], step, zero);
        store4_y(i, levels);
    }
    uint last = x_count / 4 * 4 + thread;
    if (last < x_count) store_y(last, level_of(load_x(last), step, zero));
}
