// GEMM, GEMV and convolution on 8-bit integers, with exact 32-bit sums:
//
//   c = (a - a_zero) @ (b - b_zero), or if SCALED, epilogue((that + bias) * (a_scale * b_scale))
//
// Both operands are contiguous along K, so that a word holds four terms of a sum. The bytes are
// multiplied as they are, and the zero points come in at the end, through the sum of each row and
// column. A team of LANES threads divides K for ROWS rows and four columns. Nothing is staged: the
// teams of a workgroup form a rectangle, and find each other's operands in the cache.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants DOT_PRODUCTS 0 1
#pragma variants SCALED 0 1
#pragma variants NARROW NATIVE PACKED
#if DOT_PRODUCTS
#extension GL_EXT_spirv_intrinsics : require
#endif
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 1;
layout(constant_id = 1) const uint ROWS = 1;
layout(constant_id = 2) const uint LANES = 1;
layout(constant_id = 3) const uint TEAMS_N = 1;
layout(constant_id = 4) const uint WORDS = 1;  // of each row and column in one iteration; 1 or 4
// What each parameter has an element for: 0 if it is a scalar, or the bits below.
layout(constant_id = 5) const uint A_ZERO_AXES = 0;
layout(constant_id = 6) const uint B_ZERO_AXES = 0;
layout(constant_id = 7) const uint BIAS_AXES = 0;
layout(constant_id = 8) const uint B_SCALE_AXES = 0;
layout(constant_id = 9) const bool SYMMETRIC = false;  // `b_zero` is 0, so rows need no sums
layout(constant_id = 10) const bool PREFETCHES = false;  // there are registers to do so throughout
#include "gemm.glsl"

const uint PER_ROW_OR_COLUMN = 1, PER_BATCH = 2;

INPUT(6, a_zero)
INPUT(7, b_zero)
#if SCALED
INPUT(8, bias)
INPUT(9, a_scale)
INPUT(10, b_scale)
#endif

const uint TEAMS_M = THREADS / LANES / TEAMS_N;
const bool A_SIGNED = kind_of(a_DTYPE) == KIND_SIGNED, B_SIGNED = kind_of(b_DTYPE) == KIND_SIGNED;
const uint ONES = 0x01010101;

shared ivec4 lane_sums[ROWS * THREADS];

#if DOT_PRODUCTS
// GL_EXT_integer_dot_product has these too, but only in a glslang of 2025 or later.
#define PACKED_DOT(opcode, type, name)                                                       \
    spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], \
                      id = opcode) type name(uint x, uint y, spirv_literal int format);
PACKED_DOT(4450, int, signed_dot)
PACKED_DOT(4451, uint, unsigned_dot)
PACKED_DOT(4452, int, signed_unsigned_dot)

int dot4(uint x, bool x_signed, uint y, bool y_signed) {
    if (x_signed) return y_signed ? signed_dot(x, y, 0) : signed_unsigned_dot(x, y, 0);
    return y_signed ? signed_unsigned_dot(y, x, 0) : int(unsigned_dot(x, y, 0));
}
#else
ivec4 bytes_of(uint word, bool is_signed) {
    return is_signed ? ivec4(word << 24, word << 16, word << 8, word) >> 24
                     : ivec4(split_bytes(word));
}

int dot4(uint x, bool x_signed, uint y, bool y_signed) {
    ivec4 products = bytes_of(x, x_signed) * bytes_of(y, y_signed);
    return products.x + products.y + products.z + products.w;
}
#endif

uint parameter_index(uint axes, uint position, uint extent) {
    uint batch = (axes & PER_BATCH) != 0 ? tile.batch : 0;
    return (axes & PER_ROW_OR_COLUMN) != 0 ? batch * extent + min(position, extent - 1) : batch;
}

int zero_of_row(uint m) { return int(load_a_zero(parameter_index(A_ZERO_AXES, m, M))); }
int zero_of_column(uint n) { return int(load_b_zero(parameter_index(B_ZERO_AXES, n, N))); }

// WORDS words from k on. Bytes past K are zero, and a convolution's padding is `padding`.
uvec4 words_of_a(Row row, uint k, uint padding) {
    uint at;
    if (VECTORIZED_A) {
        if (!locate_a(row, k, at) && SPATIAL_AXES > 0) return uvec4(padding * ONES);
        return load_vector_a(4 * WORDS, at / (4 * WORDS));
    }
    uvec4 bytes;
    [[unroll]] for (uint i = 0; i < 4; ++i) {
        bytes[i] = locate_a(row, k + i, at) ? load_bits_a(at).x : k + i < K ? padding : 0;
    }
    return uvec4(join_bytes(bytes), 0, 0, 0);
}

uvec4 words_of_b(uint k, uint n) {
    uint at = tile.b_base + min(n, N - 1) * b_strides.x + k;
    if (VECTORIZED_B) return load_vector_b(4 * WORDS, at / (4 * WORDS));
    uvec4 bytes;
    [[unroll]] for (uint i = 0; i < 4; ++i) bytes[i] = k + i < K ? load_bits_b(at + i).x : 0;
    return uvec4(join_bytes(bytes), 0, 0, 0);
}

