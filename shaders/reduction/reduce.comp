// Row reduction, contiguous or strided. Each thread accumulates its elements of one part of a row,
// and a butterfly combines the row's threads. A second dispatch reduces the parts' results.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64 I32X2 U32X2
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "rows.glsl"
#if VALUE_IS_FLOAT
#include "math/root.glsl"
#endif

layout(constant_id = 0) const uint HOW = COMBINE_SUM;
// An element counts as itself, or as its magnitude to a POWER: 0 (1 unless it is zero), 1 or 2.
layout(constant_id = 1) const int POWER = -1;
layout(constant_id = 2) const bool DIVIDES = false;
layout(constant_id = 3) const uint OUTER_RANK = 1;
layout(constant_id = 4) const uint REDUCED_RANK = 1;
layout(constant_id = 5) const uint LOADS = 4;  // that a thread has in flight
// A vector is one element, four of a row (VEC4_REDUCED), or one of each of four rows (VEC4_OUTER).
layout(constant_id = 6) const bool VEC4_REDUCED = false;
layout(constant_id = 7) const bool VEC4_OUTER = false;
layout(constant_id = 8) const bool VEC4_RESULT = false;
// With VEC4_REDUCED: rows start anywhere, and their extent counts elements. See `edge_column`.
layout(constant_id = 9) const bool RAGGED = false;
layout(constant_id = 10) const bool TAKES_ROOT = false;

INPUT(0, x)
OUTPUT(1, result)

// Axes run from the innermost outwards. Extents count vectors; strides and offsets count elements.
layout(push_constant) uniform Arguments {
    uvec4 outer_shape, reduced_shape;
    ivec4 outer_strides, reduced_strides, result_strides;
    uvec2 identity_bits;
    uvec2 divisor;  // the low and high words of a count
    uint x_offset, result_offset, rows, vectors, parts, part_vectors, part_stride;
};

// Tests the bits, since a device may flush a subnormal float to zero.
value4 is_nonzero(Bits4 bits) {
    const uint sign = kind_of(x_DTYPE) == KIND_FLOAT ? 1u << (size_of(x_DTYPE) * 8 - 1) % 32 : 0;
    uvec4 set = size_of(x_DTYPE) == 8 ? bits.low | bits.high & ~sign : bits.low & ~sign;
    return from_bits(KIND_BOOL << 8 | 1, Bits4(set, uvec4(0)));
}

value4 term_of(Bits4 bits) {
    if (POWER == 0) return is_nonzero(bits);
    value4 element = from_bits(x_DTYPE, bits);
#if VALUE_IS_FLOAT
    if (POWER > 0) return POWER == 1 ? abs(element) : element * element;
#endif
    return element;
}

// One element is repeated in all four components.
value4 fetch(uint at, bool is_vec4) {
    Bits4 bits;
    if (is_vec4) {
        bits = load_bits4_x(at);
    } else {
        uvec2 element = load_bits_x(at);
        bits = Bits4(element.xxxx, element.yyyy);
    }
    return term_of(bits);
}

value4 fetch_vector(uint start, uint vector) {
    uvec4 position = coordinates_of(vector, reduced_shape, REDUCED_RANK);
    if (VEC4_REDUCED) position.x *= 4;
    return fetch(start + offset_of(position, reduced_strides), VEC4_REDUCED || VEC4_OUTER);
}

value4 accumulate(uint start, uint part) {
    value4 identity = splat(from_bits(VALUE_DTYPE, identity_bits)), total = identity;
    uint count = vectors;
    value edges = identity[0];
    if (RAGGED) {
        uint head = -start & 3, columns = reduced_shape.x;
        count = (columns - head) / 4;
        [[unroll]] for (uint n = 0; n < MAX_EDGE_ELEMENTS; n += THREADS_PER_ROW) {
            uint column = edge_column(n + thread_in_row(), head, count);
            value term = fetch(start + min(column, columns - 1), false)[0];
            if (part == 0 && column < columns) edges = n == 0 ? term : combine(HOW, edges, term);
        }
        start += head;
    }
    uint done = 0;
    do {
        // Combining each batch on its own also keeps the rounding error of a long row small.
        value4 batch;
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            uint vector = part * part_vectors + done + n * THREADS_PER_ROW + thread_in_row();
            value4 terms = fetch_vector(start, min(vector, count - 1));
            if (vector >= count) terms = identity;
            batch = n == 0 ? terms : combine(HOW, batch, terms);
        }
        total = combine(HOW, total, batch);
    } while ((done += THREADS_PER_ROW * LOADS) < part_vectors);
    if (RAGGED) total[0] = combine(HOW, total[0], edges);
    return total;
}

value divided(value total) {
#if VALUE_IS_PAIR
    return quotient(total, WordPair(divisor.x, divisor.y));
#else
    return total / (value(divisor.x) + value(divisor.y) * value(1 << 16) * value(1 << 16));
#endif
}

void main() {
    uint part = row_index() / rows;
    uvec4 row = coordinates_of(row_index() % rows, outer_shape, OUTER_RANK);
    if (VEC4_OUTER) row.x *= 4;
    value4 total = accumulate(x_offset + offset_of(row, outer_strides), part);

    const uint results = VEC4_OUTER ? 4 : 1;
    if (VEC4_REDUCED) total[0] = combine_components(HOW, total);
    [[unroll]] for (uint n = 0; n < results; ++n) {
        total[n] = combine_row(HOW, total[n]);
        if (DIVIDES) total[n] = divided(total[n]);
#if VALUE_IS_FLOAT
        if (TAKES_ROOT) total[n] = root_of(total[n]);
#endif
    }

    if (part >= parts || thread_in_row() != 0) return;
    uint at = result_offset + part * part_stride + offset_of(row, result_strides);
    if (VEC4_RESULT) {
        store4_result(at, total);
        return;
    }
    [[unroll]] for (uint n = 0; n < results; ++n) store_result(at + n * result_strides.x, total[n]);
}
