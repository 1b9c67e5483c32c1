// Unpacks quantized weights into the row-major matrix c[K, N], for a GEMM that can't read them.
// A thread takes one chunk from each of four neighbouring columns, so its stores are vectors.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 64) in;
#include "gemm.glsl"
#include "quantized.glsl"

void main() {
    uint vectors = ceil_div(N, 4);
    uint n = thread_index() % vectors * 4, k = thread_index() / vectors * CHUNK;
    if (k >= K) return;
    select_batch(0);
    Chunk chunks[4];
    [[unroll]] for (uint j = 0; j < 4; ++j) chunks[j] = load_chunk(n + j, k);
    [[unroll]] for (uint first = 0; first < CHUNK; first += 8) {
        mat2x4 octets[4];
        [[unroll]] for (uint j = 0; j < 4; ++j) {
            octets[j] = unscaled_octet(chunks[j], first) * chunk_scale(chunks[j]);
        }
        [[unroll]] for (uint i = 0; i < 8; ++i) {
            vec4 row;
            [[unroll]] for (uint j = 0; j < 4; ++j) row[j] = octets[j][i / 4][i % 4];
            store_vec4(k + first + i, n, row);
        }
    }
}
