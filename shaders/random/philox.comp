// Random floats from Philox 4x32-10 (Salmon et al., 2011). A thread makes one vec4. Its counter is
// the vec4's index in the tensor, so the numbers don't depend on how the work is split.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

const uint FAMILIES = 0;  // `call` is not used
#include "functions.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const bool NORMAL = false;
layout(constant_id = 1) const bool DROPS = false;  // the samples decide which of x become zero

INPUT(0, state)       // the 64-bit key, then the 64-bit draw counter
INPUT(1, parameters)  // offset, scale and the upper limit of a result; or ratio and scale
INPUT(2, x)
OUTPUT(3, result)

layout(push_constant) uniform Arguments { uint first_vector, count; };

uvec4 philox(uvec4 counter, uvec2 key) {
    [[unroll]] for (uint n = 0; n < 10; ++n) {
        uvec2 high, low;
        umulExtended(counter.zx, uvec2(0xCD9E8D57u, 0xD2511F53u), high, low);
        counter.xz = high ^ counter.yw ^ key;
        counter.yw = low;
        key += uvec2(0x9E3779B9u, 0xBB67AE85u);
    }
    return counter;
}

// In [0, 1), with as many bits as a `value` holds. Dropout takes a float32's in any dtype.
value4 uniform4(uint index) {
    uvec2 key = state_by8[0], draw = state_by8[1];
    value4 u = value4(philox(uvec4(index, 0, draw), key) >> 8);
#if VALUE == F64
    if (!DROPS) u += value4(philox(uvec4(index, 1, draw), key) >> 3) * power_of_two(-29);
#endif
    return u * power_of_two(-24);
}

// The general logarithm and sine, which take any float, would take most of the kernel's time.
value log_of_positive(value x) {
    int exponent = int(top_word(x) - top_word(SQRT_HALF)) >> EXPONENT_SHIFT;
    value m = with_top_word(x, top_word(x) - (exponent << EXPONENT_SHIFT));
    value s = (m - 1) / (m + 1);
    return exponent * (LN_2.x + LN_2.y) + 2 * (s + s * s * s * atanh_polynomial(s * s));
}

// The cosine and the sine of a share of the full turn.
value2 point_on_circle(value turns) {
    int quadrant;
    precise value rest = 4 * turns - nearest_integer(turns, 4, quadrant);
    value r = rest * (PI / 2), square = r * r;
    value2 point =
        value2(1 + square * cos_polynomial(square), r + r * square * sin_polynomial(square));
    if ((quadrant & 1) != 0) point = value2(-point.y, point.x);
    return (quadrant & 2) != 0 ? -point : point;
}

// The Box-Muller transform.
value2 normal_pair(value2 u) { return sqrt(-2 * log_of_positive(1 - u.x)) * point_on_circle(u.y); }

value4 results_for(value4 samples, value4 elements) {
    value scale = load_parameters(1);
    if (DROPS) return mix(elements * scale, value4(0), lessThan(samples, load_parameters(0).xxxx));
    if (NORMAL) samples = value4(normal_pair(samples.xy), normal_pair(samples.zw));
    return min(load_parameters(0) + scale * samples, load_parameters(2));
}

void main() {
    uint first = 4 * thread_index();
    if (first >= count) return;
    bool is_whole = first + 4 <= count;
    value4 elements = DROPS && is_whole ? load4_x(first) : value4(0);
    [[unroll]] for (uint lane = 0; lane < 3; ++lane) {
        if (DROPS && !is_whole && first + lane < count) elements[lane] = load_x(first + lane);
    }
    value4 results = results_for(uniform4(first_vector + thread_index()), elements);

    if (is_whole) store4_result(first, results);
    [[unroll]] for (uint lane = 0; lane < 3; ++lane) {
        if (!is_whole && first + lane < count) store_result(first + lane, results[lane]);
    }
}
