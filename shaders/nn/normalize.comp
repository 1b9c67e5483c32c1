// Fused softmax, log-softmax, layer norm, RMS norm and variance. A row's threads hold it in
// registers, so memory is read once, and the variance is taken in a second pass, about the mean.
//
// A longer row is split into parts, and read twice: one dispatch measures each part,
// merge_statistics.comp merges the results, and another dispatch applies them.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "rows.glsl"
#include "normalize.glsl"
#include "math/root.glsl"

layout(constant_id = 3) const bool MEASURES = true;
layout(constant_id = 4) const bool APPLIES = true;
layout(constant_id = 5) const uint OUTER_RANK = 1;    // up to 3
layout(constant_id = 6) const uint REDUCED_RANK = 1;  // up to 2
layout(constant_id = 7) const uint WIDTH = 1;         // the elements in a vector: 1 or 4
layout(constant_id = 8) const uint ITEMS = 1;         // vectors for each thread
// Rows start anywhere. Each element outside the aligned vec4s is one more item of one thread.
layout(constant_id = 9) const bool RAGGED = false;
layout(constant_id = 10) const uint PARAMETERS = 0;  // none, the weight, or the weight and the bias
layout(constant_id = 11) const bool PARAMETERS_VARY = true;  // within a vector
// Whether they are loaded along with the row, which costs registers but hides their latency.
layout(constant_id = 13) const bool PREFETCHES = false;
layout(constant_id = 12) const bool PARAMETERS_VECTORIZED = false;

INPUT(0, x)
INPUT(1, weight)
INPUT(2, bias)
OUTPUT(3, result)
BLOCK(4, writeonly, Statistics, of_parts)
BLOCK(5, readonly, Statistics, of_rows)

// Strides are those of two reduced axes and then of three outer axes, each innermost first.
layout(push_constant) uniform Arguments {
    uvec2 outer_shape, epsilon_bits;
    int x_strides[5], weight_strides[5], bias_strides[5], result_strides[5];
    uint x_offset, weight_offset, bias_offset, result_offset;
    uint rows, parts, columns, inner_columns;
};

// An item of one element repeats it in all four components, and the compiler drops three.
const uint ALL_ITEMS = ITEMS + (RAGGED ? 1 : 0);
value4 held[ALL_ITEMS];

uvec4 position;  // on the outer axes
uint part;
uint head, vectors;  // the elements before the row's first vector, and its vectors

#define EACH_ITEM [[unroll]] for (uint item = 0; item < ALL_ITEMS; ++item)

bool is_vec4(uint item) { return WIDTH == 4 && item < ITEMS; }

uint vector_of(uint item) { return (part * ITEMS + item) * THREADS_PER_ROW + thread_in_row(); }

uint edge_column() { return edge_column(thread_in_row(), head, vectors); }

bool is_in_row(uint item) {
    return item < ITEMS ? vector_of(item) < vectors : part == 0 && edge_column() < columns;
}

// Items past the row's end repeat its last elements.
uvec2 columns_of(uint item) {
    uint column = item < ITEMS ? head + min(vector_of(item), vectors - 1) * WIDTH
                               : min(edge_column(), columns - 1);
    return coordinates_of(column, uvec4(inner_columns), REDUCED_RANK).xy;
}

