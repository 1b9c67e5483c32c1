// One token's rotary embedding, cache write and attention. The new key and value are used from
// registers, so no workgroup waits for the one that writes them.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

// The heads of a new key or value lie side by side.
#define CACHE INOUT
#define MORE_ARGUMENTS uint new_key_offset, new_key_stride, new_value_offset, new_value_stride;
#include "attention.glsl"
#include "split_attention.glsl"

layout(constant_id = 21) const uint ANGLES = 0;  // a multiple of 4
layout(constant_id = 22) const bool INTERLEAVED = false;

INPUT(8, new_key)
INPUT(9, new_value)
INPUT(10, cosines)
INPUT(11, sines)
FAULTS(12)

uint sample_number() { return first_head / sample_heads; }

// The vector that holds the other halves of this one's pairs.
uint partner_of(uint vector) {
    if (INTERLEAVED || vector >= ANGLES / 2) return vector;
    return vector < ANGLES / 4 ? vector + ANGLES / 4 : vector - ANGLES / 4;
}

vec4 rotated(vec4 own, vec4 partner, uint vector) {
    if (ANGLES == 0) return own;
    uint angles = INTERLEAVED ? vector / 2 : min(vector, partner_of(vector));
    uint at = sample_number() * ANGLES + min(angles * 4, ANGLES - 4);
    vec4 cosine = load4_cosines(at), sine = load4_sines(at);
    if (INTERLEAVED) {
        cosine = vector % 2 == 0 ? cosine.xxyy : cosine.zzww;
        sine = (vector % 2 == 0 ? sine.xxyy : sine.zzww) * vec4(-1, 1, -1, 1);
        partner = own.yxwz;
    } else if (vector < ANGLES / 4) {
        sine = -sine;
    }
    return vector < ANGLES / 2 ? own * cosine + partner * sine : own;
}

#define ROTATED(x, start, vector) \
    rotated(load4_##x(start + vector * 4), load4_##x(start + partner_of(vector) * 4), vector)

vec4 query_vector(uint start, uint vector) { return ROTATED(q, start, vector); }

void load_new_rows() {
    uint head = first_head % sample_heads / GROUP;
    uint key = new_key_offset + sample_number() * new_key_stride + head * KEY_SIZE;
    uint values = new_value_offset + sample_number() * new_value_stride + head * VALUE_SIZE;
    [[unroll]] for (uint j = 0; j < THREAD_KEY_VECTORS; ++j) {
        uvec4 bits = to_bits(k_DTYPE, ROTATED(new_key, key, vector_at(j, KEY_VECTORS))).low;
        last_key[j] = size_of(k_DTYPE) == 2 ? uvec4(join_halves(bits), 0, 0) : bits;
    }
    [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) {
        last_value[j] = load_columns(new_value, values + vector_at(j, VALUE_VECTORS) * 4);
    }
}

void write_new_rows() {
    if (uint(query_offset) >= keys) {
        report_fault();
        return;
    }
    Head head = head_at(first_head);
    [[unroll]] for (uint j = 0; j < THREAD_KEY_VECTORS; ++j) {
        uint at = head.k_base + query_offset * k_strides.x + vector_at(j, KEY_VECTORS) * 4;
        if (owns(j, KEY_VECTORS)) store_vector_k(4 * size_of(k_DTYPE), at / 4, last_key[j]);
    }
    [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) {
        uint at = head.v_base + query_offset * v_strides.x + vector_at(j, VALUE_VECTORS) * 4;
        if (owns(j, VALUE_VECTORS)) store_vector_v(4 * size_of(v_DTYPE), at / 4, last_value[j]);
    }
}

void main() {
    if (!find_rows()) return;
    load_new_rows();
    attend(1);
    if (first_row == 0 && part == PARTS - 1 && local_index() < LANES) write_new_rows();
}
