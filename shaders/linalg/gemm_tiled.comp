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

// Whatever an operand's layout, its slice has a line of vec4s for each k. Every four lines are
// followed by a gap, so that staging vectors that run along K has no bank conflicts.
const uint GAP = (32 + TILE_K - 1) / TILE_K;
const uint A_SIZE = TILE_K / 4 * (ROWS + GAP), B_SIZE = TILE_K / 4 * (COLUMNS + GAP);
const uint SLICE_SIZE = A_SIZE + B_SIZE;
const uint A_LOADS = (ROWS * TILE_K / 4 + THREADS - 1) / THREADS;
const uint B_LOADS = (COLUMNS * TILE_K / 4 + THREADS - 1) / THREADS;

// A thread's sums are blocks of BLOCK_ROWS by 4, which are spread evenly over the tile.
const uint BLOCK_ROWS = THREAD_ROWS < 4 ? THREAD_ROWS : 4;
const uint BLOCKS_M = THREAD_ROWS / BLOCK_ROWS, BLOCKS_N = THREAD_COLUMNS / 4;
const uint SUMS = THREAD_ROWS * BLOCKS_N;
const uint THREADS_M = ROWS / THREAD_ROWS, THREADS_N = COLUMNS / THREAD_COLUMNS;
// The blocks of a warp of 32 threads lie side by side, 4 by 8, which reads the fewest vec4s.
const uint WARP = 32, LANES_N = THREADS_N < 8 ? THREADS_N : 8;
const uint WARP_ROWS = WARP / LANES_N * BLOCK_ROWS, WARP_COLUMNS = LANES_N * 4;

shared value4 slices[2 * SLICE_SIZE];

Row rows[A_LOADS];
value4 a_next[A_LOADS], b_next[B_LOADS];
value4 sums[SUMS];
value4 left[2][BLOCKS_M], right[2][BLOCKS_N];
uvec2 warp_corner, corner;  // (row, column) in the tile, of the warp's first block and of its own

#include "staging.glsl"

uvec2 a_position(uint load) { return vector_position(load, 4, ROWS, !COLUMN_MAJOR_A); }
uvec2 b_position(uint load) { return vector_position(load, 4, COLUMNS, COLUMN_MAJOR_B); }

// A thin slice has fewer vectors than there are threads.
bool is_in_slice(uvec2 position, uint extent) {
    return extent * TILE_K / 4 % THREADS == 0 || (position.x < extent && position.y < TILE_K);
}

uint line_start(uint k, uint extent) { return k * (extent / 4) + k / 4 * GAP; }

void prefetch(uint k) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        uvec2 at = a_position(load);
        if (is_in_slice(at, ROWS)) a_next[load] = vec4_of_a(rows[load], k + at.y);
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) {
        uvec2 at = b_position(load);
        if (is_in_slice(at, COLUMNS)) b_next[load] = vec4_of_b(k + at.y, tile.column + at.x);
    }
}

void stage_vector(uint start, uint extent, bool along_k, uvec2 position, value4 vector) {
    if (!is_in_slice(position, extent)) return;
    uint at = start + line_start(position.y, extent) + position.x / 4;
    if (!along_k) {
        slices[at] = vector;
        return;
    }
    [[unroll]] for (uint k = 0; k < 4; ++k) {
        slices[at + k * (extent / 4)][position.x % 4] = vector[k];
    }
}

void stage_slice(uint slice) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        stage_vector(slice, ROWS, !COLUMN_MAJOR_A, a_position(load), a_next[load]);
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) {
        stage_vector(slice + A_SIZE, COLUMNS, COLUMN_MAJOR_B, b_position(load), b_next[load]);
    }
}

void read_line(uint slice, uint k) {
    [[unroll]] for (uint i = 0; i < BLOCKS_M; ++i) {
        value4 vector = slices[slice + line_start(k, ROWS) + corner.x / 4 + i * THREADS_M];
        left[k % 2][i] = BLOCK_ROWS == 2 && corner.x % 4 == 2 ? vector.zwxy : vector;
    }
    [[unroll]] for (uint j = 0; j < BLOCKS_N; ++j) {
        right[k % 2][j] =
            slices[slice + A_SIZE + line_start(k, COLUMNS) + corner.y / 4 + j * THREADS_N];
    }
}

void multiply_line(uint k) {
    [[unroll]] for (uint block = 0; block < BLOCKS_M * BLOCKS_N; ++block) {
        [[unroll]] for (uint i = 0; i < BLOCK_ROWS; ++i) {
            sums[block * BLOCK_ROWS + i] +=
                left[k % 2][block / BLOCKS_N][i] * right[k % 2][block % BLOCKS_N];
        }
    }
}

