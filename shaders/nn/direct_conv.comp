// Direct convolution, for depthwise filters and for groups with too few channels to fill a GEMM's
// tile. `b` has a row of weights for each input channel and tap, in that order.
//
// A thread keeps the sums of a block of pixels and output channels in registers, and goes through
// the taps in chunks. It loads each input that a chunk covers once, for all the sums that need it.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint BLOCK_X = 1;
layout(constant_id = 1) const uint BLOCK_Y = 1;
layout(constant_id = 2) const uint BLOCK_CHANNELS = 4;
layout(constant_id = 3) const uint CHUNK_X = 1;
layout(constant_id = 4) const uint CHUNK_Y = 1;
// There is one group, in which each output channel reads only the input channel of its own number.
layout(constant_id = 5) const bool DEPTHWISE = false;
// Whether neighbouring threads take neighbouring channels, and not neighbouring pixels.
layout(constant_id = 6) const bool CHANNELS_LAST = false;
// The sums are kept in vec4s, which run along x, y or the channels.
layout(constant_id = 7) const uint VECTOR_AXIS = 2;
#include "gemm.glsl"

// A vector of `a` is four channels of a pixel, or four pixels of a plane.
const bool LOADS_CHANNELS = COLUMN_MAJOR_A ? false : VECTORIZED_A;
const bool LOADS_PIXELS = VECTORIZED_A && COLUMN_MAJOR_A;
const uint CHUNK_CHANNELS = DEPTHWISE ? 1 : LOADS_CHANNELS ? 4 : 1;
// The inputs that a chunk covers. A line of them starts LEAD pixels early, at a whole vector.
const uint LEAD = LOADS_PIXELS ? uint(-PAD_X) & 3u : 0;
const uint SPAN_X = LEAD + (BLOCK_X - 1) * STRIDE_X + (CHUNK_X - 1) * DILATION_X + 1;
const uint SPAN_Y = (BLOCK_Y - 1) * STRIDE_Y + (CHUNK_Y - 1) * DILATION_Y + 1;

const uint VECTORS_X = VECTOR_AXIS == 0 ? (BLOCK_X + 3) / 4 : BLOCK_X;
const uint VECTORS_Y = VECTOR_AXIS == 1 ? (BLOCK_Y + 3) / 4 : BLOCK_Y;
const uint VECTORS_Z = VECTOR_AXIS == 2 ? (BLOCK_CHANNELS + 3) / 4 : BLOCK_CHANNELS;
const uint SUMS = VECTORS_X * VECTORS_Y * VECTORS_Z;
const uint EPILOGUE_BATCH = SUMS % 4 == 0 ? 4 : SUMS % 2 == 0 ? 2 : 1;

value4 sums[SUMS];
value weights[CHUNK_Y * CHUNK_X * CHUNK_CHANNELS][BLOCK_CHANNELS];
value4 lines[SPAN_Y][SPAN_X + 3];

uvec3 first_pixel;
uint first_channel, image;

// From one lane of a vec4 of sums to the next, as (x, y, channel).
uvec3 lane_step() { return uvec3(VECTOR_AXIS == 0, VECTOR_AXIS == 1, VECTOR_AXIS == 2); }

uint take(inout uint index, uint count) {
    uint digit = index % count;
    index /= count;
    return digit;
}

// Of this image, in the GEMM's `c`.
uint first_row() { return image * output_size.x * output_size.y * output_size.z; }

// Sets the block's position, and `tile`. False for a thread past the last block.
bool find_block() {
    uint index = thread_index(), group = 0;
    if (CHANNELS_LAST) {
        first_channel = take(index, ceil_div(N, BLOCK_CHANNELS)) * BLOCK_CHANNELS;
        if (BATCHED) group = take(index, batches);
    }
    first_pixel = uvec3(take(index, ceil_div(output_size.x, BLOCK_X)) * BLOCK_X, 0, 0);
    if (SPATIAL_AXES > 1) first_pixel.y = take(index, ceil_div(output_size.y, BLOCK_Y)) * BLOCK_Y;
    if (SPATIAL_AXES > 2) first_pixel.z = take(index, output_size.z);
    if (!CHANNELS_LAST) {
        first_channel = take(index, ceil_div(N, BLOCK_CHANNELS)) * BLOCK_CHANNELS;
        if (BATCHED) group = take(index, batches);
    }
    image = index;
    tile.batch = group;
    tile.a_base = a_offset + group * a_strides.z + image * a_strides.w;
    tile.b_base = b_offset + group * b_strides.z;
    tile.c_base = c_offset + group * c_strides.y;
    return first_row() < M;
}

