// Shared-memory tiled GEMM with register blocking, for any GPU. A workgroup double-buffers K slices
// of both operands in shared memory, and each thread keeps THREAD_ROWS by THREAD_COLUMNS sums.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint ROWS = 64;
layout(constant_id = 2) const uint COLUMNS = 64;
layout(constant_id = 3) const uint TILE_K = 8;
layout(constant_id = 4) const uint THREAD_ROWS = 4;
layout(constant_id = 5) const uint THREAD_COLUMNS = 4;
#include "gemm.glsl"

// Sizes in shared memory count vec4s. The odd pitch avoids bank conflicts between rows.
const uint A_WIDTH = TILE_K / 4, A_PITCH = A_WIDTH + 1, B_WIDTH = COLUMNS / 4;
const uint A_SIZE = ROWS * A_PITCH, B_SIZE = TILE_K * B_WIDTH;
const uint A_LOADS = (ROWS * A_WIDTH + THREADS - 1) / THREADS;
const uint B_LOADS = (B_SIZE + THREADS - 1) / THREADS;
const uint THREAD_VECTORS = THREAD_COLUMNS / 4;
const uint SUMS = THREAD_ROWS * THREAD_VECTORS, EPILOGUE_BATCH = SUMS < 4 ? SUMS : 4;
const uint THREADS_N = COLUMNS / THREAD_COLUMNS, THREADS_M = ROWS / THREAD_ROWS;

shared value4 a_slices[2 * A_SIZE], b_slices[2 * B_SIZE];

Row rows[A_LOADS];
value4 a_next[A_LOADS], b_next[B_LOADS];
value4 sums[SUMS];

#include "staging.glsl"

void prefetch(uint k) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        a_next[load] = vec4_of_a(rows[load], k + load_position(load, A_WIDTH).x * 4);
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) {
        uvec2 at = load_position(load, B_WIDTH);
        b_next[load] = vec4_of_b(k + at.y, tile.column + at.x * 4);
    }
}

void stage_slice(uint slice) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        uvec2 at = load_position(load, A_WIDTH);
        if (ROWS * A_WIDTH % THREADS == 0 || at.y < ROWS) {
            a_slices[slice * A_SIZE + at.y * A_PITCH + at.x] = a_next[load];
        }
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) {
        uvec2 at = load_position(load, B_WIDTH);
        if (B_SIZE % THREADS == 0 || at.y < TILE_K) {
            b_slices[slice * B_SIZE + at.y * B_WIDTH + at.x] = b_next[load];
        }
    }
}

void multiply_slice(uint slice, uvec2 thread_xy) {
    [[unroll]] for (uint vector = 0; vector < A_WIDTH; ++vector) {
        value4 left[THREAD_ROWS];
        [[unroll]] for (uint i = 0; i < THREAD_ROWS; ++i) {
            left[i] = a_slices[slice * A_SIZE + (thread_xy.y + i * THREADS_M) * A_PITCH + vector];
        }
        [[unroll]] for (uint k = 0; k < 4; ++k) {
            [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) {
                value4 right = b_slices[slice * B_SIZE + (vector * 4 + k) * B_WIDTH + thread_xy.x +
                                        j * THREADS_N];
                [[unroll]] for (uint i = 0; i < THREAD_ROWS; ++i) {
                    sums[i * THREAD_VECTORS + j] += left[i][k] * right;
                }
            }
        }
    }
}

// A loop with a long epilogue in it is not unrolled, and indexing `sums` by its counter would move
// them all out of registers. So each iteration stores the first few, and shifts the rest down.
void store_sums(uint first, uvec2 thread_xy) {
    uvec2 positions[EPILOGUE_BATCH];
    value4 vectors[EPILOGUE_BATCH];
    [[unroll]] for (uint n = 0; n < EPILOGUE_BATCH; ++n) vectors[n] = sums[n];
    [[unroll]] for (uint n = EPILOGUE_BATCH; n < SUMS; ++n) sums[n - EPILOGUE_BATCH] = sums[n];
    [[unroll]] for (uint n = 0; n < EPILOGUE_BATCH; ++n) {
        uint i = (first + n) / THREAD_VECTORS, j = (first + n) % THREAD_VECTORS;
        positions[n] = uvec2(tile.row + thread_xy.y + i * THREADS_M,
                             tile.column + (thread_xy.x + j * THREADS_N) * 4);
        vectors[n] = apply_epilogue(positions[n].x, positions[n].y, vectors[n]);
    }
    [[unroll]] for (uint n = 0; n < EPILOGUE_BATCH; ++n) {
        store_vec4(positions[n].x, positions[n].y, vectors[n]);
    }
}

void main() {
    if (!find_tile(ROWS, COLUMNS)) return;
    // Each warp of 32 threads covers 8 columns by 4 rows, which reads the fewest distinct vec4s.
    uint thread = gl_LocalInvocationID.x, warp = thread / 32;
    uvec2 thread_xy =
        uvec2(warp % (THREADS_N / 8) * 8 + thread % 8, warp / (THREADS_N / 8) * 4 + thread / 8 % 4);

    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        rows[load] = row_of_a(tile.row + load_position(load, A_WIDTH).y);
    }
    [[unroll]] for (uint n = 0; n < SUMS; ++n) sums[n] = value4(0);

    prefetch(tile.k_begin);
    uint slice = 0;
    [[dont_unroll]] for (uint k = tile.k_begin; k < tile.k_end; k += TILE_K) {
        stage_slice(slice);
        barrier();
        prefetch(k + TILE_K);
        multiply_slice(slice, thread_xy);
        slice ^= 1;
    }

    [[dont_unroll]] for (uint first = 0; first < SUMS; first += EPILOGUE_BATCH) {
        store_sums(first, thread_xy);
    }
}
