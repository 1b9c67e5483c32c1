// The end of flash_attention_fragments.glsl: merges the key groups' sums in shared memory, from
// where they are stored in whole vectors.

void share_softmaxes() {
    share_rows(row_sums);
    FragmentC origins = load_offsets();
    FOR_ELEMENTS(e) {
        if (column_of(origins[e]) == 0) group_scales[group_row + row_of(origins[e])] = row_max[e];
    }
}

// Finds a query's maximum and sum of weights, and turns each group's maximum into its sums' scale.
void merge_softmaxes(uint row) {
    vec2 start = tile_softmax_start(row);
    float maximum = start.x;
    [[unroll]] for (uint group = 0; group < KEY_GROUPS; ++group) {
        maximum = max(maximum, group_scales[group * QUERIES + row]);
    }
    float total = start.y * weight_of(start.x, maximum);
    [[unroll]] for (uint group = 0; group < KEY_GROUPS; ++group) {
        uint at = group * QUERIES + row;
        float rescale = weight_of(group_scales[at], maximum);
        group_scales[at] = rescale;
        [[unroll]] for (uint n = 0; n < FRAGMENT_WIDTH; ++n) {
            total += dot(shared_row(at, n), vec4(rescale));
        }
    }
    softmaxes[row] = vec2(maximum, total);
}

// Stores the strip of the sums that starts at their fragment number `first`.
void store_strip(uint first) {
    // Indexing `sums` by `first` would move them all out of registers.
    [[unroll]] for (uint j = 0; j < SUM_FRAGS; ++j) {
        uint at = group_row * STRIP_PITCH + j % STRIP_FRAGS * FRAGMENT_WIDTH;
        if (j - j % STRIP_FRAGS == first) coopMatStore(sums[j], scratch, at, STRIP_PITCH, BY_ROWS);
    }
    barrier();
    [[unroll]] for (uint n = 0; n < (QUERIES * STRIP_WIDTH + THREADS - 1) / THREADS; ++n) {
        uvec2 at = load_position(n, STRIP_WIDTH);
        uint vector = first * FRAGMENT_WIDTH + at.x;
        if (!is_inside(n, QUERIES, STRIP_WIDTH) || vector >= COLUMNS / 4) continue;
        vec4 sum = vec4(0);
        [[unroll]] for (uint group = 0; group < KEY_GROUPS; ++group) {
            uint row = group * QUERIES + at.y;
            sum += group_scales[row] * uintBitsToFloat(scratch[row * STRIP_PITCH + at.x]);
        }
        store_tile_sum(at.y, vector, sum, softmaxes[at.y]);
    }
    barrier();
}

void store_sums() {
    barrier();
    share_softmaxes();
    barrier();
    for (uint row = gl_LocalInvocationID.x; row < QUERIES; row += THREADS) merge_softmaxes(row);
    [[dont_unroll]] for (uint j = 0; j < SUM_FRAGS; j += STRIP_FRAGS) store_strip(j);
}
