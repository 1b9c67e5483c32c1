// Counts the nonzero elements in each part of x.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 128;

INPUT(0, x)
BLOCK(1, writeonly, uint, counts)

// The binding of x holds `size` elements, which make the `parts` from `first_part` on.
layout(push_constant) uniform Arguments {
    uint size, part_length, parts, first_part;
};

#include "workgroup_sums.glsl"
#include "nonzero_flags.glsl"

void main() {
    uint part = group_index();
    if (part >= parts) return;
    uint begin = part * part_length, end = min(begin + part_length, size), count = 0;
    for (uint first = begin + local_index() * ITEMS; first < end; first += TILE) {
        count += bitCount(load_flags(first, end));
    }
    count = workgroup_sum(count);
    if (local_index() == 0) counts[first_part + part] = count;
}