#define ROW_START(tensor) \
    (tensor##_offset +    \
     offset_of(position, ivec4(tensor##_strides[2], tensor##_strides[3], tensor##_strides[4], 0)))
#define ADDRESS(tensor, item)                                       \
    (ROW_START(tensor) + columns_of(item).x * tensor##_strides[0] + \
     columns_of(item).y * tensor##_strides[1])

#define FETCH_PARAMETER(tensor)                                                               \
    value4 fetch_##tensor(uint item) {                                                        \
        uint at = ADDRESS(tensor, item), stride = tensor##_strides[0];                        \
        if (!is_vec4(item) || !PARAMETERS_VARY) return value4(load_##tensor(at));             \
        if (PARAMETERS_VECTORIZED) return load4_##tensor(at);                                 \
        value4 elements;                                                                      \
        [[unroll]] for (uint n = 0; n < 4; ++n) elements[n] = load_##tensor(at + n * stride); \
        return elements;                                                                      \
    }
FETCH_PARAMETER(weight)
FETCH_PARAMETER(bias)

value combined(uint how, uint item, value4 terms) {
    return is_vec4(item) ? combine_components(how, terms) : terms.x;
}

// Sets `total` to the sum over the row or the part of an expression in `held[item]`.
#define SUM_OVER_ROW(total, expression)                                                         \
    total = 0;                                                                                  \
    EACH_ITEM total += mix(value(0), combined(COMBINE_SUM, item, expression), is_in_row(item)); \
    total = combine_row(COMBINE_SUM, total)

value4 exp_of(value4 v) { return value4(exp_of(v.x), exp_of(v.y), exp_of(v.z), exp_of(v.w)); }

void subtract(value amount) {
    EACH_ITEM {
        precise value4 difference = held[item] - amount;
        held[item] = difference;
    }
}

// The next two leave `held` shifted, and softmax's as exponentials. Without MEASURES, they are
// given the statistics.

void shift_by_largest(inout Statistics row) {
    if (MEASURES) {
        row.shift = held[0].x;
        EACH_ITEM {
            row.shift = combine(COMBINE_MAX, row.shift, combined(COMBINE_MAX, item, held[item]));
        }
        row.shift = combine_row(COMBINE_MAX, row.shift);
    }
    subtract(row.shift);
    if (!LOGARITHMIC) EACH_ITEM held[item] = exp_of(held[item]);
    if (MEASURES && LOGARITHMIC) {
        SUM_OVER_ROW(row.count, value4(equal(held[item], value4(0))));
        SUM_OVER_ROW(row.sum, mix(exp_of(held[item]), value4(0), equal(held[item], value4(0))));
    } else if (MEASURES) {
        SUM_OVER_ROW(row.sum, held[item]);
    }
}

value elements_in_part() {
    if (APPLIES) return value(columns);
    const uint most = ITEMS * THREADS_PER_ROW;
    uint edges = part == 0 ? columns - vectors * WIDTH : 0;
    return value(min(vectors - min(part * most, vectors), most) * WIDTH + edges);
}

value mean_of_held(value count) {
    value total;
    SUM_OVER_ROW(total, held[item]);
    return total / max(count, 1);  // a ragged row's last part may be empty
}

void shift_by_mean(inout Statistics row) {
    if (MEASURES) row.count = elements_in_part();
    if (CENTRED) {
        if (MEASURES) row.shift = mean_of_held(row.count);
        subtract(row.shift);
        if (MEASURES) row.correction = mean_of_held(row.count);
        subtract(row.correction);
    }
    if (MEASURES) {
        SUM_OVER_ROW(row.sum, held[item] * held[item]);
    }
}

void rescale(Statistics row) {
    // This is NaN where all of a softmax's results are, since exp() need not pass a NaN on.
    precise value zero_or_nan = row.shift - row.shift;
    if (LOGARITHMIC) {
        precise value excess = row.sum + (row.count - 1) + zero_or_nan;
        subtract(isnan(excess) ? excess : log_of_one_plus(excess));
        return;
    }
    value epsilon = from_bits(VALUE_DTYPE, epsilon_bits);
    value scale = SOFTMAX ? 1 / (row.sum + zero_or_nan)
                          : inverse_root(row.sum / row.count + epsilon);
    EACH_ITEM held[item] *= scale;
}

// Here epsilon is Bessel's correction.
value summary(Statistics row) {
    value freedom = row.count - from_bits(VALUE_DTYPE, epsilon_bits);
    value variance = freedom > 0 ? row.sum / freedom : value(uintBitsToFloat(0x7FC00000u));
    return TAKES_ROOT ? root_of(variance) : variance;
}

void main() {
    // Threads past the last row must still reach the barriers.
    bool is_needed = row_index() < rows * parts;
    uint index = min(row_index(), rows * parts - 1);
    // The second reading starts where the first ended, which the cache still holds.
    if (!MEASURES) index = rows * parts - 1 - index;
    part = MEASURES && APPLIES ? 0 : index / rows;
    uint row = index - part * rows;
    position = coordinates_of(row, uvec4(outer_shape, 1, 1), OUTER_RANK);
    head = RAGGED ? -ROW_START(x) & 3 : 0;
    vectors = (columns - head) / WIDTH;

    EACH_ITEM {
        uint at = ADDRESS(x, item);
        held[item] = is_vec4(item) ? load4_x(at) : value4(load_x(at));
    }
    value4 weights[ALL_ITEMS], biases[ALL_ITEMS];
    EACH_ITEM {
        if (PREFETCHES && PARAMETERS > 0) weights[item] = fetch_weight(item);
        if (PREFETCHES && PARAMETERS > 1) biases[item] = fetch_bias(item);
    }
    Statistics statistics = Statistics(0, 0, 0, 0);
    if (!MEASURES) statistics = of_rows[row];
    if (SOFTMAX) {
        shift_by_largest(statistics);
    } else {
        shift_by_mean(statistics);
    }
    if (!APPLIES || SUMMARIZES) {
        if (!is_needed || thread_in_row() != 0) return;
        if (APPLIES) store_result(ROW_START(result), summary(statistics));
        if (!APPLIES) of_parts[row * parts + part] = statistics;
        return;
    }

    rescale(statistics);
    EACH_ITEM {
        if (PARAMETERS > 0) held[item] *= PREFETCHES ? weights[item] : fetch_weight(item);
        if (PARAMETERS > 1) held[item] += PREFETCHES ? biases[item] : fetch_bias(item);
    }
    EACH_ITEM {
        if (is_needed && is_in_row(item)) {
            if (is_vec4(item)) store4_result(ADDRESS(result, item), held[item]);
            if (!is_vec4(item)) store_result(ADDRESS(result, item), held[item].x);
        }
    }
}
