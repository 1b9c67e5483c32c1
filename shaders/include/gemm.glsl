// Bindings, operand loads and the epilogue of every GEMM kernel. For each batch:
//
//   c[M, N] = epilogue(a[M, K] @ b[K, N], e, f, g[N])
//
// With SPATIAL_AXES > 0 it is a convolution as an implicit GEMM, and `a` is an image. A row is then
// an output pixel, k counts taps and then channels, and a batch is a group. The im2col matrix is
// never stored.

// Whether an operand is contiguous and aligned enough to take vector loads or stores.
layout(constant_id = 20) const bool VECTORIZED_A = false;
layout(constant_id = 21) const bool VECTORIZED_B = false;
layout(constant_id = 22) const bool VECTORIZED_C = false;
layout(constant_id = 23) const uint E_ACCESS = 0;
layout(constant_id = 24) const uint F_ACCESS = 0;
layout(constant_id = 25) const bool BATCHED = true;
// Workgroup swizzle: tiles are taken column by column in bands of this many rows of tiles, so that
// workgroups that run together find both operands in the L2 cache.
layout(constant_id = 26) const uint SWIZZLE_ROWS = 1;
// Whether an operand's vectors run down its columns. A column-major image has a plane for each
// channel.
layout(constant_id = 27) const bool COLUMN_MAJOR_A = false;
layout(constant_id = 28) const bool COLUMN_MAJOR_B = false;
layout(constant_id = 29) const bool COLUMN_MAJOR_C = false;
// Where in `literals` the constant vector g starts, or 0 if there is none.
layout(constant_id = 19) const uint G_START = 0;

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
    ivec3 c_strides;  // row (or column, if column-major), inner batch, outer batch (or image)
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

// Sets `tile` to the one with this number. False past the last tile.
bool find_tile(uint number, uint rows, uint columns) {
    uint tiles_m = ceil_div(M, rows), tiles_n = ceil_div(N, columns);
    uint rest = number / (tiles_m * tiles_n);  // numbers the splits and the batches
    uint index = number - rest * tiles_m * tiles_n;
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

bool find_tile(uint rows, uint columns) { return find_tile(group_index(), rows, columns); }

// Loads past the edge of M or N take the first row or column, and their results are never stored.
// Past k_end, and in a convolution's padding, an operand is zero.

// A kernel clears this around loads that it knows to be before k_end, and their checks fold away.
bool checks_k = true;

bool is_before_end(uint k) { return !checks_k || k < tile.k_end; }

// Between columns and between rows. A stride that is known to be 1 saves a multiplication.
uvec2 matrix_strides(ivec4 strides, bool vectorized, bool column_major) {
    return uvec2(vectorized && !column_major ? 1 : strides.x,
                 vectorized && column_major ? 1 : strides.y);
}

uvec2 strides_of_a() { return matrix_strides(a_strides, VECTORIZED_A, COLUMN_MAJOR_A); }
uvec2 strides_of_b() { return matrix_strides(b_strides, VECTORIZED_B, COLUMN_MAJOR_B); }

// Where a row of `a` starts and, in a convolution, the corner of its window.
struct Row {
    uint base;
    uvec3 corner;
};

Row row_of_a(uint m) {
    m = m < M ? m : 0;
    if (SPATIAL_AXES == 0) return Row(tile.a_base + m * strides_of_a().y, uvec3(0));
    uvec4 pixel = pixel_position(m, output_size);
    uvec3 corner = window_corner(pixel.xyz, window_pads(input_size, output_size));
    return Row(tile.a_base + pixel.w * a_strides.w + pixel_number(corner, input_size) * a_strides.y,
               corner);
}

// Sets `at` to an element's index. False where the operand is zero instead.
bool locate_a(Row row, uint k, out uint at) {
    at = row.base + k * strides_of_a().x;
    if (SPATIAL_AXES == 0) return is_before_end(k);
    uint channels = K / TAPS, tap = TAPS == 1 ? 0 : k / channels;
    uvec3 shift = tap_shift(tap);
    at = row.base + pixel_number(shift, input_size) * a_strides.y +
         (k - tap * channels) * strides_of_a().x;
    return is_before_end(k) && is_inside(row.corner + shift, input_size);
}

bool locate_b(uint k, uint n, out uint at) {
    at = tile.b_base + k * strides_of_b().y + (n < N ? n : 0) * strides_of_b().x;
    return is_before_end(k);
}

value element_of_a(Row row, uint k) {
    uint at;
    return locate_a(row, k, at) ? load_a(at) : value(0);
}

value element_of_b(uint k, uint n) {
    uint at;
    return locate_b(k, n, at) ? load_b(at) : value(0);
}

// Four neighbours along a row, or down a column. A column-major `a` is always vectorized.
value4 vec4_of_a(Row row, uint k) {
    uint at;
    if (VECTORIZED_A) return locate_a(row, k, at) ? load4_a(at) : value4(0);
    value4 vector;
    [[unroll]] for (uint i = 0; i < 4; ++i) vector[i] = element_of_a(row, k + i);
    return vector;
}

value4 vec4_of_b(uint k, uint n) {
    uint at;
    if (VECTORIZED_B) return locate_b(k, n, at) ? load4_b(at) : value4(0);
    value4 vector;
    [[unroll]] for (uint i = 0; i < 4; ++i) {
        vector[i] = element_of_b(COLUMN_MAJOR_B ? k + i : k, COLUMN_MAJOR_B ? n : n + i);
    }
    return vector;
}

#define EPILOGUE_INPUT(t, ACCESS)                                                                   \
    uint row_of_##t(uint m) { return t##_offset + m * t##_strides.x + tile.batch * t##_strides.y; } \
    value element_of_##t(uint m, uint n) {                                                          \
        if (ACCESS == ABSENT) return value(0);                                                      \
        return load_##t(row_of_##t(m) + (ACCESS == BROADCAST ? 0 : min(n, N - 1)));                 \
    }                                                                                               \
    value4 vec4_of_##t(uint m, uint n) {                                                            \
        if (ACCESS == VECTORIZED) return load4_##t(row_of_##t(m) + n);                              \
        value4 vector;                                                                              \
        [[unroll]] for (uint i = 0; i < 4; ++i) vector[i] = element_of_##t(m, n + i);               \
        return vector;                                                                              \
    }
