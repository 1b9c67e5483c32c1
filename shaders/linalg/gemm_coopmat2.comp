// float16 GEMM on tensor cores for large, aligned, row-major matrices, through
// VK_NV_cooperative_matrix2. The driver stages and pipelines the loads.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_NV_cooperative_matrix2
#include "coopmat2.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint ROWS = 128;
layout(constant_id = 2) const uint COLUMNS = 128;
layout(constant_id = 3) const uint TILE_K = 64;
layout(constant_id = 4) const uint UNROLL = 4;
#include "gemm.glsl"

BLOCK(0, readonly, float16_t, a_halves)
BLOCK(1, readonly, float16_t, b_halves)
BLOCK(5, writeonly, float16_t, c_halves)

#define MULTIPLY(a_layout, b_layout, k)                                                 \
    {                                                                                   \
        Matrix(float16_t, ROWS, TILE_K, gl_MatrixUseA) left;                            \
        Matrix(float16_t, TILE_K, COLUMNS, gl_MatrixUseB) right;                        \
        coopMatLoadTensorNV(left, a_halves, aligned(tile.a_base),                       \
                            sliceTensorLayoutNV(a_layout, row, ROWS, k, TILE_K));       \
        coopMatLoadTensorNV(right, b_halves, aligned(tile.b_base),                      \
                            sliceTensorLayoutNV(b_layout, k, TILE_K, column, COLUMNS)); \
        sums = coopMatMulAdd(left, right, sums);                                        \
    }

float epilogue(const in uint i, const in uint j, const in float sum) {
    uint m = min(tile.row + i, M - 1), n = tile.column + j;
    return evaluate(vec4(sum, element_of_e(m, n), element_of_f(m, n), 0));
}

void main() {
    if (!find_tile(ROWS, COLUMNS)) return;
    uint row = tile.row, column = aligned(tile.column), k = 0;
    Matrix(float, ROWS, COLUMNS, gl_MatrixUseAccumulator) sums =
        Matrix(float, ROWS, COLUMNS, gl_MatrixUseAccumulator)(0.0);

    // Interior tiles need no bounds checks until the tail of K.
    if (row + ROWS <= M && column + COLUMNS <= N) {
        tensorLayoutNV<2> a_inner = UNCLAMPED(M, K, a_strides.y);
        tensorLayoutNV<2> b_inner = UNCLAMPED(K, N, b_strides.y);
        [[dont_unroll]] for (; k + UNROLL * TILE_K <= K; k += UNROLL * TILE_K) {
            [[unroll]] for (uint i = 0; i < UNROLL; ++i) {
                MULTIPLY(a_inner, b_inner, aligned(k) + i * TILE_K)
            }
        }
    }
    Clamped a_edge = CLAMPED(M, aligned(K), a_strides.y);
    Clamped b_edge = CLAMPED(K, aligned(N), b_strides.y);
    [[dont_unroll]] for (; k < K; k += TILE_K) MULTIPLY(a_edge, b_edge, aligned(k))

    if (INSTRUCTIONS > 0) coopMatPerElementNV(sums, sums, epilogue);
    Clamped c_edge = CLAMPED(M, aligned(N), c_strides.x);
    coopMatStoreTensorNV(Matrix(float16_t, ROWS, COLUMNS, gl_MatrixUseAccumulator)(sums), c_halves,
                         aligned(tile.c_base),
                         sliceTensorLayoutNV(c_edge, row, ROWS, column, COLUMNS));
}
