// The tables of a resize along one axis: each output's first input, and its filter's weights.
// It serves symbolic extents. For fixed ones the host makes the tables, once.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#include "common.glsl"

WORKGROUP_UP_TO(256)
const uint NEAREST = 0, LINEAR = 1, CUBIC = 2;
layout(constant_id = 0) const uint MODE = NEAREST;
layout(constant_id = 1) const bool EXCLUDE_OUTSIDE = false;

BLOCK(0, writeonly, int, starts)
OUTPUT(1, weights)  // `taps` for each output

// Output n lies at `first + n * step` in the input. Each is a whole part, and a remainder over
// `divisor`, so that positions are exact.
layout(push_constant) uniform Arguments {
    uvec2 coefficient_bits;
    uvec2 filter_scale;  // a fraction that multiplies distances
    int first_whole, step_whole;
    uint first_remainder, step_remainder, divisor;
    uint count, extent, taps;
};

// The whole part of output n's position. The product may not fit 32 bits, so it doubles and adds.
int position_of(uint n, out uint remainder) {
    int whole = first_whole + int(n) * step_whole;
    uint quotient = 0;
    remainder = 0;
    for (int bit = findMSB(n); bit >= 0; --bit) {
        remainder = 2 * remainder + (n >> bit & 1) * step_remainder;
        quotient = 2 * quotient + remainder / divisor;
        remainder %= divisor;
    }
    remainder += first_remainder;
    whole += int(quotient + remainder / divisor);
    remainder %= divisor;
    return whole;
}

// A triangle, or Keys' cubic convolution kernel.
value filter_at(value x) {
    if (MODE == LINEAR) return max(1 - x, value(0));
    value a = from_bits(weights_DTYPE, coefficient_bits);
    if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : value(0);
}

value weight_of(int source, int whole, value fraction) {
    if (EXCLUDE_OUTSIDE && uint(source) >= extent) return value(0);
    value scale = value(filter_scale.x) / value(filter_scale.y);
    return filter_at(abs(value(source - whole) - fraction) * scale);
}

void main() {
    uint n = thread_index(), remainder;
    if (n >= count) return;
    int whole = position_of(n, remainder);
    if (MODE == NEAREST) {
        starts[n] = clamp(whole, 0, int(extent) - 1);
        return;
    }
    bool is_clamped = whole < -1 || whole >= int(extent);
    value fraction = is_clamped ? value(0) : value(remainder) / value(divisor);
    whole = clamp(whole, -1, int(extent));

    int start = whole + 1 - int(taps / 2);
    starts[n] = start;
    value total = 0;
    for (int tap = 0; tap < taps; ++tap) total += weight_of(start + tap, whole, fraction);
    for (int tap = 0; tap < taps; ++tap) {
        value weight = weight_of(start + tap, whole, fraction);
        store_weights(n * taps + tap, total == 0 ? weight : weight / total);
    }
}
