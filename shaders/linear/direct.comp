// A GEMM that stages nothing: a workgroup takes a few whole rows, and a thread four columns of them.
//
// On a GPU this is the matrix-vector kernel, where SLICES of threads share out k. On a CPU it does
// all products: barriers are dear there, and a load that all lanes share is nearly free.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 8;
layout(constant_id = 1) const uint ROWS = 1;
layout(constant_id = 2) const uint COLUMNS = 32;
#include "product.glsl"

const uint LANES = COLUMNS / 4, SLICES = THREADS / LANES;

shared value4 slice_sums[SLICES > 1 ? ROWS * THREADS : 1];

void main() {
    if (!take_tile(ROWS, COLUMNS)) return;
    uint thread = gl_LocalInvocationID.x, slice = SLICES > 1 ? thread / LANES : 0;
    uint n = share.column + thread % LANES * 4;

    Row rows[ROWS];
    value4 sums[ROWS];
    [[unroll]] for (uint i = 0; i < ROWS; ++i) {
        rows[i] = row_of_a(share.row + i);
        sums[i] = value4(0);
    }
    for (uint k = share.k_begin + slice * 4; k < share.k_end; k += SLICES * 4) {
        value4 right[4];
        [[unroll]] for (uint step = 0; step < 4; ++step) right[step] = quad_of_b(k + step, n);
        [[unroll]] for (uint i = 0; i < ROWS; ++i) {
            value4 left = quad_of_a(rows[i], k);
            [[unroll]] for (uint step = 0; step < 4; ++step) sums[i] += left[step] * right[step];
        }
    }

    if (SLICES == 1) {
        [[unroll]] for (uint i = 0; i < ROWS; ++i) {
            store_quad(share.row + i, n, finished(share.row + i, n, sums[i]));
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
    store_quad(share.row + slice, n, finished(share.row + slice, n, total));
}
