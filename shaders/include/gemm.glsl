// Bindings, operand loads and the epilogue of every GEMM kernel. For each batch:
//
//   c[M, N] = epilogue(a[M, K] @ b[K, N], e, f)
//
// With SPATIAL_AXES > 0 it is a convolution as an implicit GEMM, and `a` is an image. A row is then
// an output pixel, k counts taps and then channels, and a batch is a group. The im2col matrix is
// never stored.

// Whether an operand's rows are contiguous and aligned, so that it takes vector loads or stores.
layout(constant_id = 20) const bool VECTORIZED_A = false;
layout(constant_id = 21) const bool VECTORIZED_B = false;
layout(constant_id = 22) const bool VECTORIZED_C = false;
layout(constant_id = 23) const uint E_ACCESS = 0;
layout(constant_id = 24) const uint F_ACCESS = 0;
layout(constant_id = 25) const bool BATCHED = true;
// Workgroup swizzle: tiles are taken column by column in bands of this many rows of tiles, so that
// workgroups that run together find both operands in the L2 cache.
layout(constant_id = 26) const uint SWIZZLE_ROWS = 1;

// How an epilogue input, `e` or `f`, is read along a row.
const uint ABSENT = 0, BROADCAST = 1, CONTIGUOUS = 2, VECTORIZED = 3;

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
    uint k_per_split;  // split-K if below K: `c` then takes dense partial sums, split by split
};

// A workgroup's tile of `c`, its range of k, and where its batch starts in each operand.
struct Tile {
    uint row, column, k_begin, k_end, batch, a_base, b_base, c_base;
};
Tile tile;

void select_batch(uint batch) {
    uint outer = BATCHED ? batch / inner_batches : 0, inner = batch - outer * inner_batches;
    tile.batch = batch;
    tile.a_base = a_offset + inner * a_strides.z + outer * a_strides.w;
    tile.b_base = b_offset + inner * b_strides.z + outer * b_strides.w;
    tile.c_base = c_offset + inner * c_strides.y + outer * c_strides.z;
}

// Sets `tile`. False for a workgroup past the last tile.
bool find_tile(uint rows, uint columns) {
    uint tiles_m = ceil_div(M, rows), tiles_n = ceil_div(N, columns);
    uint rest = group_index() / (tiles_m * tiles_n);  // numbers the splits and the batches
    uint index = group_index() - rest * tiles_m * tiles_n;
    uint band_top = index / (SWIZZLE_ROWS * tiles_n) * SWIZZLE_ROWS;
    uint in_band = index - band_top * tiles_n;
    uint band_height = SWIZZLE_ROWS == 1 ? 1 : min(tiles_m - band_top, SWIZZLE_ROWS);
    uint split = BATCHED ? rest / batches : rest;
    tile.row = (band_top + in_band % band_height) * rows;
    tile.column = in_band / band_height * columns;
    tile.k_begin = split * k_per_split;
    tile.k_end = min(tile.k_begin + k_per_split, K);
    select_batch(BATCHED ? rest - split * batches : 0);
    tile.c_base += split * batches * M * N;
    return split == 0 || tile.k_begin < K;
}

// Loads past the edge of M or N are clamped to it, and their results are never stored. Past k_end,
// and in a convolution's padding, an operand is zero.

// Where a row of `a` starts and, in a convolution, the corner of its window.
struct Row {
    uint base;
    uvec3 corner;
};

Row row_of_a(uint m) {
    m = min(m, M - 1);
    if (SPATIAL_AXES == 0) return Row(tile.a_base + m * a_strides.y, uvec3(0));
    uvec4 pixel = pixel_position(m, output_size);
    uvec3 corner = window_corner(pixel.xyz, window_pads(input_size, output_size));
    return Row(tile.a_base + pixel.w * a_strides.w + pixel_number(corner, input_size) * a_strides.y,
               corner);
}

