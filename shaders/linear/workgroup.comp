// The float16 GEMM for large, aligned, row-major matrices, through VK_NV_cooperative_matrix2. The
// driver stages and pipelines the loads.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_NV_cooperative_matrix2
#include "workgroup_matrix.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint ROWS = 128;
layout(constant_id = 2) const uint COLUMNS = 128;
layout(constant_id = 3) const uint DEPTH = 64;
layout(constant_id = 4) const uint UNROLL = 4;
#include "product.glsl"

BLOCK(0, readonly, float16_t, a_halves)
BLOCK(1, readonly, float16_t, b_halves)
BLOCK(5, writeonly, float16_t, c_halves)

#define MULTIPLY(a_layout, b_layout, k)                                            \
    {                                                                              \
        Matrix(float16_t, ROWS, DEPTH, gl_MatrixUseA) left;                        \
        Matrix(float16_t, DEPTH, COLUMNS, gl_MatrixUseB) right;                    \
        coopMatLoadTensorNV(left, a_halves, aligned(share.a_base),                 \
                            sliceTensorLayoutNV(a_layout, row, ROWS, k, DEPTH));   \
        coopMatLoadTensorNV(right, b_halves, aligned(share.b_base),                \
                            sliceTensorLayoutNV(b_layout, k, DEPTH, column, COLUMNS)); \
        sums = coopMatMulAdd(left, right, sums);                                   \
    }

float epilogue(const in uint i, const in uint j, const in float sum) {
    uint m = min(share.row + i, M - 1), n = share.column + j;
    return evaluate(vec4(sum, element_of_e(m, n), element_of_f(m, n), 0));
}

void main() {
    if (!take_tile(ROWS, COLUMNS)) return;
    uint row = share.row, column = aligned(share.column), k = 0;
    Matrix(float, ROWS, COLUMNS, gl_MatrixUseAccumulator) sums =
        Matrix(float, ROWS, COLUMNS, gl_MatrixUseAccumulator)(0.0);

    if (row + ROWS <= M && column + COLUMNS <= N) {
        tensorLayoutNV<2> a_inner = UNCLAMPED(M, K, a_strides.y);
        tensorLayoutNV<2> b_inner = UNCLAMPED(K, N, b_strides.y);
        [[dont_unroll]] for (; k + UNROLL * DEPTH <= K; k += UNROLL * DEPTH) {
            [[unroll]] for (uint step = 0; step < UNROLL; ++step) {
                MULTIPLY(a_inner, b_inner, aligned(k) + step * DEPTH)
            }
        }
    }
    Clamped a_edge = CLAMPED(M, aligned(K), a_strides.y);
    Clamped b_edge = CLAMPED(K, aligned(N), b_strides.y);
    [[dont_unroll]] for (; k < K; k += DEPTH) MULTIPLY(a_edge, b_edge, aligned(k))

    if (STEPS > 0) coopMatPerElementNV(sums, sums, epilogue);
    Clamped c_edge = CLAMPED(M, aligned(N), c_strides.x);
    coopMatStoreTensorNV(Matrix(float16_t, ROWS, COLUMNS, gl_MatrixUseAccumulator)(sums), c_halves,
                         aligned(share.c_base),
                         sliceTensorLayoutNV(c_edge, row, ROWS, column, COLUMNS));
}
