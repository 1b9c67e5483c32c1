// The index table of a pad along one axis: the input element that each output repeats.
// It serves symbolic extents. For fixed ones the host makes the table, once.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

WORKGROUP_UP_TO(256)
const uint EDGE = 1, REFLECT = 2, WRAP = 3;
layout(constant_id = 0) const uint MODE = EDGE;

BLOCK(0, writeonly, uint, table)

// The input's `extent` elements begin at output `start`.
layout(push_constant) uniform Arguments {
    uint count, start, extent;
};

void main() {
    uint n = thread_index(), last = extent - 1;
    if (n >= count) return;
    if (MODE == EDGE || extent == 1) {
        table[n] = min(max(n, start) - start, last);
        return;
    }
    uint period = MODE == WRAP ? extent : 2 * last;
    uint phase = (n + period - start % period) % period;
    table[n] = phase <= last ? phase : period - phase;
}
