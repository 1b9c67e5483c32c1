// Softmax, layer norm and their kin. A team holds its line in registers, so memory is read once.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "team.glsl"

// With EXPONENTIAL, softmax or its logarithm. Without, layer norm, or RMS norm if not CENTRED.
layout(constant_id = 0) const bool EXPONENTIAL = false;
layout(constant_id = 1) const bool LOGARITHMIC = false;
layout(constant_id = 2) const bool CENTRED = false;
layout(constant_id = 3) const uint PARAMETERS = 0;  // none, the weight, or the weight and the bias
layout(constant_id = 4) const bool PARAMETERS_VARY = true;  // along a line
layout(constant_id = 5) const uint ACROSS_RANK = 1;
layout(constant_id = 6) const uint WIDTH = 1;  // the elements in a unit: 1 or 4
layout(constant_id = 7) const uint ITEMS = 1;  // units for each thread

INPUT(0, x)
INPUT(1, weight)
INPUT(2, bias)
OUTPUT(3, result)

// Axes run from the innermost outwards. A step leads to a line's next element.
layout(push_constant) uniform Arguments {
    uvec4 across_shape;
    ivec4 x_strides, weight_strides, bias_strides, result_strides;
    int x_step, weight_step, bias_step, result_step;
    uint x_offset, weight_offset, bias_offset, result_offset, lines, units;
    float epsilon;
};

// A unit of one element is repeated in all lanes, of which the compiler keeps the first.
vec4 held[ITEMS];

#define EACH_ITEM [[unroll]] for (uint item = 0; item < ITEMS; ++item)

uint unit_of(uint item) { return item * TEAM + team_member(); }

// Items past the line's end repeat its last unit.
#define ADDRESS(tensor, line, item)                       \
    (tensor##_offset + offset_of(line, tensor##_strides) + \
     min(unit_of(item), units - 1) * WIDTH * tensor##_step)
#define FETCH(tensor, wide, line, item)                 \
    (wide ? load4_##tensor(ADDRESS(tensor, line, item)) \
          : vec4(load_##tensor(ADDRESS(tensor, line, item))))

float term(uint item, vec4 unit) {
    float sum = WIDTH == 4 ? combine_lanes(COMBINE_SUM, unit) : unit.x;
    return unit_of(item) < units ? sum : 0;
}

// Declares `total` as the sum over the line of an expression in `held[item]`.
#define SUM_OVER_LINE(total, expression)       \
    float total = 0;                           \
    EACH_ITEM total += term(item, expression); \
    total = combine_team(COMBINE_SUM, total)

// The logarithm of 1 + x, for x >= 0. Near 1, log() is accurate only in absolute terms.
float log_of_one_plus(float x) {
    float s = x / (2 + x), s2 = s * s;
    float series = 2 * s * (1 + s2 * (1.0 / 3 + s2 * (1.0 / 5 + s2 * (1.0 / 7 + s2 / 9))));
    return x < 0.5 ? series : log(1 + x);
}

void subtract_largest() {
    vec4 lanes = held[0];
    EACH_ITEM lanes = combine(COMBINE_MAX, lanes, held[item]);
    float largest = WIDTH == 4 ? combine_lanes(COMBINE_MAX, lanes) : lanes.x;
    largest = combine_team(COMBINE_MAX, largest);
    EACH_ITEM held[item] -= largest;
}

void softmax() {
    subtract_largest();
    EACH_ITEM held[item] = exp(held[item]);
    SUM_OVER_LINE(total, held[item]);
    EACH_ITEM held[item] *= 1 / total;
}

// The largest element's term, 1, is kept out of the sum, where it would swamp small ones.
void log_softmax() {
    subtract_largest();
    SUM_OVER_LINE(largest_count, vec4(equal(held[item], vec4(0))));
    SUM_OVER_LINE(rest, mix(exp(held[item]), vec4(0), equal(held[item], vec4(0))));
    precise float excess = rest + (largest_count - 1);
    float logarithm = isnan(excess) ? excess : log_of_one_plus(excess);
    EACH_ITEM held[item] -= logarithm;
}

void subtract_mean() {
    SUM_OVER_LINE(total, held[item]);
    float mean = total / float(units * WIDTH);
    EACH_ITEM {
        precise vec4 deviation = held[item] - mean;
        held[item] = deviation;
    }
}

void standardize() {
    if (CENTRED) {
        // The second time removes the first mean's rounding error, which counts far from zero.
        subtract_mean();
        subtract_mean();
    }
    SUM_OVER_LINE(squares, held[item] * held[item]);
    float scale = inversesqrt(squares / float(units * WIDTH) + epsilon);
    EACH_ITEM held[item] *= scale;
}

void main() {
    // Teams past the last still take part in the barriers.
    uvec4 line = coordinates(min(team_index(), lines - 1), across_shape, ACROSS_RANK);
    EACH_ITEM held[item] = FETCH(x, WIDTH == 4, line, item);

    if (!EXPONENTIAL) {
        standardize();
    } else if (LOGARITHMIC) {
        log_softmax();
    } else {
        softmax();
    }

    const bool wide = WIDTH == 4 && PARAMETERS_VARY;
    EACH_ITEM {
        if (PARAMETERS > 0) held[item] *= FETCH(weight, wide, line, item);
        if (PARAMETERS > 1) held[item] += FETCH(bias, wide, line, item);
    }
    EACH_ITEM {
        if (team_index() < lines && unit_of(item) < units) {
            if (WIDTH == 4) store4_result(ADDRESS(result, line, item), held[item]);
            if (WIDTH == 1) store_result(ADDRESS(result, line, item), held[item].x);
        }
    }
}