EPILOGUE_INPUT(e, E_ACCESS)
EPILOGUE_INPUT(f, F_ACCESS)

value4 evaluate_lanes(value4 sums, value4 first, value4 second, value4 third) {
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        sums[lane] = evaluate(value4(sums[lane], first[lane], second[lane], third[lane]));
    }
    return sums;
}

// The epilogue of four neighbouring sums. It loads its inputs, so kernels run several before they
// store any, and the loads overlap. A kernel calls it in one place only: NVIDIA's compiler stops
// inlining a shader with too many calls, and its arrays then leave the registers.
value4 apply_epilogue(uint m, uint n, value4 sums) {
    m = min(m, M - 1);
    n = min(n, (N - 1) & ~3u);
    value4 third = G_START == 0 ? value4(0) : load4_literals(G_START + n);
    return evaluate_lanes(sums, vec4_of_e(m, n), vec4_of_f(m, n), third);
}

// The same in two steps, for a kernel that hides the wait for the loads behind its sums.
// gemm_tiled.comp must not use them: its float64 variant then runs 15 times slower on NVIDIA.
struct EpilogueInputs {
    value4 first, second, third;
};

EpilogueInputs load_epilogue(uint m, uint n) {
    m = min(m, M - 1);
    n = min(n, (N - 1) & ~3u);
    value4 third = G_START == 0 ? value4(0) : load4_literals(G_START + n);
    return EpilogueInputs(vec4_of_e(m, n), vec4_of_f(m, n), third);
}

value4 apply_epilogue(value4 sums, EpilogueInputs inputs) {
    return evaluate_lanes(sums, inputs.first, inputs.second, inputs.third);
}

uint index_in_c(uint m, uint n) {
    if (!COLUMN_MAJOR_C) return tile.c_base + m * c_strides.x + n;
    uint pixels = output_size.x * output_size.y * output_size.z;
    uint image = SPATIAL_AXES == 0 ? 0 : m / pixels;
    return tile.c_base + image * c_strides.z + n * c_strides.x + (m - image * pixels);
}

void store_vec4(uint m, uint n, value4 vector) {
    if (m >= M || n >= N) return;
    uint at = index_in_c(m, n);
    if (VECTORIZED_C && !COLUMN_MAJOR_C) {
        store4_c(at, vector);
        return;
    }
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        if (n + lane < N) store_c(at + lane * (COLUMN_MAJOR_C ? c_strides.x : 1), vector[lane]);
    }
}

// Where `c` is column-major, so many neighbouring threads take neighbouring rows.
const uint ROW_RUN = COLUMN_MAJOR_C ? 32 : 1;

// For kernels with one thread for each vec4 of `c`: finds this thread's. False past the last one.
bool find_vec4(out uint m, out uint n) {
    uint vectors = ceil_div(N, 4), run = thread_index() / ROW_RUN;
    uint row = run / vectors * ROW_RUN + thread_index() % ROW_RUN;
    m = BATCHED ? row % M : row;
    n = run % vectors * 4;
    select_batch(BATCHED ? row / M : 0);
    tile.k_end = K;
    return row < batches * M;
}
