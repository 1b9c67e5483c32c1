// Scatter-add of floats whose updates are partitioned into buckets of PLACES consecutive places. A
// workgroup holds the sums of one bucket.
//
// One bucket may get most of the updates. So a first dispatch sums each aligned chunk of updates
// that lies within one bucket, and the bucket's workgroup then reads those sums in their place.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 1) const uint PLACES = 1024;
layout(constant_id = 2) const uint CHUNK = 8192;
layout(constant_id = 3) const uint LOADS = 1;  // elements that a thread has in flight
layout(constant_id = 4) const bool SUMS_CHUNKS = false;

BLOCK(0, readonly, uint, keys)  // as in locate_updates.comp; the high half is the bucket
BLOCK(1, readonly, uint, terms)  // the bits of each key's value, in the dtype of x
BLOCK(2, readonly, uvec2, starts)  // int64: each bucket's first update, and then their number
BLOCK(3, readonly, float, chunk_sums)  // (chunks, PLACES)
INPUT(4, x)  // it may be the result
OUTPUT(5, result)  // with SUMS_CHUNKS, the chunk sums

layout(push_constant) uniform Arguments {
    uint x_offset, result_offset, groups, size;
};

#include "fixed_point_sums.glsl"

const uint ITEMS = PLACES / THREADS;

// The updates from `begin` to `end`, without the `gap` that start at `gap_start`.
struct Updates {
    uint begin, end, gap_start, gap;
};

void visit(Updates updates, bool adds) {
    uint end = updates.end - updates.gap;
    for (uint first = updates.begin + local_index(); first < end; first += THREADS * LOADS) {
        uvec2 pairs[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            uint at = min(first + n * THREADS, end - 1);
            if (at >= updates.gap_start) at += updates.gap;
            pairs[n] = uvec2(keys[at], terms[at]);
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            if (first + n * THREADS >= end || pairs[n].x == 1) continue;
            uint place = (pairs[n].x & 0xFFFFu) / (0x10000u / PLACES);
            float term = float_from_bits(x_DTYPE, pairs[n].y);
            if (adds) {
                add_term(place, term);
            } else {
                scale_for(place, term);
            }
        }
    }
}

void sum_updates(Updates updates) {
    clear_sums();
    barrier();
    visit(updates, false);
    barrier();
    visit(updates, true);
    barrier();
}

void sum_chunk(uint chunk) {
    uint begin = chunk * CHUNK, end = begin + CHUNK;
    if (keys[begin] >> 16 != keys[end - 1] >> 16) return;
    sum_updates(Updates(begin, end, end, 0));
    for (uint place = local_index(); place < PLACES; place += THREADS) {
        store_result(result_offset + chunk * PLACES + place, plus_sum(-0.0, place));
    }
}

void sum_bucket(uint bucket) {
    uint begin = starts[bucket].x, end = starts[bucket + 1].x;
    uint first_chunk = ceil_div(begin, CHUNK), end_chunk = max(end / CHUNK, first_chunk);
    uint first = bucket * PLACES + local_index();
    float totals[ITEMS];
    [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
        totals[n] = first + n * THREADS < size ? load_x(x_offset + first + n * THREADS) : 0;
    }
    for (uint chunk = first_chunk; chunk < end_chunk; ++chunk) {
        [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
            totals[n] += chunk_sums[chunk * PLACES + local_index() + n * THREADS];
        }
    }
    sum_updates(Updates(begin, end, first_chunk * CHUNK, (end_chunk - first_chunk) * CHUNK));
    [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
        float total = plus_sum(totals[n], local_index() + n * THREADS);
        if (first + n * THREADS < size) store_result(result_offset + first + n * THREADS, total);
    }
}

void main() {
    if (group_index() >= groups) return;
    if (SUMS_CHUNKS) {
        sum_chunk(group_index());
    } else {
        sum_bucket(group_index());
    }
}
