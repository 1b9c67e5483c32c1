// Random floats from Philox 4x32-10 (Salmon et al., 2011). A thread makes four, from the counters
// that its place in the tensor gives, so they don't depend on how the work is shared out.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW 0 1
#include "common.glsl"

const uint FAMILIES = 0;  // `call` is not used
#include "functions.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const bool NORMAL = false;

INPUT(0, state)       // two words of key, and two that count the draws
INPUT(1, parameters)  // the offset, the scale, and the most that a result may be
OUTPUT(2, result)

layout(push_constant) uniform Arguments { uint first_quad, count; };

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

// In [0, 1), with as many bits as a `value` holds.
value4 uniform_quad(uint quad) {
    uvec2 key = state_by8[0], draw = state_by8[1];
    value4 u = value4(philox(uvec4(quad, 0, draw), key) >> 8);
#if VALUE == F64
    u += value4(philox(uvec4(quad, 1, draw), key) >> 3) * next_power_of_two(-29);
#endif
    return u * next_power_of_two(-24);
}

// Box and Muller's transform.
value2 normal_pair(value2 u) {
    value radius = sqrt(-2 * wide_logarithm(1 - u.x).x), angle = 2 * PI * u.y;
    return radius * value2(sine_family(FN_COS, angle), sine_family(FN_SIN, angle));
}

void main() {
    uint first = 4 * thread_index();
    if (first >= count) return;
    value4 quad = uniform_quad(first_quad + thread_index());
    if (NORMAL) quad = value4(normal_pair(quad.xy), normal_pair(quad.zw));
    quad = min(load_parameters(0) + load_parameters(1) * quad, load_parameters(2));

    if (first + 4 <= count) {
        store4_result(first, quad);
        return;
    }
    [[unroll]] for (uint lane = 0; lane < 3; ++lane) {
        if (first + lane < count) store_result(first + lane, quad[lane]);
    }
}
