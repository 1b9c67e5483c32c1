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

INPUT(0, state)       // the 64-bit key, then the 64-bit draw counter
INPUT(1, parameters)  // offset, scale, and the upper limit of a result
OUTPUT(2, result)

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

// In [0, 1), with as many bits as a `value` holds.
value4 uniform4(uint index) {
    uvec2 key = state_by8[0], draw = state_by8[1];
    value4 u = value4(philox(uvec4(index, 0, draw), key) >> 8);
#if VALUE == F64
    u += value4(philox(uvec4(index, 1, draw), key) >> 3) * power_of_two(-29);
#endif
    return u * power_of_two(-24);
}

// The Box-Muller transform.
value2 normal_pair(value2 u) {
    value radius = sqrt(-2 * logarithm_family(FN_LOG, 1 - u.x)), angle = 2 * PI * u.y;
    return radius * value2(sine_family(FN_COS, angle), sine_family(FN_SIN, angle));
}

void main() {
    uint first = 4 * thread_index();
    if (first >= count) return;
    value4 samples = uniform4(first_vector + thread_index());
    if (NORMAL) samples = value4(normal_pair(samples.xy), normal_pair(samples.zw));
    samples = min(load_parameters(0) + load_parameters(1) * samples, load_parameters(2));

    if (first + 4 <= count) {
        store4_result(first, samples);
        return;
    }
    [[unroll]] for (uint lane = 0; lane < 3; ++lane) {
        if (first + lane < count) store_result(first + lane, samples[lane]);
    }
}
