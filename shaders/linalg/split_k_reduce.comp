// The reduction pass of a split-K GEMM: adds the partial sums, and applies the epilogue.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 64) in;
#include "gemm.glsl"
#include "split_k.glsl"

void main() {
    uint m, n;
    if (!find_vec4(m, n)) return;
    EpilogueInputs inputs = load_epilogue(m, n);
    store_vec4(m, n, apply_epilogue(sum_of_splits(m, n), inputs));
}
