// A table of CAPACITY entries in shared memory, and a bitonic sort of it.

const uint ENTRY_WORDS = WIDE ? 3 : 2;
shared uint table[ENTRY_WORDS * CAPACITY];  // word by word, so that neighbours use different banks

Entry get_entry(uint slot) {
    uint low = WIDE ? table[(ENTRY_WORDS - 1) * CAPACITY + slot] : 0;
    return Entry(uvec2(table[CAPACITY + slot], low), table[slot]);
}

void put_entry(uint slot, Entry entry) {
    table[slot] = entry.index;
    table[CAPACITY + slot] = entry.key.x;
    if (WIDE) table[(ENTRY_WORDS - 1) * CAPACITY + slot] = entry.key.y;
}

// Sorts the first `count` entries in runs of `run`, between barriers of its own. `run` is a power of
// two, or `count` itself. Every exchange moves the better entry down, so slots from `count` on act
// as if they held the worst, and need no filling.
void sort_table(uint count, uint run) {
    barrier();
    for (uint sorted = 1; sorted < run; sorted *= 2) {
        for (uint gap = sorted; gap > 0; gap /= 2) {
            for (uint pair = local_index(); pair < CAPACITY / 2; pair += gl_WorkGroupSize.x) {
                uint low = 2 * pair - (pair & (gap - 1));
                uint high = low ^ (gap == sorted ? 2 * gap - 1 : gap);
                if (high >= count) continue;
                Entry a = get_entry(low), b = get_entry(high);
                if (precedes(b, a)) {
                    put_entry(low, b);
                    put_entry(high, a);
                }
            }
            barrier();
        }
    }
}
