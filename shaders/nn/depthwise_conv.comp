// Direct depthwise convolution of a channels-last image. `b` has a row of weights for each tap, and
// a thread computes four channels of one pixel.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 128) in;
#include "gemm.glsl"

const uint MAX_UNROLLED_TAPS = 25;

value4 tap_product(Row row, uint tap, uint n) {
    uvec3 shift = tap_shift(tap);
    uint at = row.base + pixel_number(shift, input_size) * a_strides.y;
    value4 pixel = value4(0);
    if (is_inside(row.corner + shift, input_size)) {
        uvec4 each = at + min(n + uvec4(0, 1, 2, 3), N - 1) * a_strides.x;
        pixel = VECTORIZED_A ? load4_a(at + n)
                             : value4(load_a(each.x), load_a(each.y), load_a(each.z),
                                      load_a(each.w));
    }
    return pixel * vec4_of_b(tap, n);
}

void main() {
    uint m, n;
    if (!find_vec4(m, n)) return;
    tile.k_end = TAPS;  // as a constant, it takes the checks out of the loads of `b`
    Row row = row_of_a(m);
    value4 total = value4(0);
    if (TAPS <= MAX_UNROLLED_TAPS) {
        [[unroll]] for (uint tap = 0; tap < TAPS; ++tap) total += tap_product(row, tap, n);
    } else {
        for (uint tap = 0; tap < TAPS; ++tap) total += tap_product(row, tap, n);
    }
    store_vec4(m, n, apply_epilogue(m, n, total));
}
