// The histogram of one digit over each part of each row, for radix sort or radix select.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint LOADS = 4;  // vectors that a thread has in flight
layout(constant_id = 2) const bool SELECTS = false;  // counts only keys that match the threshold

INPUT(0, x)
BLOCK(1, writeonly, uint, counts)  // (rows, BINS, parts)

layout(push_constant) uniform Arguments {
    uint flip, nan_key, x_offset;
    uint rows, extent, parts, part_length, place, k;
};

#include "keys.glsl"
#include "workgroup_sums.glsl"
#include "digits.glsl"
#include "threshold.glsl"
DECLARE_LOAD_VEC4(x)

// Without vector loads, neighbouring threads read neighbouring elements.
const uint WIDTH = VECTORIZED ? 4 : 1, STEP = VECTORIZED ? 1 : THREADS;

shared uint histogram[BINS];

void main() {
    uint row = group_index() / parts, part = group_index() % parts, thread = local_index();
    if (row >= rows) return;
    Threshold threshold = find_threshold(row, part, SELECTS ? place + 1 : BYTES);
    for (uint n = thread; n < BINS; n += THREADS) histogram[n] = 0;
    barrier();

    uint begin = part * part_length;
    uint end = threshold.is_final ? begin : min(begin + part_length, extent);
    for (uint first = begin + WIDTH * thread; first < end; first += 4 * THREADS * LOADS) {
        Bits4 vectors[LOADS];
        [[unroll]] for (uint n = 0; n < LOADS; ++n) {
            vectors[n] = load_vec4_x(x_offset + row * extent, first + 4 * THREADS * n, STEP, end);
        }
        [[unroll]] for (uint n = 0; n < 4 * LOADS; ++n) {
            uvec2 bits = bits_at(vectors[n / 4], n % 4);
            bool is_inside = first + 4 * THREADS * (n / 4) + (VECTORIZED ? 0 : n % 4 * STEP) < end;
            if (is_inside && (key_of(bits) & threshold.mask) == threshold.prefix) {
                atomicAdd(histogram[digit_of(bits, place)], 1);
            }
        }
    }
    barrier();

    for (uint bin = thread; bin < BINS; bin += THREADS) {
        counts[(row * BINS + bin) * parts + part] = histogram[bin];
    }
}