// Whether the last chunk along an axis ends before this tap.
bool is_past_kernel(uvec2 tap) {
    return (KERNEL_X % CHUNK_X != 0 && tap.x >= KERNEL_X) ||
           (KERNEL_Y % CHUNK_Y != 0 && tap.y >= KERNEL_Y);
}

void load_weights(uint channel, uvec3 first_tap) {
    [[unroll]] for (uint w = 0; w < CHUNK_Y * CHUNK_X * CHUNK_CHANNELS; ++w) {
        uint in_chunk = w / CHUNK_CHANNELS;
        uvec3 tap = first_tap + uvec3(in_chunk % CHUNK_X, in_chunk / CHUNK_X, 0);
        uint number = is_past_kernel(tap.xy) ? 0 : (tap.z * KERNEL_Y + tap.y) * KERNEL_X + tap.x;
        uint row = tile.b_base + ((channel + w % CHUNK_CHANNELS) * TAPS + number) * b_strides.y;
        [[unroll]] for (uint j = 0; j < BLOCK_CHANNELS; ++j) {
            uint n = first_channel + (VECTORIZED_B ? j / 4 * 4 : j);
            uint at = row + (n < N ? n : 0) * strides_of_b().x;
            weights[w][j] = VECTORIZED_B ? load4_b(at)[j % 4] : load_b(at);
        }
    }
}

// Halves are converted outside the branch, which would otherwise wait for each load in turn.
value4 load_or_zero(bool inside, uint at) {
    if (!VECTORIZED_A) return value4(from_bits(a_DTYPE, inside ? load_bits_a(at) : uvec2(0)));
    if (size_of(a_DTYPE) != 2) return inside ? load4_a(at) : value4(0);
    uvec2 words = inside ? a_by8[at / 4] : uvec2(0);
    return from_bits(a_DTYPE, Bits4(split_halves(words), uvec4(0)));
}

// Pixels that no sum needs are never loaded: the compiler drops them.
void load_line(uint row, uint channel, uvec3 start) {
    uvec2 strides = strides_of_a();
    uint first = tile.a_base + channel * strides.x + pixel_number(start, input_size) * strides.y;
    [[unroll]] for (uint x = 0; x < SPAN_X; x += LOADS_PIXELS ? 4 : 1) {
        bool inside = is_inside(start + uvec3(x, 0, 0), input_size);
        value4 vector = load_or_zero(inside, first + x * strides.y);
        [[unroll]] for (uint i = 0; i < (LOADS_PIXELS ? 4 : 1); ++i) {
            lines[row][x + i] = LOADS_PIXELS ? value4(vector[i]) : vector;
        }
    }
}

// Adds one tap's products to one row of the block.
void accumulate(uint y, uvec2 tap) {
    [[unroll]] for (uint x = 0; x < BLOCK_X; ++x) {
        uint row = y * STRIDE_Y + tap.y * DILATION_Y;
        value4 pixel = lines[row][LEAD + x * STRIDE_X + tap.x * DILATION_X];
        [[unroll]] for (uint i = 0; i < CHUNK_CHANNELS; ++i) {
            [[unroll]] for (uint j = 0; j < BLOCK_CHANNELS; ++j) {
                uvec3 in_block = uvec3(x, y, j), vector = in_block >> 2 * lane_step();
                value weight = weights[(tap.y * CHUNK_X + tap.x) * CHUNK_CHANNELS + i][j];
                sums[(vector.z * VECTORS_Y + vector.y) * VECTORS_X + vector.x]
                    [in_block[VECTOR_AXIS] % 4] += pixel[DEPTHWISE ? j % 4 : i] * weight;
            }
        }
    }
}

