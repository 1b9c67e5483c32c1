// GEMV on packed weights, which are decoded in registers. All arithmetic is float32.
//
// A workgroup takes ROWS rows, and BATCHES batches of COLUMNS columns. Its threads divide K. Each
// holds a chunk of `a` in registers while the batches stream past, and loads the next batch while
// it multiplies this one.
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
layout(constant_id = 0) const uint THREADS = 32;  // at least ROWS * BATCHES * COLUMNS
layout(constant_id = 1) const uint ROWS = 1;
layout(constant_id = 2) const uint COLUMNS = 4;
layout(constant_id = 3) const uint BATCHES = 1;
layout(constant_id = 7) const uint LANES = 1;  // of a subgroup, or 1 in the variant without them
// The threads take all of K at once. With no loop in the way, all loads are issued together.
layout(constant_id = 8) const bool ONE_STEP = false;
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

// A batch has a sum for each row and product. Those with the twin follow those with `b`.
const uint PRODUCTS = PAIRED ? 2 * COLUMNS : COLUMNS, SUMS = ROWS * PRODUCTS;
const uint PARTS = THREADS / LANES, OCTETS = CHUNK / 8;

shared float partial_sums[PARTS * BATCHES * SUMS], partial_squares[PARTS * ROWS];

mat2x4 left[ROWS * OCTETS];
Chunk next[PRODUCTS];
float sums[SUMS], squares[ROWS];

