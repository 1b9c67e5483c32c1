// An expression of up to four broadcast inputs. A thread takes ITEMS quads: four neighbours in a row.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint INPUTS = 1;
layout(constant_id = 1) const uint RANK = 1;
layout(constant_id = 2) const uint ITEMS = 1;
layout(constant_id = 3) const bool RAGGED = true;  // a row may end in less than a quad
// One bit for each operand, the result's last: its quads are contiguous and aligned, or repeat one
// element.
layout(constant_id = 4) const uint WIDE = 0;
layout(constant_id = 5) const uint REPEATED = 0;
// One row of one narrow size, all of it aligned: a thread's quads are then a single 16-byte unit.
layout(constant_id = 6) const bool WHOLE_UNITS = false;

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
    uint a_offset, b_offset, c_offset, d_offset, result_offset, quads;
};

// The coordinates of a quad's first element.
uvec4 locate(uint quad) {
    uvec4 position = uvec4(0), steps = uvec4(ceil_div(shape.x, 4), shape.yzw);
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        uint outer = axis == RANK - 1 ? 0 : quad / steps[axis];
        position[axis] = quad - outer * steps[axis];
        quad = outer;
    }
    return position * uvec4(4, 1, 1, 1);
}

uint lanes_at(uvec4 position) { return RAGGED ? min(shape.x - position.x, 4) : 4; }

bool is_set(uint mask, uint operand) { return (mask >> operand & 1) != 0; }

// Lanes past the end of a row repeat its last element.
#define FETCH(operand, x)                                                                  \
    value4 fetch_##x(uvec4 position) {                                                     \
        if (operand >= INPUTS) return value4(0);                                           \
        uint first = x##_offset + offset_of(position, x##_strides);                        \
        if (is_set(REPEATED, operand)) return value4(load_##x(first));                     \
        if (is_set(WIDE, operand) && lanes_at(position) == 4) return load4_##x(first);     \
        uvec4 at = first + min(uvec4(0, 1, 2, 3), lanes_at(position) - 1) * x##_strides[0]; \
        return value4(load_##x(at[0]), load_##x(at[1]), load_##x(at[2]), load_##x(at[3])); \
    }
FETCH(0, a)
FETCH(1, b)
FETCH(2, c)
FETCH(3, d)

void put(uvec4 position, value4 quad) {
    uint first = result_offset + offset_of(position, result_strides);
    if (is_set(WIDE, INPUTS) && lanes_at(position) == 4) {
        store4_result(first, quad);
        return;
    }
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        if (lane < lanes_at(position)) store_result(first + lane * result_strides.x, quad[lane]);
    }
}

value4 evaluate4(value4 w, value4 x, value4 y, value4 z) {
    [[unroll]] for (uint lane = 0; lane < 4; ++lane) {
        w[lane] = evaluate(value4(w[lane], x[lane], y[lane], z[lane]));
    }
    return w;
}

#define FETCH_UNIT(operand, x)                                                      \
    uvec4 unit_of_##x(uint unit) {                                                  \
        if (operand >= INPUTS || is_set(REPEATED, operand)) return uvec4(0);        \
        return load_vector_##x(16, x##_offset / (4 * ITEMS) + unit);                                           \
    }                                                                               \
    value4 quad_of_##x(uvec4 unit, uint item) {                                     \
        if (operand >= INPUTS || is_set(REPEATED, operand)) return fetch_##x(uvec4(0)); \
        uvec4 bits = ITEMS == 4 ? split_bytes(unit[item])                           \
                                : split_halves(item == 0 ? unit.xy : unit.zw);      \
        return from_bits(x##_DTYPE, Bits4(bits, uvec4(0)));                         \
    }
FETCH_UNIT(0, a)
FETCH_UNIT(1, b)
FETCH_UNIT(2, c)
FETCH_UNIT(3, d)

void do_unit(uint unit) {
    uvec4 w = unit_of_a(unit), x = unit_of_b(unit), y = unit_of_c(unit), z = unit_of_d(unit), joined;
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        value4 quad = evaluate4(quad_of_a(w, item), quad_of_b(x, item), quad_of_c(y, item),
                                quad_of_d(z, item));
        uvec4 bits = to_bits(result_DTYPE, quad).low;
        if (ITEMS == 4) joined[item] = join_bytes(bits);
        if (ITEMS == 2) joined = uvec4(item == 0 ? uvec2(0) : joined.zw, join_halves(bits));
    }
    store_vector_result(16, result_offset / (4 * ITEMS) + unit, joined);
}

void main() {
#if NARROW
    if (WHOLE_UNITS) {
        if (thread_index() < quads / ITEMS) do_unit(thread_index());
        return;
    }
#endif
    uint first = group_index() * gl_WorkGroupSize.x * ITEMS + gl_LocalInvocationID.x;

    // All loads are issued before the first store, so that their latencies overlap.
    value4 results[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uvec4 at = locate(min(first + item * gl_WorkGroupSize.x, quads - 1));
        results[item] = evaluate4(fetch_a(at), fetch_b(at), fetch_c(at), fetch_d(at));
    }
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint quad = first + item * gl_WorkGroupSize.x;
        if (quad < quads) put(locate(quad), results[item]);
    }
}
