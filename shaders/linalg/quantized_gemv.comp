// GEMV on packed weights, which are decoded in registers. All arithmetic is float32.
//
// A workgroup takes ROWS rows and COLUMNS columns, and its threads divide K. A thread loads a chunk
// of each column before it waits for any, and uses each element of `a` for all of them.
//
// The FUSED variant does what surrounds the product in a transformer, to save its barriers:
//
//   NORMALIZED  `a` goes through an RMS norm first. The norm's weight multiplies `a` as it is
//               loaded, and its root divides the sums at the end.
//   PAIRED      `a` also multiplies a twin of `b`. The epilogue gets that product in place of `e`.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants FUSED 0 1
#pragma variants NARROW NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 32;  // at least ROWS * COLUMNS
layout(constant_id = 1) const uint ROWS = 1;
layout(constant_id = 2) const uint COLUMNS = 4;
layout(constant_id = 3) const uint PARTS = 1;  // of each sum: the subgroups, or else the threads
#include "gemm.glsl"
#include "quantized.glsl"

#if FUSED
layout(constant_id = 4) const bool NORMALIZED = false;
layout(constant_id = 5) const bool PAIRED = false;
layout(constant_id = 6) const float EPSILON = 0;
INPUT(8, norm_weight)
INPUT(9, twin)
INPUT(10, twin_scales)
INPUT(11, twin_zero_points)
CHUNK_LOADER(load_twin_chunk, twin, twin_scales, twin_zero_points)
#else
const bool NORMALIZED = false, PAIRED = false;
#endif

// For each row: the products with `b`, those with its twin, and the sum of squares.
const uint PRODUCTS = PAIRED ? 2 * COLUMNS : COLUMNS;
const uint ROW_SUMS = NORMALIZED ? PRODUCTS + 1 : PRODUCTS;
float sums[ROWS * ROW_SUMS];
shared float parts[PARTS * ROWS * ROW_SUMS];

// Declares `mat2x4 name(start, k)`: elements k to k + 7 of the row at `start`, and zero past K.
#define ROW_LOADER(name, x)                                                          \
    mat2x4 name(uint start, uint k) {                                                \
        mat2x4 elements;                                                             \
        if (!VECTORIZED_A) {                                                         \
            [[unroll]] for (uint i = 0; i < 8; ++i) {                                \
                elements[i / 4][i % 4] = k + i < K ? load_##x(start + k + i) : 0;    \
            }                                                                        \
        } else if (size_of(x##_DTYPE) == 2) {                                        \
            uvec4 words = load_vector_##x(16, (start + k) / 8);                      \
            elements[0] = from_bits(x##_DTYPE, Bits4(split_halves(words.xy), uvec4(0))); \
            elements[1] = from_bits(x##_DTYPE, Bits4(split_halves(words.zw), uvec4(0))); \
        } else {                                                                     \
            elements = mat2x4(load4_##x(start + k), load4_##x(start + k + 4));       \
        }                                                                            \
        return elements;                                                             \
    }
ROW_LOADER(eight_of_a, a)
#if FUSED
ROW_LOADER(eight_of_norm_weight, norm_weight)
#endif

// One chain of fused multiply-adds, where `sum + dot(x, y)` would take an instruction more.
float add_products(float sum, mat2x4 x, mat2x4 y) {
    [[unroll]] for (uint i = 0; i < 8; ++i) sum = fma(x[i / 4][i % 4], y[i / 4][i % 4], sum);
    return sum;
}

void multiply_chunks(uint row, uint column, uint k) {
    Chunk chunks[PRODUCTS];
    [[unroll]] for (uint j = 0; j < COLUMNS; ++j) {
        chunks[j] = load_chunk(column + j, k);
#if FUSED
        if (PAIRED) chunks[PRODUCTS - COLUMNS + j] = load_twin_chunk(column + j, k);
#endif
    }
    float unscaled[ROWS * PRODUCTS];
    [[unroll]] for (uint n = 0; n < ROWS * PRODUCTS; ++n) unscaled[n] = 0;

    [[unroll]] for (uint first = 0; first < CHUNK; first += 8) {
        mat2x4 left[ROWS];
        [[unroll]] for (uint i = 0; i < ROWS; ++i) {
            left[i] = eight_of_a(a_offset + min(row + i, M - 1) * a_strides.y, k + first);
#if FUSED
            if (!NORMALIZED) continue;
            uint squares = (i + 1) * ROW_SUMS - 1;
            sums[squares] = add_products(sums[squares], left[i], left[i]);
            left[i] = matrixCompMult(left[i], eight_of_norm_weight(0, k + first));
#endif
        }
        [[unroll]] for (uint j = 0; j < PRODUCTS; ++j) {
            mat2x4 right =
                mat2x4(unscaled_weights(chunks[j], first), unscaled_weights(chunks[j], first + 4));
            [[unroll]] for (uint i = 0; i < ROWS; ++i) {
                unscaled[i * PRODUCTS + j] = add_products(unscaled[i * PRODUCTS + j], left[i], right);
            }
        }
    }
    [[unroll]] for (uint n = 0; n < ROWS * PRODUCTS; ++n) {
        sums[n / PRODUCTS * ROW_SUMS + n % PRODUCTS] += unscaled[n] * chunks[n % PRODUCTS].scale;
    }
}

void share_sums() {
    [[unroll]] for (uint n = 0; n < ROWS * ROW_SUMS; ++n) {
#if SUBGROUPS
        sums[n] = subgroupAdd(sums[n]);
        if (gl_SubgroupInvocationID == 0) parts[gl_SubgroupID * ROWS * ROW_SUMS + n] = sums[n];
#else
        parts[local_index() * ROWS * ROW_SUMS + n] = sums[n];
#endif
    }
    barrier();
}

float total(uint i, uint j) {
    float sum = 0;
    [[unroll]] for (uint part = 0; part < PARTS; ++part) sum += parts[(part * ROWS + i) * ROW_SUMS + j];
    return sum;
}

void main() {
    // Rows vary fastest, so workgroups that read the same weights run together.
    uint row_tiles = ceil_div(M, ROWS), column_tile = row_tiles == 1 ? group_index() : group_index() / row_tiles;
    uint row = (group_index() - column_tile * row_tiles) * ROWS, column = column_tile * COLUMNS;
    if (column >= N) return;
    select_batch(0);

    // The epilogue's inputs are loaded now, so that nothing waits for them at the end.
    uint i = local_index() / COLUMNS, j = local_index() % COLUMNS, m = row + i, n = column + j;
    bool stores = i < ROWS && m < M && n < N;
    vec4 operands = stores ? vec4(0, element_of_e(m, n), element_of_f(m, n), 0) : vec4(0);

    [[unroll]] for (uint sum = 0; sum < ROWS * ROW_SUMS; ++sum) sums[sum] = 0;
    [[dont_unroll]] for (uint k = local_index() * CHUNK; k < K; k += THREADS * CHUNK) {
        multiply_chunks(row, column, k);
    }
    share_sums();
    if (!stores) return;

    float factor = 1;
#if FUSED
    if (NORMALIZED) factor = inversesqrt(total(i, ROW_SUMS - 1) / K + EPSILON);
    if (PAIRED) operands[1] = total(i, PRODUCTS - COLUMNS + j) * factor;
#endif
    operands[0] = total(i, j) * factor;
    store_c(c_offset + m * c_strides.x + n, evaluate(operands));
}