// Declares `mat2x4 name(start, k)`: elements k to k + 7 of the row at `start`, and zero past K.
// Vector loads are clamped and then masked, since in a branch each would wait for the one before.
#define OCTET_LOADER(name, x)                                                           \
    mat2x4 name(uint start, uint k) {                                                   \
        mat2x4 octet;                                                                   \
        uint at = start + min(k, K - 8);                                                \
        if (!VECTORIZED_A) {                                                            \
            [[unroll]] for (uint i = 0; i < 8; ++i) {                                   \
                octet[i / 4][i % 4] = k + i < K ? load_##x(start + k + i) : 0;          \
            }                                                                           \
        } else if (size_of(x##_DTYPE) == 2) {                                           \
            uvec4 words = load_vector_##x(16, at / 8) & (k < K ? ~0u : 0);              \
            octet[0] = from_bits(x##_DTYPE, Bits4(split_halves(words.xy), uvec4(0)));   \
            octet[1] = from_bits(x##_DTYPE, Bits4(split_halves(words.zw), uvec4(0)));   \
        } else {                                                                        \
            octet[0] = mix(vec4(0), load4_##x(at), bvec4(k < K));                       \
            octet[1] = mix(vec4(0), load4_##x(at + 4), bvec4(k < K));                   \
        }                                                                               \
        return octet;                                                                   \
    }
OCTET_LOADER(octet_of_a, a)
#if FUSED
OCTET_LOADER(octet_of_norm_weight, norm_weight)
#endif

// One chain of fused multiply-adds, where `sum + dot(x, y)` would take an instruction more.
float add_products(float sum, mat2x4 x, mat2x4 y) {
    [[unroll]] for (uint i = 0; i < 8; ++i) sum = fma(x[i / 4][i % 4], y[i / 4][i % 4], sum);
    return sum;
}

void load_rows(uint row, uint k) {
    [[unroll]] for (uint n = 0; n < ROWS * OCTETS; ++n) {
        uint i = n / OCTETS, first = k + n % OCTETS * 8;
        left[n] = octet_of_a(a_offset + min(row + i, M - 1) * a_strides.y, first);
#if FUSED
        if (NORMALIZED) {
            squares[i] = add_products(squares[i], left[n], left[n]);
            left[n] = matrixCompMult(left[n], octet_of_norm_weight(0, first));
        }
#endif
    }
}

void prefetch_batch(uint column, uint k) {
    [[unroll]] for (uint j = 0; j < COLUMNS; ++j) {
        next[j] = load_chunk(column + j, k);
#if FUSED
        if (PAIRED) next[PRODUCTS - COLUMNS + j] = load_twin_chunk(column + j, k);
#endif
    }
}

void multiply_chunk(uint j, Chunk chunk) {
    [[unroll]] for (uint i = 0; i < ROWS; ++i) sums[i * PRODUCTS + j] = 0;
    [[unroll]] for (uint n = 0; n < OCTETS; ++n) {
        mat2x4 right = unscaled_octet(chunk, 8 * n);
        [[unroll]] for (uint i = 0; i < ROWS; ++i) {
            uint at = i * PRODUCTS + j;
            sums[at] = add_products(sums[at], left[i * OCTETS + n], right);
        }
    }
    [[unroll]] for (uint i = 0; i < ROWS; ++i) sums[i * PRODUCTS + j] *= chunk_scale(chunk);
}

// Adds a subgroup's `sums` to its partial sums, by a reduce-scatter: in each step a lane hands half
// of its sums to another. That takes far fewer shuffles than a reduction of each.
void accumulate(uint batch, bool is_first) {
    const uint owners = SUMS < LANES ? SUMS : LANES;
    uint lane = local_index() % LANES;
#if SUBGROUPS
    [[unroll]] for (uint bit = 1; bit < owners; bit *= 2) {
        bool odd = (lane & bit) != 0;
        [[unroll]] for (uint n = 0; n < SUMS / 2; ++n) {
            if (n >= SUMS / (2 * bit)) break;
            vec2 pair = vec2(sums[2 * n], sums[2 * n + 1]);
            sums[n] = (odd ? pair.y : pair.x) + subgroupShuffleXor(odd ? pair.x : pair.y, bit);
        }
    }
    [[unroll]] for (uint bit = owners; bit < LANES; bit *= 2) {
        sums[0] += subgroupShuffleXor(sums[0], bit);
    }
#endif
    if (lane >= owners) return;
    [[unroll]] for (uint n = 0; n < SUMS / owners; ++n) {
        uint at = (local_index() / LANES * BATCHES + batch) * SUMS + n * owners + lane;
        partial_sums[at] = is_first ? sums[n] : partial_sums[at] + sums[n];
    }
}

// The tile's products along the THREADS * CHUNK elements of K from `start` on.
void multiply_step(uint row, uint column, uint start) {
    uint k = start + local_index() * CHUNK;
    prefetch_batch(column, k);
    load_rows(row, k);
    [[dont_unroll]] for (uint batch = 0; batch < BATCHES; ++batch) {
        Chunk chunks[PRODUCTS];
        [[unroll]] for (uint j = 0; j < PRODUCTS; ++j) chunks[j] = next[j];
        if (batch + 1 < BATCHES) prefetch_batch(column + (batch + 1) * COLUMNS, k);
        [[unroll]] for (uint j = 0; j < PRODUCTS; ++j) multiply_chunk(j, chunks[j]);
        accumulate(batch, start == 0);
    }
}

void share_squares() {
    [[unroll]] for (uint i = 0; i < ROWS; ++i) {
#if SUBGROUPS
        squares[i] = subgroupAdd(squares[i]);
#endif
        uint part = local_index() / LANES;
        if (local_index() % LANES == 0) partial_squares[part * ROWS + i] = squares[i];
    }
}

// Of row i and column j of the tile: the product with `b`, that with its twin, and the squares.
vec3 totals(uint i, uint j) {
    vec3 total = vec3(0);
    [[unroll]] for (uint part = 0; part < PARTS; ++part) {
        uint at = (part * BATCHES + j / COLUMNS) * SUMS + i * PRODUCTS + j % COLUMNS;
        total.x += partial_sums[at];
        if (PAIRED) total.y += partial_sums[at + COLUMNS];
        if (NORMALIZED) total.z += partial_squares[part * ROWS + i];
    }
    return total;
}

void main() {
    // Rows vary fastest, so workgroups that read the same weights run together.
    const uint width = BATCHES * COLUMNS;
    uint row_tiles = ceil_div(M, ROWS);
    uint column_tile = row_tiles == 1 ? group_index() : group_index() / row_tiles;
    uint row = (group_index() - column_tile * row_tiles) * ROWS, column = column_tile * width;
    if (column >= N) return;
    select_batch(0);

    // The epilogue's inputs are loaded now, so that nothing waits for them at the end.
    uint i = local_index() / width, j = local_index() % width, m = row + i, n = column + j;
    vec4 operands = vec4(0, element_of_e(min(m, M - 1), n), element_of_f(min(m, M - 1), n), 0);

    [[unroll]] for (uint each = 0; each < ROWS; ++each) squares[each] = 0;
    if (ONE_STEP) {
        multiply_step(row, column, 0);
    } else {
        [[dont_unroll]] for (uint start = 0; start < K; start += THREADS * CHUNK) {
            multiply_step(row, column, start);
        }
    }
    if (NORMALIZED) share_squares();
    barrier();
    if (i >= ROWS || m >= M || n >= N) return;

    vec3 total = K == 0 ? vec3(0) : totals(i, j);
#if FUSED
    if (NORMALIZED) total.xy *= inversesqrt(total.z / K + EPSILON);
#endif
    operands[0] = total.x;
    if (PAIRED) operands[1] = total.y;
    store_c(c_offset + m * c_strides.x + n, evaluate(operands));
}
