// What the passes of radix sort and radix select share. A digit is a byte of a key, inverted, so
// that the best elements fall into the first bin.
//
// A row is divided into `parts`, one for each workgroup. `sums` is (places, rows, BINS, parts): for
// each bin, the elements that have that digit in a part or in the parts before it.

BLOCK(4, readonly, uint, sums)

const uint BINS = 256;
const uint THREAD_BINS = (BINS + THREADS - 1) / THREADS;  // consecutive ones, for each thread

// Place 0 is the least significant byte.
uint digit_of(uvec2 bits, uint place) {
    uvec2 key = ~key_of(bits);
    if (IS_64_BIT) return bitfieldExtract(place < 4 ? key.y : key.x, int(place % 4 * 8), 8);
    return key.x >> (8 * (4 - BYTES + place)) & 0xFFu;
}

// The elements of a bin in the first `count` parts of a row. `table` is place * rows + row.
uint sum_of_parts(uint table, uint bin, uint count) {
    return bin < BINS && count > 0 ? sums[(table * BINS + bin) * parts + count - 1] : 0;
}
