// Stable least-significant-digit radix sort. A workgroup holds a tile in registers, and sorts it by
// one digit with a warp-level multisplit and an exchange through shared memory.
//
// With WHOLE_ROWS, a tile is a row, and is sorted by each digit in turn. Otherwise this is the
// scatter of one pass: a tile is a part, and goes to the places that the sums of the counts give.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint ITEMS = 4;  // elements for each thread
layout(constant_id = 2) const uint LANES = 32;  // of a warp: a subgroup, or 32 threads of one
layout(constant_id = 3) const bool WHOLE_ROWS = false;
layout(constant_id = 4) const bool HAS_X_INDICES = false;

INPUT(2, x)
INPUT(3, x_indices)  // if x holds an earlier pass's results: their indices in the input

layout(push_constant) uniform Arguments {
    uint flip, nan_key, first_index, values_offset, indices_offset, x_offset;
    uint rows, extent, parts, first_place, places, k;
};

#include "keys.glsl"
#include "results.glsl"
#include "workgroup_sums.glsl"
#include "digits.glsl"

const uint TILE = THREADS * ITEMS, WARPS = THREADS / LANES, COUNTERS = WARPS * BINS;

// A counter for each warp and bin, then a mask for each. Later it holds one word of each element,
// on its way to another thread.
shared uint scratch[TILE > 2 * COUNTERS ? TILE : 2 * COUNTERS];
shared uint bin_shifts[BINS];  // from a slot of the sorted tile to a position in the row

uint low_words[ITEMS], high_words[ITEMS], element_indices[ITEMS];
uint first_positions[THREAD_BINS];  // in the row, of the tile's elements in this thread's bins

// A warp's slots are consecutive, and each of its loads is too.
uint slot_of(uint item) {
    return (local_index() / LANES * ITEMS + item) * LANES + local_index() % LANES;
}

uint digit_of_item(uint item, uint place) {
    return digit_of(uvec2(low_words[item], IS_64_BIT ? high_words[item] : 0), place);
}

#if SUBGROUPS
#define warp_barrier subgroupBarrier
#else
#define warp_barrier barrier
#endif

// Counts one element of each lane in the warp's histogram. Returns how many came before it there.
// The lanes that share a digit find each other by setting their bits in a mask.
uint count_in_warp(uint digit) {
    uint counter = local_index() / LANES * BINS + digit, mask = COUNTERS + counter;
    uint lane = 1u << local_index() % LANES;
    atomicOr(scratch[mask], lane);
    warp_barrier();
    uint peers = scratch[mask], earlier = scratch[counter];
    uint earlier_peers = bitCount(peers & (lane - 1));
    warp_barrier();
    if (earlier_peers == 0) {
        scratch[mask] = 0;
        scratch[counter] = earlier + bitCount(peers);
    }
    warp_barrier();
    return earlier + earlier_peers;
}

// Turns each warp's count of each bin into the slot at which those elements start.
void scan_histograms() {
    uint first_bin = local_index() * THREAD_BINS, total = 0;
    for (uint bin = first_bin; bin < min(first_bin + THREAD_BINS, BINS); ++bin) {
        [[unroll]] for (uint warp = 0; warp < WARPS; ++warp) total += scratch[warp * BINS + bin];
    }
    uint slot = exclusive_sum(total);
    [[unroll]] for (uint n = 0; n < THREAD_BINS; ++n) {
        uint bin = first_bin + n;
        if (bin >= BINS) break;
        if (!WHOLE_ROWS) bin_shifts[bin] = first_positions[n] - slot;
        [[unroll]] for (uint warp = 0; warp < WARPS; ++warp) {
            uint count = scratch[warp * BINS + bin];
            scratch[warp * BINS + bin] = slot;
            slot += count;
        }
    }
}

void exchange(inout uint words[ITEMS], uint targets[ITEMS]) {
    barrier();
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) scratch[targets[item]] = words[item];
    barrier();
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) words[item] = scratch[slot_of(item)];
}

// The slots from `count` on are padding. They get the last bin, so they stay where they are.
void sort_tile(uint place, uint count) {
    barrier();
    for (uint n = local_index(); n < 2 * COUNTERS; n += THREADS) scratch[n] = 0;
    barrier();
    uint targets[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint digit = slot_of(item) < count ? digit_of_item(item, place) : BINS - 1;
        targets[item] = count_in_warp(digit) * BINS + digit;  // both in one register
    }
    barrier();
    scan_histograms();
    barrier();
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint counter = local_index() / LANES * BINS + targets[item] % BINS;
        targets[item] = scratch[counter] + targets[item] / BINS;
    }
    exchange(low_words, targets);
    if (IS_64_BIT) exchange(high_words, targets);
    if (HAS_INDICES) exchange(element_indices, targets);
}

// A tile's elements in a bin follow the row's lower bins, and the same bin of the earlier tiles.
void find_first_positions(uint row, uint part) {
    uint first_bin = local_index() * THREAD_BINS, total = 0;
    [[unroll]] for (uint n = 0; n < THREAD_BINS; ++n) {
        first_positions[n] = total + sum_of_parts(row, first_bin + n, part);
        total += sum_of_parts(row, first_bin + n, parts);
    }
    uint lower = exclusive_sum(total);
    [[unroll]] for (uint n = 0; n < THREAD_BINS; ++n) first_positions[n] += lower;
}

// The high bytes of small integers are all the same. Ranking them would be at its slowest, since
// every lane meets in one counter, and would leave the tile as it is.
bool has_one_digit(uint row, uint part, uint first, uint count) {
    uint bin = digit_of(load_bits_x(x_offset + row * extent + first), first_place);
    return sum_of_parts(row, bin, part + 1) - sum_of_parts(row, bin, part) == count;
}

void keep_tile() {
    [[unroll]] for (uint n = 0; n < THREAD_BINS; ++n) {
        uint bin = local_index() * THREAD_BINS + n;
        if (bin < BINS) bin_shifts[bin] = first_positions[n];
    }
    barrier();
}

void load_tile(uint row, uint first, uint count) {
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint at = first + min(slot_of(item), count - 1);
        uvec2 bits = load_bits_x(x_offset + row * extent + at);
        low_words[item] = bits.x;
        high_words[item] = bits.y;
        element_indices[item] = HAS_X_INDICES ? load_bits_x_indices(row * extent + at).x : at;
    }
}

void store_tile(uint row, uint count) {
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint position = slot_of(item);
        if (!WHOLE_ROWS) position += bin_shifts[digit_of_item(item, first_place)];
        if (slot_of(item) < count && position < k) {
            uvec2 bits = uvec2(low_words[item], high_words[item]);
            store_result(row * k + position, bits, element_indices[item]);
        }
    }
}

void main() {
    uint row = group_index() / parts, part = group_index() % parts;
    if (row >= rows) return;
    uint first = part * TILE, count = min(extent - first, TILE);
    load_tile(row, first, count);
    if (WHOLE_ROWS) {
        for (uint n = 0; n < places; ++n) sort_tile(first_place + n, count);
    } else {
        bool is_sorted = has_one_digit(row, part, first, count);
        find_first_positions(row, part);
        if (is_sorted) {
            keep_tile();
        } else {
            sort_tile(first_place, count);
        }
    }
    store_tile(row, count);
}
