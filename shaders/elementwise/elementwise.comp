// Fused element-wise kernel: evaluates an expression of up to four broadcast inputs. A thread
// computes ITEMS vec4s, each of four consecutive elements of a row.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64 I32X2 U32X2
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint INPUTS = 1;
layout(constant_id = 1) const uint RANK = 1;
layout(constant_id = 2) const uint ITEMS = 1;
layout(constant_id = 3) const bool RAGGED = true;  // the row length is no multiple of 4
// Masks with one bit for each input, then one for the result.
layout(constant_id = 4) const uint VECTORIZED = 0;  // its rows are contiguous and vec4-aligned
layout(constant_id = 5) const uint BROADCAST = 0;   // its stride along a row is 0
// The operands are flat, 16-byte aligned, and all 8-bit or all 16-bit. A thread then moves all its
// vec4s with one 16-byte load or store.
layout(constant_id = 6) const bool ACCESS_16_BYTES = false;

INPUT(0, a)
INPUT(1, b)
INPUT(2, c)
INPUT(3, d)
INPUT(4, literals)
OUTPUT(5, result)
#include "expression.glsl"

// Axes run from the innermost outwards.
layout(push_constant) uniform Arguments {
    uvec4 shape;
    ivec4 a_strides, b_strides, c_strides, d_strides, result_strides;
    uint a_offset, b_offset, c_offset, d_offset, result_offset, vectors;
};

// The coordinates of a vec4's first element.
uvec4 locate(uint index) {
    uvec4 position = uvec4(0), extents = uvec4(ceil_div(shape.x, 4), shape.yzw);
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        uint outer = axis == RANK - 1 ? 0 : index / extents[axis];
        position[axis] = index - outer * extents[axis];
        index = outer;
    }
    return position * uvec4(4, 1, 1, 1);
}

uint lanes_at(uvec4 position) { return RAGGED ? min(shape.x - position.x, 4) : 4; }

bool is_set(uint mask, uint operand) { return (mask >> operand & 1) != 0; }

// Lanes past the end of a row repeat its last element.
#define FETCH(operand, x)                                                                    \
    value4 fetch_##x(uvec4 position) {                                                       \
        if (operand >= INPUTS) return splat(from_int(0));                                    \
        uint first = x##_offset + offset_of(position, x##_strides);                          \
        if (is_set(BROADCAST, operand)) return splat(load_##x(first));                       \
        if (is_set(VECTORIZED, operand) && lanes_at(position) == 4) return load4_##x(first); \
        uvec4 at = first + min(uvec4(0, 1, 2, 3), lanes_at(position) - 1) * x##_strides[0];  \
        return value4(load_##x(at[0]), load_##x(at[1]), load_##x(at[2]), load_##x(at[3]));   \
    }
FETCH(0, a)
FETCH(1, b)
FETCH(2, c)
FETCH(3, d)

void store(uvec4 position, value4 values) {
    uint first = result_offset + offset_of(position, result_strides);
    if (is_set(VECTORIZED, INPUTS) && lanes_at(position) == 4) {
        store4_result(first, values);
        return;
    }
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        if (lane < lanes_at(position)) store_result(first + lane * result_strides.x, values[lane]);
    }
}

value4 evaluate4(value4 w, value4 x, value4 y, value4 z) {
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        w[lane] = evaluate(value4(w[lane], x[lane], y[lane], z[lane]));
    }
    return w;
}

#define FETCH16(operand, x)                                                              \
    uvec4 fetch16_##x(uint index) {                                                      \
        if (operand >= INPUTS || is_set(BROADCAST, operand)) return uvec4(0);            \
        return load_vector_##x(16, x##_offset / (4 * ITEMS) + index);                    \
    }                                                                                    \
    value4 unpack_##x(uvec4 words, uint item) {                                          \
        if (operand >= INPUTS || is_set(BROADCAST, operand)) return fetch_##x(uvec4(0)); \
        uvec4 bits = ITEMS == 4 ? split_bytes(words[item])                               \
                                : split_halves(item == 0 ? words.xy : words.zw);         \
        return from_bits(x##_DTYPE, Bits4(bits, uvec4(0)));                              \
    }
FETCH16(0, a)
FETCH16(1, b)
FETCH16(2, c)
FETCH16(3, d)

void evaluate16(uint index) {
    uvec4 w = fetch16_a(index), x = fetch16_b(index), y = fetch16_c(index), z = fetch16_d(index);
    uvec4 joined;
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        value4 values = evaluate4(unpack_a(w, item), unpack_b(x, item), unpack_c(y, item),
                                  unpack_d(z, item));
        uvec4 bits = to_bits(result_DTYPE, values).low;
        if (ITEMS == 4) joined[item] = join_bytes(bits);
        if (ITEMS == 2) joined = uvec4(item == 0 ? uvec2(0) : joined.zw, join_halves(bits));
    }
    store_vector_result(16, result_offset / (4 * ITEMS) + index, joined);
}

void main() {
#if NARROW != NONE
    if (ACCESS_16_BYTES) {
        if (thread_index() < vectors / ITEMS) evaluate16(thread_index());
        return;
    }
#endif
    uint first = group_index() * gl_WorkGroupSize.x * ITEMS + gl_LocalInvocationID.x;

    // All loads are issued before the first store, so that their latencies overlap.
    value4 results[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uvec4 at = locate(min(first + item * gl_WorkGroupSize.x, vectors - 1));
        results[item] = evaluate4(fetch_a(at), fetch_b(at), fetch_c(at), fetch_d(at));
    }
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint index = first + item * gl_WorkGroupSize.x;
        if (index < vectors) store(locate(index), results[item]);
    }
}
