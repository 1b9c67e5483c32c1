// Separable resampling (bilinear, bicubic, antialiased) of the two middle axes of (outer, rows,
// columns, inner). The host computes the filter taps of each output row and each output column.
// A thread computes one column of ROWS consecutive rows, which share that column's taps.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
// The lengths of short filters, so that their loops unroll. 0 means that `taps` has the length.
layout(constant_id = 0) const uint COLUMN_TAPS = 0;
layout(constant_id = 1) const uint ROW_TAPS = 0;
layout(constant_id = 2) const uint ROWS = 1;
layout(constant_id = 3) const uint WIDTH = 1;  // elements of the inner axis: 1 or 4

INPUT(0, source)
BLOCK(1, readonly, int, starts)     // the first input of each column, then of each row
BLOCK(2, readonly, value, weights)  // in the same order
OUTPUT(3, target)

// Pairs are (columns, rows). `all_rows` counts the target's, over all planes.
layout(push_constant) uniform Arguments {
    uvec2 source_size, target_size, taps;
    uint all_rows, inner, source_offset, target_offset;
};

// One element is repeated in all four components, and the compiler drops three.
value4 filtered(uint base, uint plane, uvec2 at) {
    uvec2 lengths = uvec2(COLUMN_TAPS > 0 ? COLUMN_TAPS : taps.x, ROW_TAPS > 0 ? ROW_TAPS : taps.y);
    uvec2 first_weight = at * lengths + uvec2(0, target_size.x * lengths.x);
    ivec2 start = ivec2(starts[at.x], starts[target_size.x + at.y]), last = ivec2(source_size) - 1;

    value4 total = value4(0);
    for (int y = 0; y < lengths.y; ++y) {
        uint row = (plane * source_size.y + clamp(start.y + y, 0, last.y)) * source_size.x;
        value4 row_total = value4(0);
        for (int x = 0; x < lengths.x; ++x) {
            uint element = base + (row + clamp(start.x + x, 0, last.x)) * inner;
            value4 terms = WIDTH == 4 ? load4_source(element) : value4(load_source(element));
            row_total += weights[first_weight.x + x] * terms;
        }
        total += weights[first_weight.y + y] * row_total;
    }
    return total;
}

void main() {
    uvec4 place = coordinates_of(thread_index(), uvec4(inner / WIDTH, target_size.x, 1, 1), 3);
    uint channel = place.x * WIDTH, column = place.y, first_row = place.z * ROWS;
    if (first_row >= all_rows) return;

    // All loads are issued before the first store, so that their latencies overlap.
    value4 results[ROWS];
    [[unroll]] for (uint n = 0; n < ROWS; ++n) {
        uint row = min(first_row + n, all_rows - 1), plane = row / target_size.y;
        uvec2 at = uvec2(column, row - plane * target_size.y);
        results[n] = filtered(source_offset + channel, plane, at);
    }
    [[unroll]] for (uint n = 0; n < ROWS; ++n) {
        if (first_row + n >= all_rows) return;
        uint at = target_offset + ((first_row + n) * target_size.x + column) * inner + channel;
        if (WIDTH == 4) store4_target(at, results[n]);
        if (WIDTH == 1) store_target(at, results[n].x);
    }
}
