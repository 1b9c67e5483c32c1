// Argmax or argmin of each segment of each row. SEGMENT_THREADS threads read a segment with vec4
// loads, and a tree reduction combines their results.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x_id = 3) in;
layout(constant_id = 0) const uint SEGMENT_THREADS = 1;  // a power of two, up to THREADS
layout(constant_id = 1) const uint LOADS = 4;  // vectors that a thread has in flight
layout(constant_id = 2) const bool HAS_X_INDICES = false;
layout(constant_id = 3) const uint THREADS = 256;

INPUT(2, x)
INPUT(3, x_indices)  // if x holds an earlier pass's results: their indices in the input

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint rows, extent, segment, segments;
    int row_stride;  // of x
};

#include "keys.glsl"
#include "results.glsl"
DECLARE_LOAD_VEC4(x)

#define CAPACITY THREADS
#include "bitonic.glsl"

// Without vector loads, neighbouring threads read neighbouring elements.
const uint WIDTH = VECTORIZED ? 4 : 1, STEP = VECTORIZED ? 1 : SEGMENT_THREADS;

Pair better(Pair a, Pair b) { return precedes(b, a) ? b : a; }

// Only the segment's first thread gets the result.
Pair reduce_segment(Pair best) {
    uint slot = local_index(), thread = slot % SEGMENT_THREADS;
    [[unroll]] for (uint gap = SEGMENT_THREADS / 2; gap > 0; gap /= 2) {
#if SUBGROUPS
        if (gap < gl_SubgroupSize) {
            uvec2 key = uvec2(subgroupShuffleXor(best.key.x, gap),
                              IS_64_BIT ? subgroupShuffleXor(best.key.y, gap) : 0);
            best = better(best, Pair(key, subgroupShuffleXor(best.index, gap)));
            continue;
        }
#endif
        if (thread / gap == 1) put_pair(slot, best);
        barrier();
        if (thread < gap) best = better(best, get_pair(slot + gap));
    }
    return best;
}

void main() {
    uint thread = local_index() % SEGMENT_THREADS;
    // Threads past the last segment repeat it, since they must still reach the barriers.
    uint unclamped_task =
        group_index() * (THREADS / SEGMENT_THREADS) + local_index() / SEGMENT_THREADS;
    uint task = min(unclamped_task, rows * segments - 1), row = task / segments;
    uint begin = (task - row * segments) * segment, end = min(begin + segment, extent);
    uint start = x_offset + row * row_stride;

    Pair best = Pair(WORST_KEY, begin);
    for (uint at = begin + WIDTH * thread; at < end; at += 4 * SEGMENT_THREADS * LOADS) {
        Bits4 vectors[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            vectors[n] = load_vec4_x(start, at + 4 * SEGMENT_THREADS * n, STEP, end);
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            [[unroll]] for (uint component = 0; component < 4; ++component) {
                uvec2 key = key_of(bits_at(vectors[n], component));
                if (exceeds(key, best.key)) {
                    best = Pair(key, at + 4 * SEGMENT_THREADS * n + component * STEP);
                }
            }
        }
    }
    best = reduce_segment(best);

    if (thread == 0 && unclamped_task == task) {
        uint index = HAS_X_INDICES ? x_indices[row * extent + best.index] : best.index;
        store_result(task, load_bits_x(start + best.index), index);
    }
}
