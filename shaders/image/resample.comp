// Separable resampling (bilinear, bicubic, antialiased) of the two middle axes of (outer, rows,
// columns, inner). The host computes the filter taps of each output row and each output column.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
// The lengths of short filters, so that their loops unroll. 0 means that `taps` has the length.
layout(constant_id = 0) const uint COLUMN_TAPS = 0;
layout(constant_id = 1) const uint ROW_TAPS = 0;

INPUT(0, source)
BLOCK(1, readonly, int, starts)     // the first input of each column, then of each row
BLOCK(2, readonly, value, weights)  // in the same order
OUTPUT(3, target)

// Pairs are (columns, rows).
layout(push_constant) uniform Arguments {
    uvec2 source_size, target_size, taps;
    uint count, inner, source_offset, target_offset;
};

void main() {
    uint n = thread_index();
    if (n >= count) return;
    uint pixel = n / inner, out_row = pixel / target_size.x, plane = out_row / target_size.y;
    uvec2 at = uvec2(pixel - out_row * target_size.x, out_row - plane * target_size.y);

    uvec2 lengths = uvec2(COLUMN_TAPS > 0 ? COLUMN_TAPS : taps.x, ROW_TAPS > 0 ? ROW_TAPS : taps.y);
    uvec2 first_weight = at * lengths + uvec2(0, target_size.x * lengths.x);
    ivec2 start = ivec2(starts[at.x], starts[target_size.x + at.y]), last = ivec2(source_size) - 1;
    uint base = source_offset + n - pixel * inner;

    value total = 0;
    for (int y = 0; y < lengths.y; ++y) {
        uint row = (plane * source_size.y + clamp(start.y + y, 0, last.y)) * source_size.x;
        value row_total = 0;
        for (int x = 0; x < lengths.x; ++x) {
            uint element = base + (row + clamp(start.x + x, 0, last.x)) * inner;
            row_total += weights[first_weight.x + x] * load_source(element);
        }
        total += weights[first_weight.y + y] * row_total;
    }
    store_target(target_offset + n, total);
}
