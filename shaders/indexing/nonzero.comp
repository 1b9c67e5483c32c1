// Stream compaction: writes the coordinates of each nonzero element, given the inclusive prefix sum
// of the nonzero flags.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint RANK = 1;

BLOCK(0, readonly, uint, prefix_sums)
BLOCK(1, writeonly, uvec2, coordinates)  // int64, in (RANK, found)
FAULTS(2)

layout(push_constant) uniform Arguments {
    uint size, found;
    uint shape[8];
};

void main() {
    uint element = thread_index();
    if (element >= size) return;
    uint before = element == 0 ? 0 : prefix_sums[element - 1], through = prefix_sums[element];
    if (element == size - 1 && through != found) report_fault();
    if (before == through || before >= found) return;

    [[unroll]] for (int axis = int(RANK) - 1; axis >= 0; --axis) {
        coordinates[axis * found + before] = uvec2(element % shape[axis], 0);
        element /= shape[axis];
    }
}
