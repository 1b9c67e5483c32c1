// Running sums and products. A team takes one part of a line, in rounds of a quad for each member.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64
#pragma variants NARROW 0 1
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "team.glsl"

layout(constant_id = 0) const uint HOW = COMBINE_SUM;
layout(constant_id = 1) const bool EXCLUSIVE = false;
layout(constant_id = 2) const bool CARRIED = false;  // each part starts from its `carry`
layout(constant_id = 3) const uint ACROSS_RANK = 1;
layout(constant_id = 4) const bool WIDE = false;  // lines are contiguous and start aligned

INPUT(0, x)
INPUT(1, carry)
OUTPUT(2, result)

// Axes run from the innermost outwards. A step leads along a line, and in `carry` to the next part.
layout(push_constant) uniform Arguments {
    uvec4 across_shape;
    ivec4 x_strides, carry_strides, result_strides;
    int x_step, carry_step, result_step;
    uint x_offset, carry_offset, result_offset, lines, line_length, parts, rounds;
};

value identity() { return value(HOW == COMBINE_PROD ? 1 : 0); }

// Lanes past the line's end repeat its last element, and reach no result.
value4 fetch(uint start, uint first) {
    if (WIDE && first + 4 <= line_length) return load4_x(start + first);
    uvec4 at = start + min(first + uvec4(0, 1, 2, 3), line_length - 1) * x_step;
    return value4(load_x(at[0]), load_x(at[1]), load_x(at[2]), load_x(at[3]));
}

void put(uint start, uint first, value4 quad) {
    if (WIDE && first + 4 <= line_length) {
        store4_result(start + first, quad);
        return;
    }
    [[unroll]] for (uint n = 0; n < 4; ++n) {
        if (first + n < line_length) store_result(start + (first + n) * result_step, quad[n]);
    }
}

// The combination of the earlier members' `total`, which itself becomes that of all members.
value scan_team(inout value total) {
    value earlier = identity();
    [[unroll]] for (uint bit = 1; bit < TEAM; bit *= 2) {
        value other = exchange(total, bit);
        if ((team_member() & bit) != 0) earlier = combine(HOW, other, earlier);
        total = combine(HOW, total, other);
    }
    return earlier;
}

void main() {
    // Teams past the last still take part in the barriers.
    bool spare = team_index() / lines >= parts;
    uint part = min(team_index() / lines, parts - 1);
    uvec4 line = coordinates(team_index() % lines, across_shape, ACROSS_RANK);
    uint source = x_offset + offset_of(line, x_strides);
    uint target = result_offset + offset_of(line, result_strides);

    value so_far = identity();
    if (CARRIED) {
        so_far = load_carry(carry_offset + offset_of(line, carry_strides) + part * carry_step);
    }
    uint turn = 0;
    do {
        uint first = ((part * rounds + turn) * TEAM + team_member()) * 4;
        value4 running = fetch(source, first);
        [[unroll]] for (uint n = 1; n < 4; ++n) {
            running[n] = combine(HOW, running[n - 1], running[n]);
        }
        value total = running.w;
        value before = combine(HOW, so_far, scan_team(total));
        so_far = combine(HOW, so_far, total);
        if (EXCLUSIVE) running = value4(identity(), running.xyz);
        if (!spare) put(target, first, combine(HOW, value4(before), running));
    } while (++turn < rounds);
}
