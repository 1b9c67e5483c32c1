// The last step of radix select over many workgroups: stream compaction of each row's best k, which
// stay in index order.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint LOADS = 4;  // consecutive vectors, for each thread

INPUT(2, x)

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint rows, extent, parts, part_length, k;
};

#include "keys.glsl"
#include "results.glsl"
#include "workgroup_sums.glsl"
#include "digits.glsl"
#include "threshold.glsl"
DECLARE_LOAD_VEC4(x)

const uint ITEMS = 4 * LOADS;
const uint ONE_TIE = 1 << 16;  // one prefix sum counts both the ties and the better keys

void main() {
    uint row = group_index() / parts, part = group_index() % parts;
    if (row >= rows) return;
    Threshold threshold = find_threshold(row, part, 0);
    uint earlier_ties = threshold.earlier_ties;
    uint earlier_better = workgroup_sum(threshold.earlier_better);

    uint start = x_offset + row * extent, end = min((part + 1) * part_length, extent);
    for (uint tile = part * part_length; tile < end; tile += THREADS * ITEMS) {
        uint first = tile + local_index() * ITEMS;
        Bits4 vectors[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            vectors[n] = load_vec4_x(start, first + 4 * n, 1, end);
        }
        uint ties = 0, better = 0;  // a bit for each element
        [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
            uvec2 key = key_of(bits_at(vectors[n / 4], n % 4)) & threshold.mask;
            ties |= uint(first + n < end && key == threshold.prefix) << n;
            better |= uint(first + n < end && exceeds(key, threshold.prefix)) << n;
        }

        barrier();
        uint total, before = exclusive_sum(bitCount(ties) * ONE_TIE + bitCount(better), total);
        uint tie = earlier_ties + before / ONE_TIE;
        uint slot = row * k + earlier_better + before % ONE_TIE + min(tie, threshold.wanted);
        if (tie >= threshold.wanted) ties = 0;
        for (uint left = better | ties; left != 0; left &= left - 1) {
            uint n = findLSB(left);
            if ((better >> n & 1) != 0 || tie++ < threshold.wanted) {
                store_result(slot++, load_bits_x(start + first + n), first + n);
            }
        }
        earlier_ties += total / ONE_TIE;
        earlier_better += total % ONE_TIE;
    }
}
