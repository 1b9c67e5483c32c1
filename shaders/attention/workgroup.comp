// float16 attention on tensor cores, through VK_NV_cooperative_matrix2. A row's maximum and sum are
// held in every column of a matrix, so that all the arithmetic is between matrices.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_NV_cooperative_matrix2
#include "workgroup_matrix.glsl"

layout(local_size_x = 128) in;
#include "heads.glsl"

BLOCK(0, readonly, float16_t, q_halves)
BLOCK(1, readonly, float16_t, k_halves)
BLOCK(2, readonly, float16_t, v_halves)
BLOCK(4, writeonly, float16_t, result_halves)

#define Scores Matrix(float, QUERIES, KEYS, gl_MatrixUseAccumulator)
#define Sums Matrix(float, QUERIES, VALUE_SIZE, gl_MatrixUseAccumulator)

float scored(const in uint i, const in uint j, const in float product, const in uint first_key) {
    return score_of(product, head.first_query + i, first_key + j);
}
float larger(const in uint i, const in uint j, const in float x, const in float y) { return max(x, y); }
float exponential(const in uint i, const in uint j, const in float x) { return exp(x); }
float maximum(const in float x, const in float y) { return max(x, y); }
float sum(const in float x, const in float y) { return x + y; }
float either(const in float x, const in float y) { return x; }

void main() {
    if (!take_head()) return;
    Clamped q_layout = CLAMPED(queries, KEY_SIZE, q_strides.x);
    Clamped k_layout = CLAMPED(keys, KEY_SIZE, k_strides.x);
    Clamped v_layout = CLAMPED(keys, VALUE_SIZE, v_strides.x);
    tensorViewNV<2, false, 1, 0> transposed = createTensorViewNV(2, false, 1, 0);

    Matrix(float16_t, QUERIES, KEY_SIZE, gl_MatrixUseA) query_rows;
    coopMatLoadTensorNV(query_rows, q_halves, aligned(head.q_base),
                        sliceTensorLayoutNV(q_layout, head.first_query, QUERIES, 0, KEY_SIZE));
    Scores greatest = Scores(LOWEST), totals = Scores(0.0);
    Sums sums = Sums(0.0), spread;

    [[dont_unroll]] for (uint first_key = 0; first_key < head.key_end; first_key += KEYS) {
        Matrix(float16_t, KEY_SIZE, KEYS, gl_MatrixUseB) key_columns;
        coopMatLoadTensorNV(key_columns, k_halves, aligned(head.k_base),
                            sliceTensorLayoutNV(k_layout, first_key, KEYS, 0, KEY_SIZE), transposed);
        Scores scores = coopMatMulAdd(query_rows, key_columns, Scores(0.0));
        coopMatPerElementNV(scores, scores, scored, first_key);

        Scores raised, shrink, weights;
        coopMatReduceNV(raised, scores, gl_CooperativeMatrixReduceRowNV, maximum);
        coopMatPerElementNV(raised, raised, larger, greatest);
        coopMatPerElementNV(shrink, greatest - raised, exponential);
        coopMatPerElementNV(weights, scores - raised, exponential);
        greatest = raised;
        totals = totals * shrink + weights;

        Matrix(float16_t, KEYS, VALUE_SIZE, gl_MatrixUseB) value_rows;
        coopMatLoadTensorNV(value_rows, v_halves, aligned(head.v_base),
                            sliceTensorLayoutNV(v_layout, first_key, KEYS, 0, VALUE_SIZE));
        coopMatReduceNV(spread, shrink, gl_CooperativeMatrixReduceRowNV, either);
        sums = coopMatMulAdd(Matrix(float16_t, QUERIES, KEYS, gl_MatrixUseA)(weights), value_rows,
                             sums * spread);
    }

    coopMatReduceNV(spread, totals, gl_CooperativeMatrixReduceRowNV, sum);
    Clamped result_layout = CLAMPED(queries, VALUE_SIZE, result_strides.x);
    coopMatStoreTensorNV(
        Matrix(float16_t, QUERIES, VALUE_SIZE, gl_MatrixUseAccumulator)(sums / spread),
        result_halves, aligned(head.result_base),
        sliceTensorLayoutNV(result_layout, head.first_query, QUERIES, 0, VALUE_SIZE));
}
