// Top-k by radix select down a tree of maxima, then a bitonic sort. One workgroup takes one row.
//
// Level 0 is the row, and each higher level holds the best of every fan-out elements of the one
// below. A level's best k are children of the best k of the level above, so each level has only
// k * fan-out candidates. They are held in registers in index order, which breaks ties.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint THREAD_VECTORS = 1;
layout(constant_id = 2) const uint CAPACITY = 64;  // a power of two, at least k

INPUT(2, x)
INPUT(3, tree)  // the levels from 1 up, each as (rows, extent)

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint rows, k, fan_out_bits, levels;
    uint level_starts[8], level_extents[8];
};

#include "keys.glsl"
#include "results.glsl"
#include "bitonic.glsl"
#include "workgroup_sums.glsl"
DECLARE_LOAD_VEC4(x)
DECLARE_LOAD_VEC4(tree)

const uint ITEMS = 4 * THREAD_VECTORS;
const uint BINS = 256;
const uint THREAD_BINS = (BINS + THREADS - 1) / THREADS;

uvec2 keys[ITEMS];
uint vector_indices[THREAD_VECTORS];

shared uint histogram[BINS];  // all zero between uses
shared uint found_digit, found_wanted, found_count;

// Loads the whole top level, or the children of the pairs in shared memory. Padding comes last and
// gets the worst key, so it is never among the best k.
void load_candidates(uint row, uint level) {
    uint extent = level_extents[level], start = level_starts[level] + row * extent;
    [[unroll]] for (uint n = 0; n < THREAD_VECTORS; ++n) {
        uint at = local_index() * ITEMS + 4 * n, parent = at >> fan_out_bits;
        if (level < levels - 1) {
            uint child = at - (parent << fan_out_bits);
            at = parent < k ? (get_pair(parent).index << fan_out_bits) + child : extent;
        }
        vector_indices[n] = at;
    }
    Bits4 vectors[THREAD_VECTORS];
    if (level == 0) {
        [[unroll]] for (uint n = 0; n < THREAD_VECTORS; ++n) {
            vectors[n] = load_vec4_x(x_offset + start, vector_indices[n], 1, extent);
        }
    } else {
        [[unroll]] for (uint n = 0; n < THREAD_VECTORS; ++n) {
            vectors[n] = load_vec4_tree(start, vector_indices[n], 1, extent);
        }
    }
    [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
        bool is_padding = vector_indices[n / 4] + (VECTORIZED ? 0 : n % 4) >= extent;
        keys[n] = is_padding ? WORST_KEY : key_of(bits_at(vectors[n / 4], n % 4));
    }
}

// The best k are the keys whose masked bits exceed `prefix`, and the first `wanted` that equal it.
struct Threshold {
    uvec2 mask, prefix;
    uint wanted;
};

// Finds the bin that holds the `wanted`-th best key, and empties the histogram.
void search_histogram(uint wanted) {
    uint first = local_index() * THREAD_BINS, counts[THREAD_BINS], total = 0;
    [[unroll]] for (uint n = 0; n < THREAD_BINS; ++n) {
        counts[n] = 0;
        if (first < BINS) {
            counts[n] = histogram[BINS - 1 - first - n];
            histogram[BINS - 1 - first - n] = 0;
        }
        total += counts[n];
    }
    uint above = exclusive_sum(total);
    [[unroll]] for (uint n = 0; n < THREAD_BINS; ++n) {
        if (above < wanted && wanted <= above + counts[n]) {
            found_digit = BINS - 1 - first - n;
            found_wanted = wanted - above;
            found_count = counts[n];
        }
        above += counts[n];
    }
}

// Fixes one byte of the threshold at a time, until all keys that still match are wanted.
Threshold find_threshold() {
    Threshold threshold = Threshold(uvec2(0), uvec2(0), k);
    for (uint byte = 0; byte < BYTES; ++byte) {
        bool in_low_word = IS_64_BIT && byte >= 4;
        uint shift = 24 - 8 * (byte % 4);
        [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
            if ((keys[n] & threshold.mask) == threshold.prefix) {
                atomicAdd(histogram[(in_low_word ? keys[n].y : keys[n].x) >> shift & 0xFFu], 1);
            }
        }
        barrier();
        search_histogram(threshold.wanted);
        barrier();
        uvec2 digit_one = uvec2(!in_low_word, in_low_word) << shift;
        threshold.mask |= digit_one * 0xFFu;
        threshold.prefix |= digit_one * found_digit;
        threshold.wanted = found_wanted;
        if (found_count == found_wanted) break;
    }
    return threshold;
}

// Compacts the best k into shared memory, still in index order.
void keep_best(Threshold threshold) {
    const uint ONE_TIE = 1 << 16;  // one prefix sum counts both the ties and the better keys
    uint counts = 0;
    [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
        uvec2 key = keys[n] & threshold.mask;
        counts += key == threshold.prefix ? ONE_TIE : uint(exceeds(key, threshold.prefix));
    }
    uint before = exclusive_sum(counts), ties = before / ONE_TIE;
    uint slot = before % ONE_TIE + min(ties, threshold.wanted);
    [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
        uvec2 key = keys[n] & threshold.mask;
        if (key == threshold.prefix ? ties++ < threshold.wanted : exceeds(key, threshold.prefix)) {
            put_pair(slot++, Pair(keys[n], vector_indices[n / 4] + n % 4));
        }
    }
}

void main() {
    uint row = group_index();
    if (row >= rows) return;
    for (uint bin = local_index(); bin < BINS; bin += THREADS) histogram[bin] = 0;
    for (uint level = levels; level-- > 0;) {
        barrier();
        load_candidates(row, level);
        keep_best(find_threshold());
    }
    bitonic_sort(k, k);
    for (uint slot = local_index(); slot < k; slot += THREADS) {
        uint index = get_pair(slot).index;
        store_result(row * k + slot, load_bits_x(x_offset + row * level_extents[0] + index), index);
    }
}
