// The reduction pass of a split-K GEMM, fused with the layer norm or RMS norm of its result. A
// workgroup takes one row, and stores it both before and after the norm.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "rows.glsl"
#include "gemm.glsl"
#include "split_k.glsl"

layout(constant_id = 80) const uint ITEMS = 1;  // vec4s for each thread
layout(constant_id = 81) const bool CENTRED = true;
layout(constant_id = 82) const uint PARAMETERS = 0;  // none, the weight, or the weight and the bias
layout(constant_id = 83) const float EPSILON = 0;

INPUT(6, weight)
INPUT(7, bias)
OUTPUT(8, normalized)  // dense

#define EACH_ITEM [[unroll]] for (uint item = 0; item < ITEMS; ++item)

uint column_of(uint item) { return (item * THREADS + thread_in_row()) * 4; }

float mean_of(vec4 held[ITEMS]) {
    float total = 0;
    EACH_ITEM total += column_of(item) < N ? combine_components(COMBINE_SUM, held[item]) : 0;
    return combine_row(COMBINE_SUM, total) / N;
}

// The norm reads what `c` holds.
float as_stored(float x) {
    if (c_DTYPE == FLOAT16_DTYPE) return float_from_bits(c_DTYPE, half_bits(x));
    return float_from_bits(c_DTYPE, float_to_bits(c_DTYPE, x));
}

void main() {
    uint m = group_index();
    if (m >= M) return;
    select_batch(0);
    tile.k_end = K;
    vec4 held[ITEMS], weights[ITEMS], biases[ITEMS];
    EACH_ITEM {
        uint n = min(column_of(item), N - 4);
        weights[item] = PARAMETERS > 0 ? load4_weight(n) : vec4(1);
        biases[item] = PARAMETERS > 1 ? load4_bias(n) : vec4(-0.0);
        EpilogueInputs inputs = load_epilogue(m, n);
        held[item] = apply_epilogue(sum_of_splits(m, n), inputs);
    }
    EACH_ITEM {
        store_vec4(m, column_of(item), held[item]);
        [[unroll]] for (uint n = 0; n < 4; ++n) held[item][n] = as_stored(held[item][n]);
    }
    // The second pass removes the first mean's rounding error, which matters far from zero.
    [[unroll]] for (uint pass = 0; CENTRED && pass < 2; ++pass) {
        float mean = mean_of(held);
        EACH_ITEM {
            precise vec4 difference = held[item] - mean;
            held[item] = difference;
        }
    }
    vec4 squares[ITEMS];
    EACH_ITEM squares[item] = held[item] * held[item];
    float scale = inversesqrt(mean_of(squares) + EPSILON);
    EACH_ITEM {
        vec4 result = held[item] * scale * weights[item] + biases[item];
        if (column_of(item) < N) store4_normalized(m * N + column_of(item), result);
    }
}
