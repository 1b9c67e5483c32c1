// The partial sums of a split-K GEMM are bound as `b`, with one row for each split and one column
// for each element of a batch.

// Four neighbouring elements of the product.
value4 sum_of_splits(uint m, uint n) {
    uint batch_start = tile.b_base;
    tile.b_base += m * N;
    value4 total = value4(0);
    for (uint split = 0; split < K; split += 4) {
        total += (vec4_of_b(split, n) + vec4_of_b(split + 1, n)) +
                 (vec4_of_b(split + 2, n) + vec4_of_b(split + 3, n));
    }
    tile.b_base = batch_start;
    return total;
}
