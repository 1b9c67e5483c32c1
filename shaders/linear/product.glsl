// What every kernel in this folder shares: for each batch, c[M, N] = expression(a[M, K] b[K, N], e, f).
//
// With SPATIAL_AXES, `a` is an image and the product is a convolution. A row is then an output
// pixel, k counts through taps and then channels, and a batch is a group. No patch is ever stored.

layout(constant_id = 20) const bool WIDE_A = false;  // contiguous and aligned along k
layout(constant_id = 21) const bool WIDE_B = false;  // along n, as are the rest
layout(constant_id = 22) const bool WIDE_C = false;
layout(constant_id = 23) const uint E_FORM = 0;
layout(constant_id = 24) const uint F_FORM = 0;
layout(constant_id = 25) const bool BATCHED = true;
// Tiles are taken in bands of this many rows, so that those running together share both operands.
layout(constant_id = 26) const uint BAND = 1;

// How an epilogue's operand varies along a row.
const uint ABSENT = 0, REPEATED = 1, CONTIGUOUS = 2, WIDE = 3;

INPUT(0, a)
INPUT(1, b)
INPUT(2, e)
INPUT(3, f)
INPUT(4, literals)
OUTPUT(5, c)
#include "expression.glsl"
#include "window.glsl"

layout(push_constant) uniform Arguments {
    ivec4 a_strides;  // column, row, inner batch, outer batch; or channel, pixel, group, image
    ivec4 b_strides;  // column, row, inner batch, outer batch
    ivec3 c_strides;  // row, inner batch, outer batch
    uint M;
    uvec3 input_size;
    uint N;
    uvec3 output_size;
    uint K;
    ivec2 e_strides, f_strides;  // row, batch
    uint a_offset, b_offset, c_offset, e_offset, f_offset;
    uint batches, inner_batches;
    uint k_per_split;  // with less than K, `c` takes dense partial sums, a split after another
};

// A workgroup's share of the work, and where its batch starts in each operand.
struct Share {
    uint row, column, k_begin, k_end, batch, a_base, b_base, c_base;
};
Share share;

void enter_batch(uint batch) {
    uint outer = BATCHED ? batch / inner_batches : 0, inner = batch - outer * inner_batches;
    share.batch = batch;
    share.a_base = a_offset + inner * a_strides.z + outer * a_strides.w;
    share.b_base = b_offset + inner * b_strides.z + outer * b_strides.w;
    share.c_base = c_offset + inner * c_strides.y + outer * c_strides.z;
}

// Finds this workgroup's tile, if it has one.
bool take_tile(uint rows, uint columns) {
    uint down = ceil_div(M, rows), across = ceil_div(N, columns);
    uint rest = group_index() / (down * across), tile = group_index() - rest * down * across;
    uint band_top = tile / (BAND * across) * BAND, in_band = tile - band_top * across;
    uint band_height = BAND == 1 ? 1 : min(down - band_top, BAND);
    uint split = BATCHED ? rest / batches : rest;
    share.row = (band_top + in_band % band_height) * rows;
    share.column = in_band / band_height * columns;
    share.k_begin = split * k_per_split;
    share.k_end = min(share.k_begin + k_per_split, K);
    enter_batch(BATCHED ? rest - split * batches : 0);
    share.c_base += split * batches * M * N;
    return split == 0 || share.k_begin < K;
}

// Rows and columns past the edge repeat the last one, and are never stored. Past k_end, and in a
// convolution's padding, an operand is zero.

struct Row {
    uint base;
    uvec3 corner;
};

Row row_of_a(uint m) {
    m = min(m, M - 1);
    if (SPATIAL_AXES == 0) return Row(share.a_base + m * a_strides.y, uvec3(0));
    uvec4 pixel = pixel_position(m, output_size);
    uvec3 corner = window_corner(pixel.xyz);
    return Row(share.a_base + pixel.w * a_strides.w + pixel_number(corner, input_size) * a_strides.y,
               corner);
}

bool locate_a(Row row, uint k, out uint at) {
    at = row.base + k * (WIDE_A ? 1 : a_strides.x);
    if (SPATIAL_AXES == 0) return k < share.k_end;
    uint channels = K / TAPS, tap = TAPS == 1 ? 0 : k / channels;
    uvec3 shift = tap_shift(tap);
    at = row.base + pixel_number(shift, input_size) * a_strides.y +
         (k - tap * channels) * (WIDE_A ? 1 : a_strides.x);
    return k < share.k_end && is_inside(row.corner + shift, input_size);
}

bool locate_b(uint k, uint n, uint width, out uint at) {
    at = share.b_base + k * b_strides.y + min(n, N - width) * (WIDE_B ? 1 : b_strides.x);
    return k < share.k_end;
}

value element_of_a(Row row, uint k) {
    uint at;
    return locate_a(row, k, at) ? load_a(at) : value(0);
}

value element_of_b(uint k, uint n) {
    uint at;
    return locate_b(k, n, 1, at) ? load_b(at) : value(0);
}

value4 quad_of_a(Row row, uint k) {
    uint at;
    if (WIDE_A) return locate_a(row, k, at) ? load4_a(at) : value4(0);
    return value4(element_of_a(row, k), element_of_a(row, k + 1), element_of_a(row, k + 2),
                  element_of_a(row, k + 3));
}

value4 quad_of_b(uint k, uint n) {
    uint at;
    if (WIDE_B) return locate_b(k, n, 4, at) ? load4_b(at) : value4(0);
    return value4(element_of_b(k, n), element_of_b(k, n + 1), element_of_b(k, n + 2),
                  element_of_b(k, n + 3));
}

#define EPILOGUE_OPERAND(t, FORM)                                                          \
    uint row_of_##t(uint m) { return t##_offset + m * t##_strides.x + share.batch * t##_strides.y; } \
    value element_of_##t(uint m, uint n) {                                                 \
        if (FORM == ABSENT) return value(0);                                               \
        return load_##t(row_of_##t(m) + (FORM == REPEATED ? 0 : min(n, N - 1)));           \
    }                                                                                      \
    value4 quad_of_##t(uint m, uint n) {                                                   \
        if (FORM == WIDE) return load4_##t(row_of_##t(m) + n);                             \
        return value4(element_of_##t(m, n), element_of_##t(m, n + 1),                      \
                      element_of_##t(m, n + 2), element_of_##t(m, n + 3));                 \
    }
EPILOGUE_OPERAND(e, E_FORM)
EPILOGUE_OPERAND(f, F_FORM)

// The epilogue of four neighbouring sums. It loads, so a kernel does several before their stores.
value4 finished(uint m, uint n, value4 sums) {
    m = min(m, M - 1);
    n = min(n, (N - 1) & ~3u);
    value4 first = quad_of_e(m, n), second = quad_of_f(m, n);
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        sums[lane] = evaluate(value4(sums[lane], first[lane], second[lane], 0));
    }
    return sums;
}

void store_quad(uint m, uint n, value4 quad) {
    if (m >= M || n >= N) return;
    uint at = share.c_base + m * c_strides.x + n;
    if (WIDE_C) {
        store4_c(at, quad);
        return;
    }
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        if (n + lane < N) store_c(at + lane, quad[lane]);
    }
}

// For kernels with one thread for each quad of `c`: finds this thread's, if it has one.
bool take_quad(out uint m, out uint n) {
    uint quads = ceil_div(N, 4), row = thread_index() / quads;
    m = BATCHED ? row % M : row;
    n = thread_index() % quads * 4;
    enter_batch(BATCHED ? row / M : 0);
    share.k_end = K;
    return row < batches * M;
}
