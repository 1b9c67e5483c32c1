// Merges the parts of an attention whose keys were split. THREADS_PER_ROW threads take four columns
// of the result. `parts` is (queries of all heads, VALUE_VECTORS + 1, PARTS) vectors: the weighted
// sums, and last each part's maximum score and sum of weights.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "rows.glsl"
#include "softmax_total.glsl"

layout(constant_id = 0) const uint VALUE_VECTORS = 16;
layout(constant_id = 1) const uint PARTS = 1;

INPUT(0, parts)
OUTPUT(1, result)

// The strides are by query, inner and outer axis of the heads.
layout(push_constant) uniform Arguments {
    ivec3 result_strides;
    uint result_offset, vectors, queries, inner_heads;
};

const uint THREAD_PARTS = PARTS / THREADS_PER_ROW;

void main() {
    uint index = min(row_index(), vectors - 1);
    uint row = index / VALUE_VECTORS, vector = index % VALUE_VECTORS;
    vec4 sums[THREAD_PARTS];
    vec2 softmax[THREAD_PARTS];
    float maximum = LOWEST;
    [[unroll]] for (uint n = 0; n < THREAD_PARTS; ++n) {
        uint first = row * (VALUE_VECTORS + 1) * PARTS + n * THREADS_PER_ROW + thread_in_row();
        sums[n] = load4_parts((first + vector * PARTS) * 4);
        softmax[n] = load4_parts((first + VALUE_VECTORS * PARTS) * 4).xy;
        maximum = max(maximum, softmax[n].x);
    }
    maximum = combine_row(COMBINE_MAX, maximum);

    vec4 sum = vec4(0);
    float total = 0;
    [[unroll]] for (uint n = 0; n < THREAD_PARTS; ++n) {
        float rescale = weight_of(softmax[n].x, maximum);
        sum += rescale * sums[n];
        total += rescale * softmax[n].y;
    }
    total = combine_row(COMBINE_SUM, total);
    [[unroll]] for (uint n = 0; n < 4; ++n) sum[n] = combine_row(COMBINE_SUM, sum[n]);

    if (thread_in_row() == 0 && row_index() < vectors) {
        uint head = row / queries;
        uvec4 position = uvec4(row % queries, head % inner_heads, head / inner_heads, 0);
        uint start = result_offset + offset_of(position, ivec4(result_strides, 0));
        store4_result(start + vector * 4, normalized(sum, total));
    }
}
