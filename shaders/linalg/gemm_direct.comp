// GEMV, and GEMM straight from memory with no staging. A workgroup takes ROWS rows, and a thread
// four columns of them.
//
// On a GPU this is the matrix-vector kernel: SLICES sets of threads divide K, and add their sums in
// shared memory. On a CPU it runs every GEMM: barriers are slow there, and a load that all lanes
// have in common is nearly free.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 8;
layout(constant_id = 1) const uint ROWS = 1;
layout(constant_id = 2) const uint COLUMNS = 32;
#include "gemm.glsl"

const uint LANES = COLUMNS / 4, SLICES = THREADS / LANES;

shared value4 slice_sums[SLICES > 1 ? ROWS * THREADS : 1];

void main() {
    if (!find_tile(ROWS, COLUMNS)) return;
    uint thread = gl_LocalInvocationID.x, slice = SLICES > 1 ? thread / LANES : 0;
    uint n = tile.column + thread % LANES * 4;

    Row rows[ROWS];
    value4 sums[ROWS];
    [[unroll]] for (uint i = 0; i < ROWS; ++i) {
        rows[i] = row_of_a(tile.row + i);
        sums[i] = value4(0);
    }
    for (uint k = tile.k_begin + slice * 4; k < tile.k_end; k += SLICES * 4) {
        value4 right[4];
        [[unroll]] for (uint j = 0; j < 4; ++j) right[j] = vec4_of_b(k + j, n);
        [[unroll]] for (uint i = 0; i < ROWS; ++i) {
            value4 left = vec4_of_a(rows[i], k);
            [[unroll]] for (uint j = 0; j < 4; ++j) sums[i] += left[j] * right[j];
        }
    }

    if (SLICES == 1) {
        [[unroll]] for (uint i = 0; i < ROWS; ++i) {
            store_vec4(tile.row + i, n, apply_epilogue(tile.row + i, n, sums[i]));
        }
        return;
    }
    [[unroll]] for (uint i = 0; i < ROWS; ++i) slice_sums[i * THREADS + thread] = sums[i];
    barrier();
    if (slice >= ROWS) return;
    value4 total = value4(0);
    [[unroll]] for (uint other = 0; other < SLICES; ++other) {
        total += slice_sums[slice * THREADS + other * LANES + thread % LANES];
    }
    store_vec4(tile.row + slice, n, apply_epilogue(tile.row + slice, n, total));
}
