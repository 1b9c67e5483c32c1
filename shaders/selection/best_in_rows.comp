// The best element of each segment of each row. A team of threads reads one segment.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 0) const uint TEAM = 1;   // a power of two, up to the workgroup
layout(constant_id = 1) const uint LOADS = 4;  // quads that a thread has in flight
layout(constant_id = 2) const bool HAS_ORIGINS = false;

INPUT(2, x)
INPUT(3, origins)  // where x holds earlier winners: the index that each had at first

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint rows, extent, segment, segments;
};

#include "entries.glsl"
QUADS(x)

const uint CAPACITY = gl_WorkGroupSize.x;
#include "table.glsl"

Entry better(Entry a, Entry b) { return precedes(b, a) ? b : a; }

// Only the team's first thread gets the result.
Entry best_of_team(Entry best) {
    uint slot = local_index(), member = slot % TEAM;
    [[unroll]] for (uint gap = TEAM / 2; gap > 0; gap /= 2) {
#if SUBGROUPS
        if (gap < gl_SubgroupSize) {
            uvec2 key = uvec2(subgroupShuffleXor(best.key.x, gap),
                              WIDE ? subgroupShuffleXor(best.key.y, gap) : 0);
            best = better(best, Entry(key, subgroupShuffleXor(best.index, gap)));
            continue;
        }
#endif
        if (member / gap == 1) put_entry(slot, best);
        barrier();
        if (member < gap) best = better(best, get_entry(slot + gap));
    }
    return best;
}

void main() {
    uint member = local_index() % TEAM;
    uint team = group_index() * (gl_WorkGroupSize.x / TEAM) + local_index() / TEAM;
    uint task = min(team, rows * segments - 1), row = task / segments;
    uint begin = (task - row * segments) * segment, end = min(begin + segment, extent);
    uint start = x_offset + row * extent;

    Entry best = Entry(WORST_KEY, begin);
    for (uint at = begin + 4 * member; at < end; at += 4 * TEAM * LOADS) {
        Bits4 quads[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            quads[n] = load_quad_x(start, at + 4 * TEAM * n, end);
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
                uvec2 key = key_of(bits_at(quads[n], lane));
                if (exceeds(key, best.key)) best = Entry(key, at + 4 * TEAM * n + lane);
            }
        }
    }
    best = best_of_team(best);

    if (member == 0 && team == task) {
        uint index = HAS_ORIGINS ? origins[row * extent + best.index] : best.index;
        store_result(task, load_bits_x(start + best.index), index);
    }
}
