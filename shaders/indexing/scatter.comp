// Scatter along the middle axis, with a thread for every few updates. No action's result depends on
// the order in which the threads arrive.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"
#include "scatter_actions.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint ACTION = SCATTER_ADD;
layout(constant_id = 1) const uint ITEMS = 1;  // updates for each thread

INPUT(0, indices)
INPUT(1, values)
INOUT(2, target)  // to claim, each place's last update; to enter, the table
BLOCK(3, readonly, int, table)  // each slot has a row, and then the last update that points to it
FAULTS(4)

layout(binding = 2) buffer signed_target_block { int signed_target[]; };

// Shapes and strides are (outer, middle, inner). The bindings hold the updates from `first_update`
// on, and of the target's `rows`, `bound_rows` from `first_row` on.
layout(push_constant) uniform Arguments {
    uvec4 shape;
    ivec4 indices_strides, values_strides, target_strides, table_strides;
    uint indices_offset, values_offset, target_offset, table_offset;
    uint first_update, rows, first_row, bound_rows, slots;
};

void add(uint at, uvec2 bits) {
    if (size_of(target_DTYPE) == 4) {
        atomicAdd(target[at], bits.x);
        return;
    }
    // Whichever thread makes the low word wrap around adds the carry.
    uint high = bits.y + uint(atomicAdd(target[2 * at], bits.x) > ~bits.x);
    if (high != 0) atomicAdd(target[2 * at + 1], high);
}

bool is_nan(uint bits) { return bits << 1 > 0xFF000000u; }

// Floats are ordered as signed integers, but negative ones in reverse, as unsigned integers.
uint update_extreme(uint at, uint bits) {
    const uint kind = kind_of(target_DTYPE);
    bool is_reversed = kind == KIND_FLOAT && int(bits) < 0;
    bool takes_larger = (ACTION == SCATTER_MAX) != is_reversed;
    if (kind == KIND_UNSIGNED || is_reversed) {
        return takes_larger ? atomicMax(target[at], bits) : atomicMin(target[at], bits);
    }
    if (takes_larger) return atomicMax(signed_target[at], int(bits));
    return atomicMin(signed_target[at], int(bits));
}

// Any NaN, among the updates or in the target, becomes the one that nothing replaces.
void keep_extreme(uint at, uint bits) {
    uint before = update_extreme(at, bits);
    if (kind_of(target_DTYPE) == KIND_FLOAT && (is_nan(bits) || is_nan(before))) {
        update_extreme(at, ACTION == SCATTER_MAX ? 0x7FFFFFFFu : 0xFFFFFFFFu);
    }
}

// Where the table has the writer of a place. Half of the slots stay empty, so a search soon ends.
uint writer_at(uvec4 place) {
    const bool enters = ACTION == SCATTER_ENTER;
    uint start = enters ? target_offset : table_offset;
    ivec4 strides = enters ? target_strides : table_strides;
    int row = int(first_row + place.y);
    uint hash = row * 0x9E3779B1u;
    hash = (hash ^ hash >> 15) * 0x85EBCA6Bu;
    for (uint slot = (hash ^ hash >> 13) % slots;; slot = (slot + 1) % slots) {
        uint at = start + offset_of(uvec4(place.x, 2 * slot, place.zw), strides);
        int holder = enters ? atomicCompSwap(signed_target[at], -1, row) : table[at];
        if (holder == row || holder == -1) return at + strides.y;
    }
}

void act(uvec4 place, int update, uvec2 bits) {
    uint at = target_offset + offset_of(place, target_strides);
    if (ACTION == SCATTER_CLAIM) atomicMax(signed_target[at], update);
    if (ACTION == SCATTER_ENTER) atomicMax(signed_target[writer_at(place)], update);
    if (ACTION == SCATTER_STORE && table[writer_at(place)] == update) store_bits_target(at, bits);
    if (ACTION == SCATTER_ADD) add(at, bits);
    if (ACTION == SCATTER_MAX || ACTION == SCATTER_MIN) keep_extreme(at, bits.x);
}

void main() {
    const bool has_values = ACTION != SCATTER_CLAIM && ACTION != SCATTER_ENTER;
    uint first = group_index() * gl_WorkGroupSize.x * ITEMS + gl_LocalInvocationID.x;
    uint count = shape.x * shape.y * shape.z;

    // All loads are issued before the first store, so that their latencies overlap.
    uvec4 positions[ITEMS];
    uvec2 index_bits[ITEMS], value_bits[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint n = min(first + item * gl_WorkGroupSize.x, count - 1), row = n / shape.z;
        uvec4 position = uvec4(row / shape.y, row % shape.y, n - row * shape.z, 0);
        positions[item] = position;
        index_bits[item] = load_bits_indices(indices_offset + offset_of(position, indices_strides));
        uint source = values_offset + offset_of(position, values_strides);
        value_bits[item] = has_values ? load_bits_values(source) : uvec2(0);
    }
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        int index = index_from_bits(indices_DTYPE, index_bits[item]);
        uint row = index < 0 ? index + rows : index;
        if (row >= rows) report_fault();
        uvec4 place = positions[item];
        place.y = row - first_row;
        if (first + item * gl_WorkGroupSize.x < count && place.y < bound_rows) {
            act(place, int(first_update + positions[item].y), value_bits[item]);
        }
    }
}
