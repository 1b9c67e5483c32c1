// col2im, as a gather: the second pass of a transposed convolution. `b` is the GEMM's result, with
// a row for each pair of input pixel and tap. A thread adds the rows that land on its output pixel,
// for four channels.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 128) in;
#include "gemm.glsl"

void main() {
    uint m, n;
    if (!find_vec4(m, n)) return;
    uvec4 pixel = pixel_position(m, output_size);
    uint image = pixel.w * input_size.x * input_size.y * input_size.z;
    value4 total = value4(0);
    for (uint tap = 0; tap < TAPS; ++tap) {
        uvec3 reached = pixel.xyz + window_pads(input_size, output_size) - tap_shift(tap);
        uvec3 source = reached / window_strides();
        if (source * window_strides() == reached && is_inside(source, input_size)) {
            total += vec4_of_b((image + pixel_number(source, input_size)) * TAPS + tap, n);
        }
    }
    store_vec4(m, n, apply_epilogue(m, n, total));
}
