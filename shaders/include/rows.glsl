// Assigns threads to the rows of a reduction, scan or norm, and reduces across a row's threads.
//
// THREADS_PER_ROW threads share a row. In a strided reduction, neighbouring threads take
// INTERLEAVED_ROWS different rows, so that their loads coalesce. All three sizes are powers of two.
// gcops/ops/reduction/launch.py chooses them.
#include "combine.glsl"

layout(local_size_x_id = 90) in;
layout(constant_id = 90) const uint THREADS = 1;
layout(constant_id = 91) const uint THREADS_PER_ROW = 1;
layout(constant_id = 92) const uint INTERLEAVED_ROWS = 1;

uint thread_in_row() { return local_index() / INTERLEAVED_ROWS % THREADS_PER_ROW; }

// The row of this thread. Where rows are split into parts, it is part * rows + row.
uint row_index() {
    uint in_group = local_index() / (INTERLEAVED_ROWS * THREADS_PER_ROW) * INTERLEAVED_ROWS +
                    local_index() % INTERLEAVED_ROWS;
    return group_index() * (THREADS / THREADS_PER_ROW) + in_group;
}

// A ragged row is `head` elements, then aligned vec4s, then a tail. This is the column of the n-th
// element outside the vec4s. It is past the row's end where there are fewer.
const uint MAX_EDGE_ELEMENTS = 6;
uint edge_column(uint n, uint head, uint vectors) { return n < head ? n : n + 4 * vectors; }

// The shared scratch is double-buffered, so that a shuffle needs one barrier instead of two.
shared value scratch[2 * THREADS];
uint scratch_start = 0;

// The `x` of this row's thread number `thread_in_row() ^ bit`. The whole workgroup must call it.
value shuffle_xor(value x, uint bit) {
    uint distance = bit * INTERLEAVED_ROWS;
#if SUBGROUPS && VALUE_IS_64_BIT
    if (distance < gl_SubgroupSize) {
        return from_bits(VALUE_DTYPE, subgroupShuffleXor(to_bits(VALUE_DTYPE, x), distance));
    }
#elif SUBGROUPS
    if (distance < gl_SubgroupSize) return subgroupShuffleXor(x, distance);
#endif
    scratch_start ^= THREADS;
    scratch[scratch_start + local_index()] = x;
    barrier();
    return scratch[scratch_start + (local_index() ^ distance)];
}

// A butterfly all-reduce: each of a row's threads gets the combination of all their `x`.
value combine_row(uint how, value x) {
    [[unroll]] for (uint bit = 1; bit < THREADS_PER_ROW; bit *= 2) {
        x = combine(how, x, shuffle_xor(x, bit));
    }
    return x;
}
