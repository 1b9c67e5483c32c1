// The portable GEMM. A workgroup stages slices of both operands in shared memory, two deep, and
// each thread keeps THREAD_ROWS by THREAD_COLUMNS sums in registers.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint ROWS = 64;
layout(constant_id = 2) const uint COLUMNS = 64;
layout(constant_id = 3) const uint DEPTH = 8;
layout(constant_id = 4) const uint THREAD_ROWS = 4;
layout(constant_id = 5) const uint THREAD_COLUMNS = 4;
#include "product.glsl"

// Everything below counts quads. The odd pitch puts neighbouring rows in different banks.
const uint A_WIDTH = DEPTH / 4, A_PITCH = A_WIDTH + 1, B_WIDTH = COLUMNS / 4;
const uint A_SIZE = ROWS * A_PITCH, B_SIZE = DEPTH * B_WIDTH;
const uint A_LOADS = (ROWS * A_WIDTH + THREADS - 1) / THREADS;
const uint B_LOADS = (B_SIZE + THREADS - 1) / THREADS;
const uint THREAD_QUADS = THREAD_COLUMNS / 4;
const uint SUMS = THREAD_ROWS * THREAD_QUADS, FINISHED_TOGETHER = SUMS < 4 ? SUMS : 4;
const uint ACROSS = COLUMNS / THREAD_COLUMNS, DOWN = ROWS / THREAD_ROWS;

shared value4 a_slices[2 * A_SIZE], b_slices[2 * B_SIZE];

Row rows[A_LOADS];
value4 a_next[A_LOADS], b_next[B_LOADS];
value4 sums[SUMS];

// The quads that this thread carries from memory to a slice, as (column, row).
uvec2 carried(uint load, uint width) {
    uint thread = gl_LocalInvocationID.x;
    return uvec2(thread % width, thread / width + load * (THREADS / width));
}

void fetch(uint k) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        a_next[load] = quad_of_a(rows[load], k + carried(load, A_WIDTH).x * 4);
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) {
        uvec2 at = carried(load, B_WIDTH);
        b_next[load] = quad_of_b(k + at.y, share.column + at.x * 4);
    }
}

void stage(uint slice) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        uvec2 at = carried(load, A_WIDTH);
        if (ROWS * A_WIDTH % THREADS == 0 || at.y < ROWS) {
            a_slices[slice * A_SIZE + at.y * A_PITCH + at.x] = a_next[load];
        }
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) {
        uvec2 at = carried(load, B_WIDTH);
        if (B_SIZE % THREADS == 0 || at.y < DEPTH) {
            b_slices[slice * B_SIZE + at.y * B_WIDTH + at.x] = b_next[load];
        }
    }
}

void multiply(uint slice, uvec2 seat) {
    [[unroll]] for (uint quad = 0; quad < A_WIDTH; ++quad) {
        value4 left[THREAD_ROWS];
        [[unroll]] for (uint i = 0; i < THREAD_ROWS; ++i) {
            left[i] = a_slices[slice * A_SIZE + (seat.y + i * DOWN) * A_PITCH + quad];
        }
        [[unroll]] for (uint k = 0; k < 4; ++k) {
            [[unroll]] for (uint j = 0; j < THREAD_QUADS; ++j) {
                value4 right =
                    b_slices[slice * B_SIZE + (quad * 4 + k) * B_WIDTH + seat.x + j * ACROSS];
                [[unroll]] for (uint i = 0; i < THREAD_ROWS; ++i) {
                    sums[i * THREAD_QUADS + j] += left[i][k] * right;
                }
            }
        }
    }
}

// A loop with a long epilogue in it is not unrolled, and indexing `sums` by its counter would move
// them all out of registers. So each round takes the first few, and moves the rest up.
void finish(uint first, uvec2 seat) {
    uvec2 places[FINISHED_TOGETHER];
    value4 quads[FINISHED_TOGETHER];
    [[unroll]] for (uint n = 0; n < FINISHED_TOGETHER; ++n) quads[n] = sums[n];
    [[unroll]] for (uint n = FINISHED_TOGETHER; n < SUMS; ++n) sums[n - FINISHED_TOGETHER] = sums[n];
    [[unroll]] for (uint n = 0; n < FINISHED_TOGETHER; ++n) {
        uint i = (first + n) / THREAD_QUADS, j = (first + n) % THREAD_QUADS;
        places[n] = uvec2(share.row + seat.y + i * DOWN, share.column + (seat.x + j * ACROSS) * 4);
        quads[n] = finished(places[n].x, places[n].y, quads[n]);
    }
    [[unroll]] for (uint n = 0; n < FINISHED_TOGETHER; ++n) {
        store_quad(places[n].x, places[n].y, quads[n]);
    }
}

void main() {
    if (!take_tile(ROWS, COLUMNS)) return;
    // Each run of 32 threads sits 8 across and 4 down, which reads the fewest distinct quads.
    uint thread = gl_LocalInvocationID.x, run = thread / 32;
    uvec2 seat = uvec2(run % (ACROSS / 8) * 8 + thread % 8, run / (ACROSS / 8) * 4 + thread / 8 % 4);

    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        rows[load] = row_of_a(share.row + carried(load, A_WIDTH).y);
    }
    [[unroll]] for (uint n = 0; n < SUMS; ++n) sums[n] = value4(0);

    fetch(share.k_begin);
    uint slice = 0;
    [[dont_unroll]] for (uint k = share.k_begin; k < share.k_end; k += DEPTH) {
        stage(slice);
        barrier();
        fetch(k + DEPTH);
        multiply(slice, seat);
        slice ^= 1;
    }

    [[dont_unroll]] for (uint first = 0; first < SUMS; first += FINISHED_TOGETHER) finish(first, seat);
}
