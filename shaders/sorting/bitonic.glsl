// CAPACITY (key, index) pairs in shared memory, and a bitonic sort of them.

const uint PAIR_WORDS = IS_64_BIT ? 3 : 2;
shared uint shared_pairs[PAIR_WORDS * CAPACITY];  // a structure of arrays, to avoid bank conflicts

Pair get_pair(uint slot) {
    uint low = IS_64_BIT ? shared_pairs[(PAIR_WORDS - 1) * CAPACITY + slot] : 0;
    return Pair(uvec2(shared_pairs[CAPACITY + slot], low), shared_pairs[slot]);
}

void put_pair(uint slot, Pair pair) {
    shared_pairs[slot] = pair.index;
    shared_pairs[CAPACITY + slot] = pair.key.x;
    if (IS_64_BIT) shared_pairs[(PAIR_WORDS - 1) * CAPACITY + slot] = pair.key.y;
}

// Sorts the first `count` pairs in runs of `run`, with a barrier before and after. `run` is a power
// of two, or `count` itself. Every swap moves the better pair to the lower slot, so slots from
// `count` on act as if they held the worst key, and need no padding.
void bitonic_sort(uint count, uint run) {
    barrier();
    for (uint sorted = 1; sorted < run; sorted *= 2) {
        for (uint gap = sorted; gap > 0; gap /= 2) {
            for (uint swap = local_index(); swap < CAPACITY / 2; swap += gl_WorkGroupSize.x) {
                uint low = 2 * swap - (swap & (gap - 1));
                uint high = low ^ (gap == sorted ? 2 * gap - 1 : gap);
                if (high >= count) continue;
                Pair a = get_pair(low), b = get_pair(high);
                if (precedes(b, a)) {
                    put_pair(low, b);
                    put_pair(high, a);
                }
            }
            barrier();
        }
    }
}
