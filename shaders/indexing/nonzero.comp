// Stream compaction. A workgroup sums the counts before its part of x, and writes the coordinates
// of the part's nonzero elements from there on.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 1) const uint RANK = 1;

INPUT(0, x)
BLOCK(1, readonly, uint, counts)
BLOCK(2, writeonly, uvec2, coordinates)  // int64, in (RANK, found)
FAULTS(3)

// The binding of x holds `size` elements, which make the `parts` from `first_part` on. That of the
// coordinates holds a box of them.
layout(push_constant) uniform Arguments {
    uint size, part_length, parts, first_part, all_parts, found;
    uvec2 coordinates_strides, box_start, box_shape;
    uint coordinates_offset, shape[8];
};

#include "workgroup_sums.glsl"
#include "nonzero_flags.glsl"

shared uint found_elements[TILE];

void store_coordinates(uint position, uint element) {
    [[unroll]] for (int axis = int(RANK) - 1; axis >= 0; --axis) {
        uint outer = axis == 0 ? 0 : element / shape[axis];
        uvec2 at = uvec2(axis, position) - box_start, offset = at * coordinates_strides;
        if (all(lessThan(at, box_shape))) {
            coordinates[coordinates_offset + offset.x + offset.y] =
                uvec2(element - outer * shape[axis], 0);
        }
        element = outer;
    }
}

void main() {
    uint part = group_index(), thread = local_index();
    if (part >= parts) return;
    uint begin = part * part_length, end = min(begin + part_length, size), count = 0;
    for (uint n = thread; n < first_part + part; n += THREADS) count += counts[n];
    uint position = workgroup_sum(count);
    for (uint tile = begin; tile < end; tile += TILE) {
        uint first = tile + thread * ITEMS, flags = load_flags(first, end);
        barrier();
        // Going through shared memory lets neighbouring threads write neighbouring coordinates.
        for (uint slot = exclusive_sum(bitCount(flags), count); flags != 0; flags &= flags - 1) {
            found_elements[slot++] = first_part * part_length + first + findLSB(flags);
        }
        barrier();
        for (uint slot = thread; slot < count; slot += THREADS) {
            store_coordinates(position + slot, found_elements[slot]);
        }
        position += count;
    }
    if (first_part + part == all_parts - 1 && position != found) report_fault();
}