// Leaves this lane's part of each sum in shared memory.
void multiply(uint m, uint n, uint lane) {
    Row rows[ROWS];
    ivec4 sums[ROWS], column_sums = ivec4(0), column_zeros = ivec4(0);
    int row_sums[ROWS], row_zeros[ROWS];
    [[unroll]] for (uint i = 0; i < ROWS; ++i) {
        rows[i] = row_of_a(m + i);
        sums[i] = ivec4(0);
        row_sums[i] = 0;
        row_zeros[i] = zero_of_row(m + i);
    }
    [[unroll]] for (uint j = 0; j < 4 && !SYMMETRIC; ++j) column_zeros[j] = zero_of_column(n + j);

    [[dont_unroll]] for (uint k = lane * 4 * WORDS; k < K; k += LANES * 4 * WORDS) {
        uvec4 left[ROWS], right[4];
        [[unroll]] for (uint j = 0; j < 4; ++j) right[j] = words_of_b(k, n + j);
        [[unroll]] for (uint i = 0; i < ROWS; ++i) {
            left[i] = words_of_a(rows[i], k, row_zeros[0] & 0xFF);
        }
        [[unroll]] for (uint word = 0; word < WORDS; ++word) {
            [[unroll]] for (uint j = 0; j < 4; ++j) {
                column_sums[j] += dot4(right[j][word], B_SIGNED, ONES, B_SIGNED);
            }
            [[unroll]] for (uint i = 0; i < ROWS; ++i) {
                if (!SYMMETRIC) row_sums[i] += dot4(left[i][word], A_SIGNED, ONES, A_SIGNED);
                [[unroll]] for (uint j = 0; j < 4; ++j) {
                    sums[i][j] += dot4(left[i][word], A_SIGNED, right[j][word], B_SIGNED);
                }
            }
        }
    }

    if (lane == 0) column_sums -= int(K) * column_zeros;
    [[unroll]] for (uint i = 0; i < ROWS; ++i) {
        lane_sums[i * THREADS + gl_LocalInvocationID.x] =
            sums[i] - row_zeros[i] * column_sums - row_sums[i] * column_zeros;
    }
}

#if SCALED
// What the epilogue reads is loaded ahead, since a small product would take as long to wait for it.
ivec4 column_biases;
vec4 column_scales, next_e, next_f;

void prefetch_columns(uint n) {
    [[unroll]] for (uint j = 0; j < 4; ++j) {
        column_biases[j] = int(load_bits_bias(parameter_index(BIAS_AXES, n + j, N)).x);
        precise float scale =
            load_a_scale(0) * load_b_scale(parameter_index(B_SCALE_AXES, n + j, N));
        column_scales[j] = scale;
    }
}

void prefetch_row(uint m, uint n) {
    next_e = vec4_of_e(m, n);
    next_f = vec4_of_f(m, n);
}

void store_sums(uint m, uint n, ivec4 sums) {
    precise vec4 scaled_sums = vec4(sums + column_biases) * column_scales;
    vec4 results;
    [[unroll]] for (uint j = 0; j < 4; ++j) {
        results[j] = evaluate(vec4(scaled_sums[j], next_e[j], next_f[j], 0));
    }
    store_vec4(m, n, results);
}
#else
void prefetch_columns(uint n) {}
void prefetch_row(uint m, uint n) {}

void store_sums(uint m, uint n, ivec4 sums) {
    uint at = tile.c_base + m * c_strides.x + n;
    if (VECTORIZED_C) {
        store_vector_c(16, at / 4, uvec4(sums));
        return;
    }
    [[unroll]] for (uint j = 0; j < 4; ++j) {
        if (n + j < N) store_bits_c(at + j, uvec2(sums[j], 0));
    }
}
#endif

void main() {
    if (!find_tile(TEAMS_M * ROWS, TEAMS_N * 4)) return;
    uint team = gl_LocalInvocationID.x / LANES, lane = gl_LocalInvocationID.x % LANES;
    uint m = tile.row + team / TEAMS_N * ROWS, n = tile.column + team % TEAMS_N * 4;
    uint rows = m < M && n < N ? min(M - m, ROWS) : 0;
    if (PREFETCHES && lane < rows) prefetch_columns(n), prefetch_row(m + lane, n);
    if (rows > 0) multiply(m, n, lane);
    if (!PREFETCHES && lane < rows) prefetch_columns(n), prefetch_row(m + lane, n);
    if (LANES > 1) barrier();

    [[dont_unroll]] for (uint i = lane; i < rows; i += LANES) {
        ivec4 sums = ivec4(0);
        // Each lane starts at its own part, which keeps them in different banks.
        [[unroll]] for (uint other = 0; other < LANES; ++other) {
            sums += lane_sums[i * THREADS + team * LANES + (lane + other) % LANES];
        }
        store_sums(m + i, n, sums);
        if (LANES < ROWS && i + LANES < rows) prefetch_row(m + i + LANES, n);
    }
}
