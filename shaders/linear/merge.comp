// Adds the partial sums of a product that was split along k, and applies its epilogue.
// They are `b`, with one row for each split and one column for each element of a batch.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x = 64) in;
#include "product.glsl"

void main() {
    uint m, n;
    if (!take_quad(m, n)) return;
    share.b_base += m * N;
    value4 total = value4(0);
    for (uint split = 0; split < K; split += 4) {
        total += (quad_of_b(split, n) + quad_of_b(split + 1, n)) +
                 (quad_of_b(split + 2, n) + quad_of_b(split + 3, n));
    }
    store_quad(m, n, finished(m, n, total));
}
