// The best k of each row, sorted; one workgroup for each row.
//
// Level 0 is the row, and each higher level holds the best of every `fan` elements of the one below.
// A level's best k lie under the best k of the level above, so on the way down there are only
// k * fan candidates. They sit in registers, in the order of their indices, for a radix select.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint THREAD_QUADS = 1;
layout(constant_id = 2) const uint CAPACITY = 64;  // a power of two, at least k

INPUT(2, x)
INPUT(3, tree)  // the levels from 1 up, each as (rows, extent)

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint rows, k, fan_bits, levels;
    uint level_starts[8], level_extents[8];
};

#include "entries.glsl"
#include "table.glsl"
QUADS(x)
QUADS(tree)

const uint ITEMS = 4 * THREAD_QUADS;
const uint BINS = 256;
const uint THREAD_BINS = (BINS + THREADS - 1) / THREADS;

uvec2 keys[ITEMS];
uint quad_indices[THREAD_QUADS];

shared uint histogram[BINS];  // all zero between uses
shared uint partial_sums[THREADS];
shared uint found_digit, found_wanted, found_count;

// The sum over all earlier threads. A barrier must stand between two calls.
uint sum_before(uint term) {
#if SUBGROUPS
    uint total = subgroupAdd(term), earlier = 0;
    if (subgroupElect()) partial_sums[gl_SubgroupID] = total;
    barrier();
    for (uint n = gl_SubgroupInvocationID; n < gl_SubgroupID; n += gl_SubgroupSize) {
        earlier += partial_sums[n];
    }
    return subgroupAdd(earlier) + subgroupExclusiveAdd(term);
#else
    uint thread = local_index(), sum = term;
    for (uint gap = 1; gap < THREADS; gap *= 2) {
        partial_sums[thread] = sum;
        barrier();
        if (thread >= gap) sum += partial_sums[thread - gap];
        barrier();
    }
    return sum - term;
#endif
}

// Takes all of the top level, or what lies under the table's entries. Spare candidates come last and
// get the worst key, so they are never among the best k.
void load_candidates(uint row, uint level) {
    uint extent = level_extents[level], start = level_starts[level] + row * extent;
    [[unroll]] for (uint n = 0; n < THREAD_QUADS; ++n) {
        uint at = local_index() * ITEMS + 4 * n, parent = at >> fan_bits;
        if (level < levels - 1) {
            uint child = at - (parent << fan_bits);
            at = parent < k ? (get_entry(parent).index << fan_bits) + child : extent;
        }
        quad_indices[n] = at;
    }
    Bits4 quads[THREAD_QUADS];
    if (level == 0) {
        [[unroll]] for (uint n = 0; n < THREAD_QUADS; ++n) {
            quads[n] = load_quad_x(x_offset + start, quad_indices[n], extent);
        }
    } else {
        [[unroll]] for (uint n = 0; n < THREAD_QUADS; ++n) {
            quads[n] = load_quad_tree(start, quad_indices[n], extent);
        }
    }
    [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
        bool spare = quad_indices[n / 4] + (ALIGNED ? 0 : n % 4) >= extent;
        keys[n] = spare ? WORST_KEY : key_of(bits_at(quads[n / 4], n % 4));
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
    uint above = sum_before(total);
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
        bool in_low_word = WIDE && byte >= 4;
        uint shift = 24 - 8 * (byte % 4);
        [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
            if ((keys[n] & threshold.mask) == threshold.prefix) {
                atomicAdd(histogram[(in_low_word ? keys[n].y : keys[n].x) >> shift & 0xFFu], 1);
            }
        }
        barrier();
        search_histogram(threshold.wanted);
        barrier();
        uvec2 unit = uvec2(!in_low_word, in_low_word) << shift;
        threshold.mask |= unit * 0xFFu;
        threshold.prefix |= unit * found_digit;
        threshold.wanted = found_wanted;
        if (found_count == found_wanted) break;
    }
    return threshold;
}

// Puts the best k in the table, still in the order of their indices.
void keep_best(Threshold threshold) {
    const uint ONE_TIE = 1 << 16;  // one sum carries both counts
    uint counts = 0;
    [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
        uvec2 key = keys[n] & threshold.mask;
        counts += key == threshold.prefix ? ONE_TIE : uint(exceeds(key, threshold.prefix));
    }
    uint before = sum_before(counts), ties = before / ONE_TIE;
    uint slot = before % ONE_TIE + min(ties, threshold.wanted);
    [[unroll]] for (uint n = 0; n < ITEMS; ++n) {
        uvec2 key = keys[n] & threshold.mask;
        if (key == threshold.prefix ? ties++ < threshold.wanted : exceeds(key, threshold.prefix)) {
            put_entry(slot++, Entry(keys[n], quad_indices[n / 4] + n % 4));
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
    sort_table(k, k);
    for (uint slot = local_index(); slot < k; slot += THREADS) {
        uint index = get_entry(slot).index;
        store_result(row * k + slot, load_bits_x(x_offset + row * level_extents[0] + index), index);
    }
}
