// One level of a segmented reduction (reduce by key) into `target`. A segment is a run of equal
// keys along the middle axis, and its key is the target's row.
//
// A thread reduces a chunk of one column. A segment that lies inside the chunk is complete. The
// first and the last may go on in other chunks, so their totals are the next level's input.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64 I32X2 U32X2
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"
#include "combine.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint HOW = COMBINE_SUM;
layout(constant_id = 1) const uint CHUNK = 4;
layout(constant_id = 2) const uint LOADS = 1;  // elements that a thread has in flight
layout(constant_id = 3) const bool HAS_ORDER = false;

BLOCK(0, readonly, uint, keys)
BLOCK(1, readonly, uint, order)  // beside each key: where its value lies on the middle axis
INPUT(2, values)
INOUT(3, target)
BLOCK(4, writeonly, uint, next_keys)
OUTPUT(5, next_values)  // dense

// Shapes and strides are (outer, middle, inner). The target's binding holds `bound_rows` from
// `first_row` on.
layout(push_constant) uniform Arguments {
    uvec4 shape;
    ivec4 keys_strides, values_strides, target_strides, next_keys_strides;
    uvec2 identity_bits;
    uint values_offset, target_offset, first_row, bound_rows;
};

uint outer, chunk, chunks, column;

uint locate(uint middle, ivec4 strides) {
    return offset_of(uvec4(outer, middle, column, 0), strides);
}

bool is_bound(uint key) { return key - first_row < bound_rows; }

uint place_of(uint key) { return target_offset + locate(key - first_row, target_strides); }

void complete(uint key, value initial, value total) {
    if (is_bound(key)) store_target(place_of(key), combine(HOW, initial, total));
}

// `side` is 0 for the chunk's first segment, and 1 for its last.
void pass_on(uint side, uint key, value total) {
    store_next_values((2 * (outer * chunks + chunk) + side) * shape.z + column, total);
    // Columns may share their keys, and then the first of them writes.
    if ((outer == 0 || next_keys_strides.x != 0) && (column == 0 || next_keys_strides.z != 0)) {
        next_keys[locate(2 * chunk + side, next_keys_strides)] = key;
    }
}

void main() {
    chunks = ceil_div(shape.y, CHUNK);
    column = thread_index() % shape.z;
    chunk = thread_index() / shape.z % chunks;
    outer = thread_index() / shape.z / chunks;
    if (outer >= shape.x) return;
    uint begin = chunk * CHUNK, end = min(begin + CHUNK, shape.y);

    value identity = from_bits(VALUE_DTYPE, identity_bits), total = identity, initial = identity;
    uint key = 0;
    bool is_first = true;
    for (uint first = begin; first < end; first += LOADS) {
        uint new_keys[LOADS], sources[LOADS];
        value terms[LOADS], initials[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            uint at = min(first + n, end - 1);
            new_keys[n] = keys[locate(at, keys_strides)];
            sources[n] = HAS_ORDER ? order[locate(at, keys_strides)] : at;
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            terms[n] = load_values(values_offset + locate(sources[n], values_strides));
            // The keys of a chunk differ from all that other threads complete.
            initials[n] = is_bound(new_keys[n]) ? load_target(place_of(new_keys[n])) : identity;
        }
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            if (first + n >= end) break;
            if (first + n > begin && new_keys[n] != key) {
                if (is_first && chunks > 1) {
                    pass_on(0, key, total);
                } else {
                    complete(key, initial, total);
                }
                is_first = false;
                total = identity;
            }
            key = new_keys[n];
            initial = initials[n];
            total = combine(HOW, total, terms[n]);
        }
    }

    if (chunks == 1) {
        complete(key, initial, total);
        return;
    }
    if (is_first) pass_on(0, key, identity);
    pass_on(1, key, total);
}
