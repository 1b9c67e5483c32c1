// GEMV, and GEMM straight from memory with no staging. A thread multiplies ROWS rows of `a` by four
// columns of `b`.
//
// On a GPU this is the matrix-vector kernel: SLICES sets of threads divide K, and add their sums in
// shared memory. For tiny matrices each thread has a tile of its own instead. On a CPU it runs
// every GEMM: barriers are slow there, and a load that all lanes have in common is nearly free.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 8;
layout(constant_id = 1) const uint ROWS = 1;
layout(constant_id = 2) const uint COLUMNS = 32;
// The steps along K that the main loop takes at once, with no checks. 0 leaves that loop out.
layout(constant_id = 3) const uint UNROLL = 0;
layout(constant_id = 4) const bool TILE_PER_THREAD = false;
#include "gemm.glsl"

const uint LANES = COLUMNS / 4, SLICES = TILE_PER_THREAD ? 1 : THREADS / LANES;
const uint STEP = SLICES * 4;
const uint RUN = 16;  // the most sums that one thread adds up

shared value4 slice_sums[SLICES > 1 ? ROWS * THREADS : 1];

Row rows[ROWS];
value4 sums[ROWS];

// Four steps along K, for four columns.
void accumulate(uint k, uint n) {
    value4 right[4];
    [[unroll]] for (uint j = 0; j < 4; ++j) {
        right[j] = COLUMN_MAJOR_B ? vec4_of_b(k, n + j) : vec4_of_b(k + j, n);
    }
    [[unroll]] for (uint i = 0; i < ROWS; ++i) {
        value4 left = vec4_of_a(rows[i], k);
        [[unroll]] for (uint j = 0; j < 4; ++j) {
            value4 transposed = value4(right[0][j], right[1][j], right[2][j], right[3][j]);
            sums[i] += left[j] * (COLUMN_MAJOR_B ? transposed : right[j]);
        }
    }
}

value4 added_up(uint first, uint count, uint stride) {
    value4 total = value4(0);
    [[unroll]] for (uint i = 0; i < count; ++i) total += slice_sums[first + i * stride];
    return total;
}

// Leaves the tile's `thread`-th vec4 in sums[0]. Many slices are added up in two rounds.
void add_up_slices(uint thread, uint slice, uint lane) {
    const uint runs = SLICES > RUN ? SLICES / RUN : SLICES;
    [[unroll]] for (uint i = 0; i < ROWS; ++i) {
        slice_sums[(i * LANES + lane) * SLICES + slice] = sums[i];
    }
    barrier();
    if (SLICES > RUN) {
        uint first = thread / runs * SLICES + thread % runs;
        if (thread < ROWS * LANES * runs) slice_sums[first] = added_up(first, RUN, runs);
        barrier();
    }
    if (thread < ROWS * LANES) sums[0] = added_up(thread * SLICES, runs, 1);
}

void main() {
    if (!find_tile(TILE_PER_THREAD ? thread_index() : group_index(), ROWS, COLUMNS)) return;
    // Neighbouring threads read neighbouring vectors of `b`.
    uint thread = gl_LocalInvocationID.x;
    uint slice = (COLUMN_MAJOR_B ? thread : thread / LANES) % SLICES;
    uint lane = (COLUMN_MAJOR_B ? thread / SLICES : thread) % LANES, n = tile.column + lane * 4;

    [[unroll]] for (uint i = 0; i < ROWS; ++i) {
        rows[i] = row_of_a(tile.row + i);
        sums[i] = value4(0);
    }
    uint k = tile.k_begin + slice * 4;
    if (UNROLL > 0) {
        checks_k = false;
        [[dont_unroll]] for (; k + (UNROLL - 1) * STEP + 4 <= tile.k_end; k += UNROLL * STEP) {
            [[unroll]] for (uint i = 0; i < UNROLL; ++i) accumulate(k + i * STEP, n);
        }
        checks_k = true;
    }
    for (; k < tile.k_end; k += STEP) accumulate(k, n);

    uint m = tile.row;
    if (SLICES > 1) {
        add_up_slices(thread, slice, lane);
        if (thread >= ROWS * LANES) return;
        m += thread / LANES;
        n = tile.column + thread % LANES * 4;
    }
    [[unroll]] for (uint i = 0; i < (SLICES > 1 ? 1 : ROWS); ++i) {
        store_vec4(m + i, n, apply_epilogue(m + i, n, sums[i]));
    }
}
