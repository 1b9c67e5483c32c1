// Merges the statistics of a row's parts: as online softmax does, or by the parallel formula for
// a variance (Chan, Golub and LeVeque).
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "rows.glsl"
#include "normalize.glsl"

BLOCK(0, readonly, Statistics, of_parts)  // each row's parts follow one another
BLOCK(1, writeonly, Statistics, of_rows)

layout(push_constant) uniform Arguments {
    uint rows, parts;
};

#define EACH_PART for (uint n = thread_in_row(); n < parts; n += THREADS_PER_ROW)

Statistics merge_exponentials(uint first) {
    value largest = of_parts[first].shift, sum = 0, count = 0;
    EACH_PART largest = combine(COMBINE_MAX, largest, of_parts[first + n].shift);
    largest = combine_row(COMBINE_MAX, largest);
    EACH_PART {
        Statistics part = of_parts[first + n];
        if (part.shift == largest) {
            sum += part.sum;
            count += part.count;
        } else if (!isinf(part.shift)) {  // a part that is all -inf has a sum of NaN
            sum += (part.sum + part.count) * exp_of(part.shift - largest);
        }
    }
    return Statistics(largest, 0, combine_row(COMBINE_SUM, sum), combine_row(COMBINE_SUM, count));
}

// Means are taken relative to the first part's, so that they keep their digits far from 0.
value relative_mean(uint first, uint n) {
    Statistics part = of_parts[first + n];
    precise value mean = (part.shift - of_parts[first].shift) + part.correction;
    return mean;
}

Statistics merge_moments(uint first) {
    value total = 0, squares = 0, count = 0;
    EACH_PART {
        total += of_parts[first + n].count * relative_mean(first, n);
        count += of_parts[first + n].count;
    }
    count = combine_row(COMBINE_SUM, count);
    value mean = combine_row(COMBINE_SUM, total) / count;
    EACH_PART {
        Statistics part = of_parts[first + n];
        precise value distance = relative_mean(first, n) - mean;
        squares += part.sum + part.count * distance * distance;
    }
    return Statistics(of_parts[first].shift, mean, combine_row(COMBINE_SUM, squares), count);
}

void main() {
    // Threads past the last row must still reach the barriers.
    uint first = min(row_index(), rows - 1) * parts;
    Statistics merged = SOFTMAX ? merge_exponentials(first) : merge_moments(first);
    if (row_index() < rows && thread_in_row() == 0) of_rows[row_index()] = merged;
}
