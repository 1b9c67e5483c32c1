// Small DFTs, in place in the registers `held`. A radix has at most two factors, each 4 or a prime.
// Every argument is a constant once the driver has inlined these and unrolled their loops.

uint outer_factor(uint radix) {
    if (radix % 2 == 0) return radix % 4 == 0 ? 4 : 2;
    return radix % 3 == 0 ? 3 : radix;
}

value2 radix_root(uint stage, uint k) {
    return load_pair_twiddles(RADIX_ROOTS + stage * MAX_RADIX + k);
}

// Bins k and size - k share their products, since the one's roots are the other's conjugates.
void odd_dft(uint stage, uint radix, uint size, uint first, uint stride) {
    value2 sums[MAX_RADIX / 2 + 1], differences[MAX_RADIX / 2 + 1], start = held[first];
    [[unroll]] for (uint n = 1; n <= size / 2; ++n) {
        value2 a = held[first + n * stride], b = held[first + (size - n) * stride];
        sums[n] = a + b;
        differences[n] = a - b;
        held[first] += sums[n];
    }
    [[unroll]] for (uint k = 1; k <= size / 2; ++k) {
        value2 cosines = start, sines = value2(0);
        [[unroll]] for (uint n = 1; n <= size / 2; ++n) {
            uint turn = n * k % size;
            value2 root = radix_root(stage, min(turn, size - turn) * (radix / size));
            cosines += sums[n] * root.x;
            sines += differences[n] * (2 * turn < size ? root.y : -root.y);
        }
        held[first + k * stride] = cosines + times_i(sines);
        held[first + (size - k) * stride] = cosines - times_i(sines);
    }
}

void small_dft(uint stage, uint radix, uint size, uint first, uint stride) {
    if (size == 2) {
        value2 a = held[first], b = held[first + stride];
        held[first] = a + b;
        held[first + stride] = a - b;
    } else if (size == 4) {
        value2 a = held[first], b = held[first + stride];
        value2 c = held[first + 2 * stride], d = held[first + 3 * stride];
        held[first] = (a + c) + (b + d);
        held[first + stride] = (a - c) - times_i(b - d);
        held[first + 2 * stride] = (a + c) - (b + d);
        held[first + 3 * stride] = (a - c) + times_i(b - d);
    } else if (size > 1) {
        odd_dft(stage, radix, size, first, stride);
    }
}

// One step of Cooley-Tukey. It leaves the bins transposed, which bin_of() undoes.
void butterfly(uint stage, uint radix, uint first) {
    uint outer = outer_factor(radix), inner = radix / outer;
    [[unroll]] for (uint n = 0; n < inner; ++n) small_dft(stage, radix, outer, first + n, inner);
    [[unroll]] for (uint k = 0; k < outer; ++k) {
        [[unroll]] for (uint n = 1; n < inner; ++n) {
            uint at = first + k * inner + n;
            if (4 * k * n == radix) {
                held[at] = -times_i(held[at]);
            } else if (k > 0) {
                held[at] = complex_product(held[at], radix_root(stage, k * n));
            }
        }
        small_dft(stage, radix, inner, first + k * inner, 1);
    }
}

value2 bin_of(uint radix, uint first, uint k) {
    uint outer = outer_factor(radix);
    return held[first + k % outer * (radix / outer) + k / outer];
}
