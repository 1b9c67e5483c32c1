// Radix select over many workgroups: finds the key of a row's k-th best element, a digit at a time,
// from the most significant. Each workgroup repeats the search, which saves a dispatch for it.

// The best k are the keys whose masked bits exceed `prefix`, and the first `wanted` that equal it.
struct Threshold {
    uvec2 mask, prefix;
    uint wanted;
    bool is_final;  // every key that equals the prefix is wanted, so no further digit is counted
    uint earlier_ties;  // in the parts before this workgroup's
    uint earlier_better;  // likewise, but only this thread's share of them
};

shared uint found_bin, found_wanted, found_count;

// The threshold that the counts of the places from `last_place` up give.
Threshold find_threshold(uint row, uint part, uint last_place) {
    Threshold threshold = Threshold(uvec2(0), uvec2(0), k, false, 0, 0);
    uint first_bin = local_index() * THREAD_BINS;
    for (uint place = BYTES; place-- > last_place && !threshold.is_final;) {
        uint table = place * rows + row, counts[THREAD_BINS], total = 0;
        [[unroll]] for (uint n = 0; n < THREAD_BINS; ++n) {
            counts[n] = sum_of_parts(table, first_bin + n, parts);
            total += counts[n];
        }
        uint better = exclusive_sum(total);
        [[unroll]] for (uint n = 0; n < THREAD_BINS; ++n) {
            if (better + counts[n] < threshold.wanted) {
                threshold.earlier_better += sum_of_parts(table, first_bin + n, part);
            } else if (better < threshold.wanted) {
                found_bin = first_bin + n;
                found_wanted = threshold.wanted - better;
                found_count = counts[n];
            }
            better += counts[n];
        }
        barrier();
        uint byte = place + 8 - BYTES;
        uvec2 digit_one = uvec2(byte >= 4, byte < 4) << (byte % 4 * 8);
        threshold.mask |= digit_one * 0xFFu;
        threshold.prefix |= digit_one * (BINS - 1 - found_bin);
        threshold.wanted = found_wanted;
        threshold.is_final = found_count == found_wanted;
        threshold.earlier_ties = sum_of_parts(table, found_bin, part);
    }
    return threshold;
}
