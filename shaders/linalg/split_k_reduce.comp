// The reduction pass of a split-K GEMM: adds the partial sums, and applies the epilogue.
// They are bound as `b`, with one row for each split and one column for each element of a batch.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 64) in;
#include "gemm.glsl"

void main() {
    uint m, n;
    if (!find_vec4(m, n)) return;
    tile.b_base += m * N;
    value4 total = value4(0);
    for (uint split = 0; split < K; split += 4) {
        total += (vec4_of_b(split, n) + vec4_of_b(split + 1, n)) +
                 (vec4_of_b(split + 2, n) + vec4_of_b(split + 3, n));
    }
    store_vec4(m, n, apply_epilogue(m, n, total));
}
