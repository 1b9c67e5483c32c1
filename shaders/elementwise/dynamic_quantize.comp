// Quantizes floats to uint8 over their own range, zero included.
//
// Every workgroup finds the whole range in `extremes`, and then its first WORKERS threads quantize
// its share of `x`. For a small tensor, `extremes` is `x` itself, which saves a dispatch and its
// barrier. For a large one, a first dispatch with PARTIAL has left there the range of each share.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "math/exact.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 1;
layout(constant_id = 1) const uint WORKERS = 1;
layout(constant_id = 2) const uint LOADS = 1;
layout(constant_id = 3) const bool PARTIAL = false;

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

// Floats are compared by their bits. As uints, the greatest is the most negative, and as ints the
// most positive. A NaN of either sign beats every number, at no cost.
shared uint lowest;
shared int highest;

// Of zero and of each `stride`-th vec4 from `first` on.
void find_range(uint first, uint stride) {
    if (local_index() == 0) lowest = SIGN_BIT, highest = 0;
    uint vectors = extremes_count / 4;
    uint tail = first < extremes_count % 4 ? extremes[4 * vectors + first] : 0;
    uint low = tail;
    int high = int(tail);
    [[dont_unroll]] for (uint i = first; i < vectors; i += LOADS * stride) {
        uvec4 loaded[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            loaded[n] = load_vector_extremes(16, min(i + n * stride, vectors - 1));
        }
        [[unroll]] for (uint n = 0; n < 4 * LOADS; ++n) {
            low = max(low, loaded[n / 4][n % 4]);
            high = max(high, int(loaded[n / 4][n % 4]));
        }
    }
    barrier();
#if SUBGROUPS
    low = subgroupMax(low), high = subgroupMax(high);
    if (subgroupElect())
#endif
    {
        atomicMax(lowest, low);
        atomicMax(highest, high);
    }
    barrier();
}

// NaN gives the lowest level.
float level_of(float element, float step, float zero) {
    // No ratio passes 255, so a product rounds as the exact quotient does, unless it is near a tie.
    float estimate = element * (1 / step), ratio = roundEven(estimate);
    [[dont_flatten]] if (!(abs(estimate - ratio) < 0.4995)) {
        ratio = round_to_even(quotient(element, step));
    }
    return ratio + zero > 0 ? min(ratio + zero, HIGHEST_LEVEL) : 0;
}

void main() {
    if (group_index() >= groups) return;
    if (PARTIAL) {
        find_range(group_index() * THREADS + local_index(), groups * THREADS);
        uvec4 range = uvec4(lowest, highest, 0, 0);
        if (local_index() == 0) store_vector_partial_extremes(8, group_index(), range);
        return;
    }
    uint worker = group_index() * WORKERS + local_index(), vectors = x_count / 4;
    bool works = local_index() < WORKERS;
    vec4 elements = works && worker < vectors ? load4_x(4 * worker) : vec4(0);
    find_range(local_index(), THREADS);
    if (!works) return;

    precise float low = uintBitsToFloat(lowest), span = intBitsToFloat(highest) - low;
    float step = span == 0 ? 1 : quotient(span, HIGHEST_LEVEL), zero = level_of(-low, step, 0);
    if (worker == 0) {
        store_scale(0, step);
        store_zero_point(0, zero);
    }
    [[dont_unroll]] for (uint i = worker; i < vectors; i += groups * WORKERS) {
        vec4 levels = elements;
        if (i + groups * WORKERS < vectors) elements = load4_x(4 * (i + groups * WORKERS));
        [[unroll]] for (uint n = 0; n < 4; ++n) levels[n] = level_of(levels[n], step, zero);
        store4_y(4 * i, levels);
    }
    uint last = 4 * vectors + worker;
    if (last < x_count) store_y(last, level_of(load_x(last), step, zero));
}