void accumulate_chunk(uint channel, uvec3 first_tap, uvec3 corner) {
    load_weights(channel, first_tap);
    corner += first_tap * uvec3(DILATION_X, DILATION_Y, DILATION_Z) - uvec3(LEAD, 0, 0);
    [[unroll]] for (uint row = 0; row < SPAN_Y; ++row) {
        load_line(row, DEPTHWISE ? first_channel : channel, corner + uvec3(0, row, 0));
    }
    [[unroll]] for (uint y = 0; y < BLOCK_Y; ++y) {
        [[unroll]] for (uint i = 0; i < CHUNK_X * CHUNK_Y; ++i) {
            uvec2 tap = uvec2(i % CHUNK_X, i / CHUNK_X);
            if (!is_past_kernel(first_tap.xy + tap)) accumulate(y, tap);
        }
    }
}

// The (x, y, channel) at which a vec4 of sums starts.
uvec3 position_of_sums(uint number) {
    uint x = take(number, VECTORS_X), y = take(number, VECTORS_Y);
    return uvec3(first_pixel.xy, first_channel) + (uvec3(x, y, number) << 2 * lane_step());
}

uint pixel_in_image(uvec2 xy) { return pixel_number(uvec3(xy, first_pixel.z), output_size); }

value4 with_epilogue(uvec3 start, value4 vector) {
    value4 first, second;
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        uvec3 at = start + lane * lane_step();
        uint m = min(first_row() + pixel_in_image(at.xy), M - 1);
        first[lane] = element_of_e(m, at.z);
        second[lane] = element_of_f(m, at.z);
    }
    return evaluate_lanes(vector, first, second, value4(0));
}

uint index_of_output(uvec3 at) {
    uint pixel = pixel_in_image(at.xy);
    if (!COLUMN_MAJOR_C) return tile.c_base + (first_row() + pixel) * c_strides.x + at.z;
    return tile.c_base + image * c_strides.z + at.z * c_strides.x + pixel;
}

void store_outputs(uvec3 start, value4 vector) {
    uvec3 end = uvec3(first_pixel.xy + uvec2(BLOCK_X, BLOCK_Y), first_channel + BLOCK_CHANNELS);
    end = min(end, uvec3(output_size.xy, N));
    if (VECTORIZED_C) {
        if (all(lessThan(start, end))) store4_c(index_of_output(start), vector);
        return;
    }
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        uvec3 at = start + lane * lane_step();
        if (all(lessThan(at, end))) store_c(index_of_output(at), vector[lane]);
    }
}

// As in gemm_tiled.comp, it stores the first few and shifts the rest down.
void store_sums(uint first) {
    value4 results[EPILOGUE_BATCH];
    [[unroll]] for (uint i = 0; i < EPILOGUE_BATCH; ++i) {
        results[i] = with_epilogue(position_of_sums(first + i), sums[i]);
    }
    [[unroll]] for (uint i = EPILOGUE_BATCH; i < SUMS; ++i) sums[i - EPILOGUE_BATCH] = sums[i];
    [[unroll]] for (uint i = 0; i < EPILOGUE_BATCH; ++i) {
        store_outputs(position_of_sums(first + i), results[i]);
    }
}

void main() {
    if (!find_block()) return;
    [[unroll]] for (uint i = 0; i < SUMS; ++i) sums[i] = value4(0);

    uvec3 corner = window_corner(first_pixel, window_pads(input_size, output_size));
    const uint chunks_x = (KERNEL_X + CHUNK_X - 1) / CHUNK_X;
    const uint chunks_y = (KERNEL_Y + CHUNK_Y - 1) / CHUNK_Y;
    uint chunks = chunks_x * chunks_y * KERNEL_Z * (K / (TAPS * CHUNK_CHANNELS));
    [[dont_unroll]] for (uint chunk = 0; chunk < chunks; ++chunk) {
        uint rest = chunk;
        uint x = take(rest, chunks_x), y = take(rest, chunks_y), z = take(rest, KERNEL_Z);
        accumulate_chunk(rest * CHUNK_CHANNELS, uvec3(x * CHUNK_X, y * CHUNK_Y, z), corner);
    }

    [[dont_unroll]] for (uint first = 0; first < SUMS; first += EPILOGUE_BATCH) store_sums(first);
}
