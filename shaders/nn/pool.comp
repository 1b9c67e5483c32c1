// Direct max, sum and average pooling. A thread reduces one window, of one channel or of four.
// Where windows overlap it may reduce ROWS of them, one below another, and load each row only once.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"
#include "combine.glsl"
#include "window.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint HOW = COMBINE_MAX;
layout(constant_id = 1) const bool DIVIDES = false;
layout(constant_id = 2) const bool COUNTS_PADS = false;
layout(constant_id = 3) const bool RETURNS_INDICES = false;  // of each first maximum, in its plane
layout(constant_id = 4) const bool COLUMN_MAJOR = false;  // the order of those indices
layout(constant_id = 5) const bool CHANNELS_LAST = false;  // neighbouring threads differ in channel
layout(constant_id = 6) const uint WIDTH = 1;              // channels for each thread: 1 or 4
layout(constant_id = 7) const bool VEC4_RESULT = false;
layout(constant_id = 8) const uint LOADS = 1;  // that a thread has in flight
layout(constant_id = 9) const uint ROWS = 1;  // more only with two spatial axes and no dilation

INPUT(0, x)
OUTPUT(1, result)

// Strides are those of x, y, z and the channel.
layout(push_constant) uniform Arguments {
    ivec4 x_strides, result_strides;
    uvec3 size;
    int x_image_stride;
    uvec3 result_size;
    int result_image_stride;
    uvec3 padded_size;
    uint channel_vectors;
    uvec2 identity_bits;
    uint x_offset, result_offset, threads;
};

uint offset_of(uvec3 pixel, uint channel, ivec4 strides) {
    uvec4 terms = uvec4(pixel, channel) * uvec4(strides);
    return terms.x + terms.y + terms.z + terms.w;
}

const uint ALL_TAPS = TAPS + (ROWS - 1) * STRIDE_Y * KERNEL_X;

#define EACH_WINDOW [[unroll]] for (uint row = 0; row < ROWS; ++row)

void store(uint at, value4 results) {
    if (VEC4_RESULT) {
        store4_result(at, results);
        return;
    }
    [[unroll]] for (uint n = 0; n < WIDTH; ++n) store_result(at + n * result_strides.w, results[n]);
}

void main() {
    uint thread = thread_index();
    if (thread >= threads) return;
    uvec3 grid = uvec3(result_size.x, ceil_div(result_size.y, ROWS), result_size.z);
    uvec4 place = pixel_position(CHANNELS_LAST ? thread / channel_vectors : thread, grid);
    place.y *= ROWS;
    uint channel = (CHANNELS_LAST ? thread : place.w) % channel_vectors * WIDTH;
    uint image = CHANNELS_LAST ? place.w : place.w / channel_vectors;

    // With several windows, `total` and `count` cover one row of taps at a time.
    value4 identity = value4(from_bits(VALUE_DTYPE, identity_bits)), total = identity, totals[ROWS];
    uint count = 0, counts[ROWS], done = 0;
    int winner = -1;
    uvec3 pads = window_pads(size, result_size), corner = window_corner(place.xyz, pads);
    uint corner_at = x_offset + image * x_image_stride + offset_of(corner, channel, x_strides);
    do {
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            uint tap = done + n;
            uvec3 shift = ROWS == 1 ? tap_shift(tap) : uvec3(tap % KERNEL_X, tap / KERNEL_X, 0);
            uvec3 pixel = corner + shift;
            bool is_tap = tap < ALL_TAPS, is_element = is_tap && is_inside(pixel, size);
            // Taps on the padding load too: with no branch, the loads' latencies overlap.
            uint at = is_element ? corner_at + offset_of(shift, 0, x_strides) : x_offset;
            value4 terms = WIDTH == 4 ? load4_x(at) : value4(load_x(at));
            if (RETURNS_INDICES && is_element && (winner < 0 || is_above(terms.x, total.x))) {
                winner = int(COLUMN_MAJOR ? pixel_number(pixel.zyx, size.zyx)
                                          : pixel_number(pixel, size));
            }
            if (is_element) total = combine(HOW, total, terms);
            bool is_padded = is_tap && is_inside(pixel + pads, padded_size);
            count += uint(COUNTS_PADS ? is_padded : is_element);

            if (ROWS == 1 || shift.x < KERNEL_X - 1) continue;
            EACH_WINDOW {
                uint y = shift.y - row * STRIDE_Y;  // wraps above the window
                if (y >= KERNEL_Y) continue;
                totals[row] = y == 0 ? total : combine(HOW, totals[row], total);
                counts[row] = y == 0 ? count : counts[row] + count;
            }
            total = identity;
            count = 0;
        }
    } while ((done += LOADS) < ALL_TAPS);

    uint at = result_offset + image * result_image_stride;
    at += offset_of(place.xyz, channel, result_strides);
    if (RETURNS_INDICES) {
        store_bits_result(at, uvec2(winner, winner >> 31));
        return;
    }
    EACH_WINDOW {
        if (ROWS > 1) total = totals[row];
        if (DIVIDES) total /= value(max(ROWS > 1 ? counts[row] : count, 1));
        if (place.y + row < result_size.y) store(at + row * result_strides.y, total);
    }
}
