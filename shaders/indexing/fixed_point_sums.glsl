// PLACES sums of up to 2^16 floats each, in shared memory, whose results don't depend on the order
// of their terms. Float atomics would round differently in each run, so these are 64-bit integers.
//
// After clear_sums(), every term is given to scale_for(), which finds each place's largest
// exponent, and then to add_term(). Each of those steps ends with a barrier.

const uint NOT_FINITE = 255;  // an exponent
const uint PLUS_INFINITY = 1, MINUS_INFINITY = 2;  // flags; NaN sets both
// Kept below the last bit of a place's largest term. That leaves room for a sum of 2^16 terms.
const uint GUARD_BITS = 23;

shared uint exponents[PLACES], low_words[PLACES], high_words[PLACES];

void clear_sums() {
    for (uint place = local_index(); place < PLACES; place += THREADS) {
        exponents[place] = low_words[place] = high_words[place] = 0;
    }
}

uint exponent_of(uint bits) { return max(bits >> 23 & 0xFFu, 1u); }

uvec2 negated(uvec2 words) { return -words - uvec2(0, words.x != 0); }

void scale_for(uint place, float term) {
    atomicMax(exponents[place], exponent_of(floatBitsToUint(term)));
}

void add_term(uint place, float term) {
    uint bits = floatBitsToUint(term);
    uint largest = exponents[place], exponent = exponent_of(bits), fraction = bits & 0x7FFFFFu;
    bool is_negative = int(bits) < 0;
    if (largest == NOT_FINITE) {
        uint infinity = is_negative ? MINUS_INFINITY : PLUS_INFINITY;
        uint flags = fraction != 0 ? PLUS_INFINITY | MINUS_INFINITY : infinity;
        if (exponent == NOT_FINITE) atomicOr(low_words[place], flags);
        return;
    }
    uint mantissa = fraction | uint(bits << 1 >> 24 != 0) << 23;
    int shift = int(GUARD_BITS + exponent) - int(largest);
    uvec2 words = shift > 0 ? uvec2(mantissa << shift, mantissa >> (32 - shift))
                            : uvec2(mantissa >> min(-shift, 31), 0);
    if (is_negative) words = negated(words);
    // Whichever thread makes the low word wrap around adds the carry.
    uint carry = uint(atomicAdd(low_words[place], words.x) > ~words.x);
    atomicAdd(high_words[place], words.y + carry);
}

float power_of_two(int exponent) { return intBitsToFloat((exponent + 127) << 23); }

float sum_at(uint place) {
    uvec2 words = uvec2(low_words[place], high_words[place]);
    if (exponents[place] == NOT_FINITE) {
        uint infinity = words.x == PLUS_INFINITY ? 0x7F800000u : 0xFF800000u;
        return uintBitsToFloat(bitCount(words.x) == 2 ? 0x7FC00000u : infinity);
    }
    bool is_negative = int(words.y) < 0;
    vec2 halves = vec2(is_negative ? negated(words) : words);
    // The scale may be outside the range of a float, and its two halves are not.
    int scale = int(exponents[place]) - 127 - 23 - int(GUARD_BITS);
    precise float sum = fma(halves.y, power_of_two(32), halves.x) * power_of_two(scale >> 1) *
                        power_of_two(scale - (scale >> 1));
    return is_negative ? -sum : sum;
}

float plus_sum(float initial, uint place) {
    return exponents[place] == 0 ? initial : initial + sum_at(place);
}
