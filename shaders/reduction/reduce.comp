// Reduces lines of any strides. A team takes one part of a line, or of four lines side by side.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 I32 U32 I64 U64
#pragma variants NARROW 0 1
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "team.glsl"

layout(constant_id = 0) const uint HOW = COMBINE_SUM;
layout(constant_id = 1) const bool TRUTH = false;  // combines whether each element is nonzero
layout(constant_id = 2) const bool DIVIDES = false;
layout(constant_id = 3) const uint ACROSS_RANK = 1;
layout(constant_id = 4) const uint ALONG_RANK = 1;
layout(constant_id = 5) const uint LOADS = 4;  // that a thread has in flight
// A unit is one element, four of a line, or one of each of four lines.
layout(constant_id = 6) const bool QUADS_ALONG = false;
layout(constant_id = 7) const bool QUADS_ACROSS = false;
layout(constant_id = 8) const bool WIDE_RESULT = false;

INPUT(0, x)
OUTPUT(1, result)

// Axes run from the innermost outwards. Extents count units; strides and offsets count elements.
layout(push_constant) uniform Arguments {
    uvec4 across_shape, along_shape;
    ivec4 across_strides, along_strides, result_strides;
    uvec2 identity_bits, divisor_bits;
    uint x_offset, result_offset, lines, units, parts, part_units, part_stride;
};

// Read from the bits, since a device may take a subnormal float for zero.
value4 truth(Bits4 bits) {
    const uint sign = kind_of(x_DTYPE) == KIND_FLOAT ? 1u << (size_of(x_DTYPE) * 8 - 1) % 32 : 0;
    uvec4 set = size_of(x_DTYPE) == 8 ? bits.low | bits.high & ~sign : bits.low & ~sign;
    return value4(min(set, 1u));
}

value4 fetch(uint start, uint unit) {
    uvec4 position = coordinates(unit, along_shape, ALONG_RANK);
    if (QUADS_ALONG) position.x *= 4;
    uint at = start + offset_of(position, along_strides);
    Bits4 bits;
    if (QUADS_ALONG || QUADS_ACROSS) {
        bits = load_bits4_x(at);
    } else {
        uvec2 element = load_bits_x(at);
        bits = Bits4(element.xxxx, element.yyyy);
    }
    return TRUTH ? truth(bits) : from_bits(x_DTYPE, bits);
}

value4 accumulate(uint start, uint part) {
    value4 identity = value4(from_bits(VALUE_DTYPE, identity_bits)), total = identity;
    uint done = 0;
    do {
        // Combining each batch on its own also keeps the rounding error of a long line small.
        value4 batch;
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            uint unit = part * part_units + done + n * TEAM + team_member();
            value4 terms = fetch(start, min(unit, units - 1));
            if (unit >= units) terms = identity;
            batch = n == 0 ? terms : combine(HOW, batch, terms);
        }
        total = combine(HOW, total, batch);
    } while ((done += TEAM * LOADS) < part_units);
    return total;
}

void main() {
    uint part = team_index() / lines;
    uvec4 line = coordinates(team_index() % lines, across_shape, ACROSS_RANK);
    if (QUADS_ACROSS) line.x *= 4;
    value4 total = accumulate(x_offset + offset_of(line, across_strides), part);

    const uint results = QUADS_ACROSS ? 4 : 1;
    if (QUADS_ALONG) total.x = combine_lanes(HOW, total);
    [[unroll]] for (uint n = 0; n < results; ++n) {
        total[n] = combine_team(HOW, total[n]);
        if (DIVIDES) total[n] /= from_bits(VALUE_DTYPE, divisor_bits);
    }

    if (part >= parts || team_member() != 0) return;
    uint at = result_offset + part * part_stride + offset_of(line, result_strides);
    if (WIDE_RESULT) {
        store4_result(at, total);
        return;
    }
    [[unroll]] for (uint n = 0; n < results; ++n) store_result(at + n * result_strides.x, total[n]);
}
