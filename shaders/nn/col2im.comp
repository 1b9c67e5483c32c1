// col2im, as a gather: the second pass of a transposed convolution. `b` holds the patches, as
// (pixel, group, tap, channel). A thread adds the taps that land on its output pixel, for four
// channels.
//
// With few input channels there are no patches. It then multiplies the image `a` by the weights `b`
// as it goes, which have a row for each tap and input channel.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint INPUT_CHANNELS = 0;  // of a group; 0 where `b` holds patches
#include "gemm.glsl"

// Along an axis with no dilation, only every stride-th tap can land on a pixel.
const uint STEP_X = DILATION_X == 1 ? STRIDE_X : 1, TRIES_X = (KERNEL_X + STEP_X - 1) / STEP_X;
const uint STEP_Y = DILATION_Y == 1 ? STRIDE_Y : 1, TRIES_Y = (KERNEL_Y + STEP_Y - 1) / STEP_Y;
const uint STEP_Z = DILATION_Z == 1 ? STRIDE_Z : 1, TRIES_Z = (KERNEL_Z + STEP_Z - 1) / STEP_Z;

value4 contribution(uint image, uint pixel, uint tap, uint n) {
    uint pixels = input_size.x * input_size.y * input_size.z, b_base = tile.b_base;
    if (INPUT_CHANNELS == 0) tile.b_base += (image * pixels + pixel) * b_strides.w;
    const uint rows = INPUT_CHANNELS == 0 ? 1 : INPUT_CHANNELS;
    uint source = tile.a_base + image * a_strides.w + pixel * a_strides.y;
    value4 total = value4(0);
    [[unroll]] for (uint i = 0; i < rows; ++i) {
        value factor = INPUT_CHANNELS == 0 ? value(1) : load_a(source + i * a_strides.x);
        total += factor * vec4_of_b(tap * rows + i, n);
    }
    tile.b_base = b_base;
    return total;
}

void main() {
    uint m, n;
    if (!find_vec4(m, n)) return;
    uvec4 pixel = pixel_position(m, output_size);
    uvec3 uncropped = pixel.xyz + window_pads(input_size, output_size);
    uvec3 kernel = uvec3(KERNEL_X, KERNEL_Y, KERNEL_Z), steps = uvec3(STEP_X, STEP_Y, STEP_Z);
    checks_k = false;
    value4 total = value4(0);
    for (uint i = 0; i < TRIES_X * TRIES_Y * TRIES_Z; ++i) {
        uvec3 tried = uvec3(i % TRIES_X, i / TRIES_X % TRIES_Y, i / TRIES_X / TRIES_Y);
        uvec3 tap = uncropped % steps + tried * steps;
        uvec3 reached = uncropped - tap * uvec3(DILATION_X, DILATION_Y, DILATION_Z);
        uvec3 source = reached / window_strides();
        if (source * window_strides() == reached && is_inside(source, input_size) &&
            is_inside(tap, kernel)) {
            uint source_pixel = pixel_number(source, input_size);
            total += contribution(pixel.w, source_pixel, pixel_number(tap, kernel), n);
        }
    }
    store_vec4(m, n, apply_epilogue(m, n, total));
}
