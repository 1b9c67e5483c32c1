// Fused softmax, log-softmax, layer norm and RMS norm. A row's threads hold it in registers as
// float32, so memory is read once, and the variance is taken in a second pass, about the mean.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "rows.glsl"

// With SOFTMAX, softmax or its logarithm. Without it, layer norm, or RMS norm if not CENTRED.
layout(constant_id = 0) const bool SOFTMAX = false;
layout(constant_id = 1) const bool LOGARITHMIC = false;
layout(constant_id = 2) const bool CENTRED = false;
layout(constant_id = 3) const uint PARAMETERS = 0;  // none, the weight, or the weight and the bias
layout(constant_id = 4) const bool PARAMETERS_VARY = true;  // along a row
layout(constant_id = 5) const uint OUTER_RANK = 1;
layout(constant_id = 6) const uint WIDTH = 1;  // the elements in a vector: 1 or 4
layout(constant_id = 7) const uint ITEMS = 1;  // vectors for each thread

INPUT(0, x)
INPUT(1, weight)
INPUT(2, bias)
OUTPUT(3, result)

// `_strides` are those of the outer axes, innermost first. `_stride` is the stride along a row.
layout(push_constant) uniform Arguments {
    uvec4 outer_shape;
    ivec4 x_strides, weight_strides, bias_strides, result_strides;
    int x_stride, weight_stride, bias_stride, result_stride;
    uint x_offset, weight_offset, bias_offset, result_offset, rows, vectors;
    float epsilon;
};

// Where WIDTH is 1, the element is repeated in all four components, and the compiler drops three.
vec4 held[ITEMS];

#define EACH_ITEM [[unroll]] for (uint item = 0; item < ITEMS; ++item)

uint vector_of(uint item) { return item * THREADS_PER_ROW + thread_in_row(); }

// Items past the row's end repeat its last vector.
#define ADDRESS(tensor, row, item)                        \
    (tensor##_offset + offset_of(row, tensor##_strides) + \
     min(vector_of(item), vectors - 1) * WIDTH * tensor##_stride)
#define FETCH(tensor, vectorized, row, item)                 \
    (vectorized ? load4_##tensor(ADDRESS(tensor, row, item)) \
                : vec4(load_##tensor(ADDRESS(tensor, row, item))))

float term(uint item, vec4 vector) {
    float sum = WIDTH == 4 ? combine_components(COMBINE_SUM, vector) : vector.x;
    return vector_of(item) < vectors ? sum : 0;
}

// Declares `total` as the sum over the row of an expression in `held[item]`.
#define SUM_OVER_ROW(total, expression)        \
    float total = 0;                           \
    EACH_ITEM total += term(item, expression); \
    total = combine_row(COMBINE_SUM, total)

// The logarithm of 1 + x, for x >= 0. Near 1, log() is accurate only in absolute terms.
float log_of_one_plus(float x) {
    float s = x / (2 + x), s2 = s * s;
    float series = 2 * s * (1 + s2 * (1.0 / 3 + s2 * (1.0 / 5 + s2 * (1.0 / 7 + s2 / 9))));
    return x < 0.5 ? series : log(1 + x);
}

// Returns 0, or NaN for a row whose results are all NaN: exp() need not pass a NaN on.
float subtract_largest() {
    vec4 maxima = held[0];
    EACH_ITEM maxima = combine(COMBINE_MAX, maxima, held[item]);
    float largest = WIDTH == 4 ? combine_components(COMBINE_MAX, maxima) : maxima.x;
    largest = combine_row(COMBINE_MAX, largest);
    EACH_ITEM held[item] -= largest;
    precise float zero_or_nan = largest - largest;
    return zero_or_nan;
}

void softmax() {
    float zero_or_nan = subtract_largest();
    EACH_ITEM held[item] = exp(held[item]);
    SUM_OVER_ROW(total, held[item]);
    EACH_ITEM held[item] *= 1 / (total + zero_or_nan);
}

// The largest element's term, 1, is kept out of the sum, where it would swamp small ones.
void log_softmax() {
    float zero_or_nan = subtract_largest();
    SUM_OVER_ROW(largest_count, vec4(equal(held[item], vec4(0))));
    SUM_OVER_ROW(rest, mix(exp(held[item]), vec4(0), equal(held[item], vec4(0))));
    precise float excess = rest + (largest_count - 1) + zero_or_nan;
    float logarithm = isnan(excess) ? excess : log_of_one_plus(excess);
    EACH_ITEM held[item] -= logarithm;
}

void subtract_mean() {
    SUM_OVER_ROW(total, held[item]);
    float mean = total / float(vectors * WIDTH);
    EACH_ITEM {
        precise vec4 deviation = held[item] - mean;
        held[item] = deviation;
    }
}

void standardize() {
    if (CENTRED) {
        // The second subtraction removes the first mean's rounding error, which matters far from 0.
        subtract_mean();
        subtract_mean();
    }
    SUM_OVER_ROW(squares, held[item] * held[item]);
    float scale = inversesqrt(squares / float(vectors * WIDTH) + epsilon);
    EACH_ITEM held[item] *= scale;
}

void main() {
    // Threads past the last row must still reach the barriers.
    uvec4 row = coordinates(min(row_index(), rows - 1), outer_shape, OUTER_RANK);
    EACH_ITEM held[item] = FETCH(x, WIDTH == 4, row, item);

    if (!SOFTMAX) {
        standardize();
    } else if (LOGARITHMIC) {
        log_softmax();
    } else {
        softmax();
    }

    const bool vectorized = WIDTH == 4 && PARAMETERS_VARY;
    EACH_ITEM {
        if (PARAMETERS > 0) held[item] *= FETCH(weight, vectorized, row, item);
        if (PARAMETERS > 1) held[item] += FETCH(bias, vectorized, row, item);
    }
    EACH_ITEM {
        if (row_index() < rows && vector_of(item) < vectors) {
            if (WIDTH == 4) store4_result(ADDRESS(result, row, item), held[item]);
            if (WIDTH == 1) store_result(ADDRESS(result, row, item), held[item].x);
        }
    }
}
