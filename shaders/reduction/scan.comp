// Prefix scan of one part of a row, which starts from the totals of the parts before it. In each
// iteration a thread scans a vec4 in registers, and a butterfly scan gives it its prefix.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 U32 U64 U32X2
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "rows.glsl"

layout(constant_id = 0) const uint HOW = COMBINE_SUM;
layout(constant_id = 1) const bool EXCLUSIVE = false;
layout(constant_id = 2) const bool HAS_TOTALS = false;
layout(constant_id = 3) const uint OUTER_RANK = 1;
// Whether an operand's rows are contiguous and start aligned.
layout(constant_id = 4) const bool VECTORIZED_X = false;
layout(constant_id = 5) const bool VECTORIZED_RESULT = false;

INPUT(0, x)
INPUT(1, totals)  // of the parts, after `carried` totals of what lies before the row
OUTPUT(2, result)

// `_strides` are those of the outer axes, innermost first. `_stride` is the stride along a row,
// and in `totals` that between the row's parts.
layout(push_constant) uniform Arguments {
    uvec4 outer_shape;
    ivec4 x_strides, totals_strides, result_strides;
    int x_stride, totals_stride, result_stride;
    uint x_offset, totals_offset, result_offset, rows, row_length, parts, iterations, carried;
};

value identity() { return from_int(HOW == COMBINE_PROD ? 1 : 0); }

// Components past the row's end repeat its last element. They affect no stored result.
value4 fetch(uint start, uint first) {
    if (VECTORIZED_X && first + 4 <= row_length) return load4_x(start + first);
    uvec4 at = start + min(first + uvec4(0, 1, 2, 3), row_length - 1) * x_stride;
    return value4(load_x(at[0]), load_x(at[1]), load_x(at[2]), load_x(at[3]));
}

void store(uint start, uint first, value4 vector) {
    if (VECTORIZED_RESULT && first + 4 <= row_length) {
        store4_result(start + first, vector);
        return;
    }
    [[unroll]] for (uint n = 0; n < 4; ++n) {
        if (first + n < row_length) store_result(start + (first + n) * result_stride, vector[n]);
    }
}

// Returns the exclusive scan of `total` over the row's threads, and leaves their reduction in it.
value scan_row(inout value total) {
    value earlier = identity();
    [[unroll]] for (uint bit = 1; bit < THREADS_PER_ROW; bit *= 2) {
        value other = shuffle_xor(total, bit);
        if ((thread_in_row() & bit) != 0) earlier = combine(HOW, other, earlier);
        total = combine(HOW, total, other);
    }
    return earlier;
}

void main() {
    // Threads past the last row must still reach the barriers.
    bool is_idle = row_index() / rows >= parts;
    uint part = min(row_index() / rows, parts - 1);
    uvec4 row = coordinates_of(row_index() % rows, outer_shape, OUTER_RANK);
    uint source = x_offset + offset_of(row, x_strides);
    uint target = result_offset + offset_of(row, result_strides);

    uint first = (part * iterations * THREADS_PER_ROW + thread_in_row()) * 4;
    value4 next = fetch(source, first);

    value so_far = identity();
    if (HAS_TOTALS) {
        uint start = totals_offset + offset_of(row, totals_strides);
        for (uint n = thread_in_row(); n < carried + part; n += THREADS_PER_ROW) {
            so_far = combine(HOW, so_far, load_totals(start + n * totals_stride));
        }
        so_far = combine_row(HOW, so_far);
    }
    uint iteration = 0;
    do {
        // The next load is in flight while this iteration waits at its barriers.
        value4 running = next;
        if (iteration + 1 < iterations) next = fetch(source, first + 4 * THREADS_PER_ROW);
        [[unroll]] for (uint n = 1; n < 4; ++n) {
            running[n] = combine(HOW, running[n - 1], running[n]);
        }
        value total = running[3];
        value before = combine(HOW, so_far, scan_row(total));
        so_far = combine(HOW, so_far, total);
        if (EXCLUSIVE) running = value4(identity(), running[0], running[1], running[2]);
        if (!is_idle) store(target, first, combine(HOW, splat(before), running));
        first += 4 * THREADS_PER_ROW;
    } while (++iteration < iterations);
}
