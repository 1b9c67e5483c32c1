// Scatter-add of floats along a short middle axis. A workgroup holds the sums of a box of places,
// and reads all the updates that may point into it.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 1) const uint PLACES = 1024;
layout(constant_id = 2) const uint COLUMNS = 1;  // of the box
layout(constant_id = 3) const uint LOADS = 1;  // elements that a thread has in flight

INPUT(0, indices)
INPUT(1, values)
INPUT(2, x)  // it may be the result
OUTPUT(3, result)  // for each part of the updates; the first includes x
FAULTS(4)

// Shapes and strides are (outer, middle, inner), and then the parts. `shape` is that of x.
layout(push_constant) uniform Arguments {
    uvec4 shape;
    ivec4 indices_strides, values_strides, x_strides, result_strides;
    uint indices_offset, values_offset, x_offset, result_offset;
    uint box_planes, box_rows, updates, part_length;
};

#include "fixed_point_sums.glsl"

uvec4 box_start;
uint planes, rows;  // of the box, within x

// The position of the n-th element of the box, if its middle axis had `extent` from `first` on.
uvec4 position_of(uint n, uint first, uint extent) {
    uint plane = box_planes == 1 ? 0 : n / COLUMNS / extent;
    return uvec4(box_start.x + plane, first + n / COLUMNS - plane * extent,
                 min(box_start.z + n % COLUMNS, shape.z - 1), box_start.w);
}

void visit_updates(bool adds) {
    uint first = box_start.w * part_length, extent = min(updates - first, part_length);
    uint count = planes * extent * COLUMNS;
    for (uint start = local_index(); start < count; start += THREADS * LOADS) {
        uvec2 index_bits[LOADS];
        float terms[LOADS];
        uint plane[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            uvec4 at = position_of(min(start + n * THREADS, count - 1), first, extent);
            plane[n] = at.x - box_start.x;
            index_bits[n] = load_bits_indices(indices_offset + offset_of(at, indices_strides));
            terms[n] = load_values(values_offset + offset_of(at, values_strides));
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            int index = index_from_bits(indices_DTYPE, index_bits[n]);
            uint row = index < 0 ? index + shape.y : index;
            if (!adds && row >= shape.y) report_fault();
            row -= box_start.y;
            if (start + n * THREADS >= count || row >= rows) continue;
            uint place = (plane[n] * rows + row) * COLUMNS + (start + n * THREADS) % COLUMNS;
            if (adds) {
                add_term(place, terms[n]);
            } else {
                scale_for(place, terms[n]);
            }
        }
    }
}

bool is_inside(uint place) {
    return place < planes * rows * COLUMNS && box_start.z + place % COLUMNS < shape.z;
}

void store_sums() {
    for (uint start = local_index(); start < planes * rows * COLUMNS; start += THREADS * LOADS) {
        float initial[LOADS];
        uint targets[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            uvec4 at = position_of(start + n * THREADS, box_start.y, rows);
            bool has_x = box_start.w == 0 && is_inside(start + n * THREADS);
            initial[n] = has_x ? load_x(x_offset + offset_of(at, x_strides)) : -0.0;
            targets[n] = result_offset + offset_of(at, result_strides);
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            uint place = start + n * THREADS;
            if (is_inside(place)) store_result(targets[n], plus_sum(initial[n], place));
        }
    }
}

void main() {
    // Neighbouring workgroups read the same updates, or those beside them.
    uint row_boxes = ceil_div(shape.y, box_rows), column_boxes = ceil_div(shape.z, COLUMNS);
    uint task = group_index() / row_boxes / column_boxes;
    box_start = uvec4(task / shape.w * box_planes, group_index() % row_boxes * box_rows,
                      group_index() / row_boxes % column_boxes * COLUMNS, task % shape.w);
    if (box_start.x >= shape.x) return;
    planes = min(shape.x - box_start.x, box_planes);
    rows = min(shape.y - box_start.y, box_rows);

    clear_sums();
    barrier();
    visit_updates(false);
    barrier();
    visit_updates(true);
    barrier();
    store_sums();
}