// Stores a block in vectors, along its rows or down its columns.
void store_aligned(uvec2 at, value4 block[4]) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
        uvec2 start = at + (COLUMN_MAJOR_C ? uvec2(0, i) : uvec2(i, 0));
        if (i >= BLOCK_ROWS || start.x >= M || start.y >= N) continue;
        value4 vector = block[i];
        if (COLUMN_MAJOR_C) vector = value4(block[0][i], block[1][i], block[2][i], block[3][i]);
        store4_c(index_in_c(start.x, start.y), vector);
    }
}

// Stores a warp's blocks element by element. They pass through shared memory, so that neighbouring
// threads store neighbouring elements.
void store_unaligned(uvec2 warp_at, value4 block[4]) {
    uint lane = gl_LocalInvocationID.x % WARP, start = (gl_LocalInvocationID.x - lane) * BLOCK_ROWS;
    barrier();
    [[unroll]] for (uint i = 0; i < BLOCK_ROWS; ++i) {
        slices[start + (lane / LANES_N * BLOCK_ROWS + i) * LANES_N + lane % LANES_N] = block[i];
    }
    barrier();
    [[unroll]] for (uint i = 0; i < 4 * BLOCK_ROWS; ++i) {
        uvec2 own = COLUMN_MAJOR_C ? dealt_position(i, lane, WARP, WARP_ROWS)
                                   : dealt_position(i, lane, WARP, WARP_COLUMNS).yx;
        value element = slices[start + own.x * LANES_N + own.y / 4][own.y % 4];
        uvec2 at = warp_at + own;
        if (at.x < M && at.y < N) store_c(index_in_c(at.x, at.y), element);
    }
}

// A loop with a long epilogue in it is not unrolled, and indexing `sums` by its counter would move
// them all out of registers. So each iteration stores the first block, and shifts the rest down.
void store_block(uint number) {
    uvec2 shift = uvec2(tile.row + number / BLOCKS_N * THREADS_M * BLOCK_ROWS,
                        tile.column + number % BLOCKS_N * THREADS_N * 4);
    uvec2 at = corner + shift;
    value4 block[4];
    [[unroll]] for (uint i = 0; i < BLOCK_ROWS; ++i) {
        block[i] = apply_epilogue(at.x + i, at.y, sums[i]);
    }
    [[unroll]] for (uint i = BLOCK_ROWS; i < SUMS; ++i) sums[i - BLOCK_ROWS] = sums[i];
    if (VECTORIZED_C && (BLOCK_ROWS == 4 || !COLUMN_MAJOR_C)) {
        store_aligned(at, block);
    } else {
        store_unaligned(warp_corner + shift, block);
    }
}

void main() {
    if (!find_tile(ROWS, COLUMNS)) return;
    const uint warps_n = THREADS_N / LANES_N;
    uint warp = gl_LocalInvocationID.x / WARP, lane = gl_LocalInvocationID.x % WARP;
    warp_corner = uvec2(warp / warps_n * WARP_ROWS, warp % warps_n * WARP_COLUMNS);
    corner = warp_corner + uvec2(lane / LANES_N * BLOCK_ROWS, lane % LANES_N * 4);

    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        rows[load] = row_of_a(tile.row + a_position(load).x);
    }
    [[unroll]] for (uint i = 0; i < SUMS; ++i) sums[i] = value4(0);

    // Only the last slice can be partial. It comes first, so that the loop's loads need no checks.
    uint last = tile.k_begin + (max(tile.k_end - tile.k_begin, 1) - 1) / TILE_K * TILE_K, slice = 0;
    prefetch(last);
    checks_k = false;
    stage_slice(slice);
    barrier();
    read_line(slice, 0);
    // Each line is read a step ahead, so the last of a slice is multiplied after the barrier.
    [[dont_unroll]] for (uint k = tile.k_begin; k <= last; k += TILE_K) {
        if (k < last) prefetch(k);
        // Threads past the edge skip their products. The branch also keeps NVIDIA's compiler from
        // moving the loads down past them.
        if (tile.row + corner.x < M) {
            [[unroll]] for (uint line = 0; line < TILE_K - 1; ++line) {
                read_line(slice, line + 1);
                multiply_line(line);
            }
        } else {
            read_line(slice, TILE_K - 1);
        }
        slice = SLICE_SIZE - slice;
        stage_slice(slice);
        barrier();
        read_line(slice, 0);
        multiply_line(TILE_K - 1);
    }

    [[dont_unroll]] for (uint i = 0; i < BLOCKS_M * BLOCKS_N; ++i) store_block(i);
}