// Sets `at` to an element's index. False where the operand is zero instead.
bool locate_a(Row row, uint k, out uint at) {
    at = row.base + k * (VECTORIZED_A ? 1 : a_strides.x);
    if (SPATIAL_AXES == 0) return k < tile.k_end;
    uint channels = K / TAPS, tap = TAPS == 1 ? 0 : k / channels;
    uvec3 shift = tap_shift(tap);
    at = row.base + pixel_number(shift, input_size) * a_strides.y +
         (k - tap * channels) * (VECTORIZED_A ? 1 : a_strides.x);
    return k < tile.k_end && is_inside(row.corner + shift, input_size);
}

bool locate_b(uint k, uint n, uint width, out uint at) {
    at = tile.b_base + k * b_strides.y + min(n, N - width) * (VECTORIZED_B ? 1 : b_strides.x);
    return k < tile.k_end;
}

value element_of_a(Row row, uint k) {
    uint at;
    return locate_a(row, k, at) ? load_a(at) : value(0);
}

value element_of_b(uint k, uint n) {
    uint at;
    return locate_b(k, n, 1, at) ? load_b(at) : value(0);
}

value4 vec4_of_a(Row row, uint k) {
    uint at;
    if (VECTORIZED_A) return locate_a(row, k, at) ? load4_a(at) : value4(0);
    return value4(element_of_a(row, k), element_of_a(row, k + 1), element_of_a(row, k + 2),
                  element_of_a(row, k + 3));
}

value4 vec4_of_b(uint k, uint n) {
    uint at;
    if (VECTORIZED_B) return locate_b(k, n, 4, at) ? load4_b(at) : value4(0);
    return value4(element_of_b(k, n), element_of_b(k, n + 1), element_of_b(k, n + 2),
                  element_of_b(k, n + 3));
}

#define EPILOGUE_INPUT(t, ACCESS)                                                                   \
    uint row_of_##t(uint m) { return t##_offset + m * t##_strides.x + tile.batch * t##_strides.y; } \
    value element_of_##t(uint m, uint n) {                                                          \
        if (ACCESS == ABSENT) return value(0);                                                      \
        return load_##t(row_of_##t(m) + (ACCESS == BROADCAST ? 0 : min(n, N - 1)));                 \
    }                                                                                               \
    value4 vec4_of_##t(uint m, uint n) {                                                            \
        if (ACCESS == VECTORIZED) return load4_##t(row_of_##t(m) + n);                              \
        return value4(element_of_##t(m, n), element_of_##t(m, n + 1),                               \
                      element_of_##t(m, n + 2), element_of_##t(m, n + 3));                          \
    }
EPILOGUE_INPUT(e, E_ACCESS)
EPILOGUE_INPUT(f, F_ACCESS)

// The epilogue of four neighbouring sums. It loads its inputs, so kernels run several before they
// store any, and the loads overlap.
value4 apply_epilogue(uint m, uint n, value4 sums) {
    m = min(m, M - 1);
    n = min(n, (N - 1) & ~3u);
    value4 first = vec4_of_e(m, n), second = vec4_of_f(m, n);
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        sums[lane] = evaluate(value4(sums[lane], first[lane], second[lane], 0));
    }
    return sums;
}

void store_vec4(uint m, uint n, value4 vector) {
    if (m >= M || n >= N) return;
    uint at = tile.c_base + m * c_strides.x + n;
    if (VECTORIZED_C) {
        store4_c(at, vector);
        return;
    }
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        if (n + lane < N) store_c(at + lane, vector[lane]);
    }
}

// For kernels with one thread for each vec4 of `c`: finds this thread's. False past the last one.
bool find_vec4(out uint m, out uint n) {
    uint vectors = ceil_div(N, 4), row = thread_index() / vectors;
    m = BATCHED ? row % M : row;
    n = thread_index() % vectors * 4;
    select_batch(BATCHED ? row / M : 0);
    tile.k_end = K;
    return row < batches * M;
}
