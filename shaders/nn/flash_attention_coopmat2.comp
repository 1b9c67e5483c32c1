// float16 flash attention with online softmax on tensor cores, through VK_NV_cooperative_matrix2.
// A row's maximum is repeated in every column of a matrix, and its sum is kept column by column
// until the end, so that all the arithmetic is between matrices.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_NV_cooperative_matrix2
#include "coopmat2.glsl"

layout(local_size_x = 128) in;
#include "flash_attention.glsl"

BLOCK(0, readonly, float16_t, q_halves)
BLOCK(1, readonly, float16_t, k_halves)
BLOCK(2, readonly, float16_t, v_halves)
BLOCK(4, writeonly, float16_t, result_halves)

// The matrices are padded with zeros to the widths that the device has.
const uint KEY_WIDTH = (KEY_SIZE + 31) / 32 * 32, VALUE_WIDTH = (VALUE_SIZE + 31) / 32 * 32;

#define Scores Matrix(float, QUERIES, KEYS, gl_MatrixUseAccumulator)
#define Sums Matrix(float, QUERIES, VALUE_WIDTH, gl_MatrixUseAccumulator)

float first_max(const in uint i, const in uint j, const in float x) {
    return softmax_start(tile.head, tile.first_query + i).x;
}
float first_sum(const in uint i, const in uint j, const in float x) {
    return j == 0 ? softmax_start(tile.head, tile.first_query + i).y : 0;
}
float scored(const in uint i, const in uint j, const in float qk, const in uint first_key) {
    return score_of(qk, tile.head, tile.first_query + i, first_key + j);
}
float larger(const in uint i, const in uint j, const in float x, const in float y) {
    return max(x, y);
}
float exp_of(const in uint i, const in uint j, const in float x) { return exp(x); }
float max_of(const in float x, const in float y) { return max(x, y); }
float sum_of(const in float x, const in float y) { return x + y; }
float first_of(const in float x, const in float y) { return x; }

void main() {
    if (!find_tile()) return;
    Clamped q_layout = CLAMPED(queries, KEY_SIZE, q_strides.x);
    Clamped k_layout = CLAMPED(max(tile.keys_end, 1), KEY_SIZE, k_strides.x);
    Clamped v_layout = CLAMPED(max(tile.keys_end, 1), VALUE_SIZE, v_strides.x);
    tensorViewNV<2, false, 1, 0> transposed = createTensorViewNV(2, false, 1, 0);

    Matrix(float16_t, QUERIES, KEY_WIDTH, gl_MatrixUseA) query_rows;
    coopMatLoadTensorNV(query_rows, q_halves, aligned(tile.head.q_base),
                        sliceTensorLayoutNV(q_layout, tile.first_query, QUERIES, 0, KEY_WIDTH));
    Scores row_max = Scores(LOWEST), row_sums = Scores(0.0);
    if (SINKS > 0 || OFFSETS != ABSENT || LENGTHS != ABSENT) {
        coopMatPerElementNV(row_max, row_max, first_max);
        coopMatPerElementNV(row_sums, row_sums, first_sum);
    }
    Sums sums = Sums(0.0), per_row;

    [[dont_unroll]] for (uint key = tile.keys_begin; key < tile.keys_end; key += KEYS) {
        Matrix(float16_t, KEY_WIDTH, KEYS, gl_MatrixUseB) key_columns;
        coopMatLoadTensorNV(key_columns, k_halves, aligned(tile.head.k_base),
                            sliceTensorLayoutNV(k_layout, key, KEYS, 0, KEY_WIDTH), transposed);
        Scores scores = coopMatMulAdd(query_rows, key_columns, Scores(0.0));
        coopMatPerElementNV(scores, scores, scored, key);

        Scores new_max, rescale, weights;
        coopMatReduceNV(new_max, scores, gl_CooperativeMatrixReduceRowNV, max_of);
        coopMatPerElementNV(new_max, new_max, larger, row_max);
        coopMatPerElementNV(rescale, row_max - new_max, exp_of);
        coopMatPerElementNV(weights, scores - new_max, exp_of);
        row_max = new_max;
        row_sums = row_sums * rescale + weights;

        Matrix(float16_t, KEYS, VALUE_WIDTH, gl_MatrixUseB) value_rows;
        coopMatLoadTensorNV(value_rows, v_halves, aligned(tile.head.v_base),
                            sliceTensorLayoutNV(v_layout, key, KEYS, 0, VALUE_WIDTH));
        // A row of `rescale` is one number. Reducing it repeats that across the width of `sums`.
        coopMatReduceNV(per_row, rescale, gl_CooperativeMatrixReduceRowNV, first_of);
        sums = coopMatMulAdd(Matrix(float16_t, QUERIES, KEYS, gl_MatrixUseA)(weights), value_rows,
                             sums * per_row);
    }

    coopMatReduceNV(per_row, row_sums, gl_CooperativeMatrixReduceRowNV, sum_of);
    Clamped result_layout = CLAMPED(queries, VALUE_SIZE, result_strides.x);
    coopMatStoreTensorNV(
        Matrix(float16_t, QUERIES, VALUE_WIDTH, gl_MatrixUseAccumulator)(sums / per_row),
        result_halves, aligned(tile.head.result_base),
        sliceTensorLayoutNV(result_layout, tile.first_query, QUERIES, 0, VALUE_WIDTH));
}
