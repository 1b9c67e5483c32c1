// 64-bit integers as pairs of 32-bit words, for devices without shaderInt64. VALUE says whether
// they are signed. All results are exact, and wrap around as native ones do.

struct WordPair {
    uint low, high;
};

WordPair from_int(int x) { return WordPair(x, x >> 31); }
WordPair from_bool(bool x) { return WordPair(uint(x), 0); }
value4 splat(WordPair x) { return value4(x, x, x, x); }

bool is_zero(WordPair x) { return (x.low | x.high) == 0; }
bool is_negative(WordPair x) { return VALUE_IS_SIGNED && int(x.high) < 0; }

bool is_less_unsigned(WordPair a, WordPair b) {
    return a.high == b.high ? a.low < b.low : a.high < b.high;
}

bool is_less(WordPair a, WordPair b) {
    return is_negative(a) == is_negative(b) ? is_less_unsigned(a, b) : is_negative(a);
}

WordPair plus(WordPair a, WordPair b) {
    uint low = a.low + b.low;
    return WordPair(low, a.high + b.high + uint(low < a.low));
}

WordPair minus(WordPair a, WordPair b) {
    return WordPair(a.low - b.low, a.high - b.high - uint(a.low < b.low));
}

WordPair times(WordPair a, WordPair b) {
    uint high, low;
    umulExtended(a.low, b.low, high, low);
    return WordPair(low, high + a.low * b.high + a.high * b.low);
}

WordPair negated_if(bool condition, WordPair x) { return condition ? minus(from_int(0), x) : x; }
WordPair magnitude(WordPair x) { return negated_if(is_negative(x), x); }

// Shifts take a `count` below 64. The bits that change words move in two steps, since a shift by 32
// is undefined.
WordPair shifted_left(WordPair x, uint count) {
    uint bits = count % 32, carried = x.low >> 1 >> 31 - bits;
    if (count >= 32) return WordPair(0, x.low << bits);
    return WordPair(x.low << bits, x.high << bits | carried);
}

// `fill` is all ones for an arithmetic shift of a negative number, and otherwise zero.
WordPair shifted_right(WordPair x, uint count, uint fill) {
    uint bits = count % 32, high = x.high >> bits | fill << 1 << 31 - bits;
    if (count >= 32) return WordPair(high, fill);
    return WordPair(x.low >> bits | x.high << 1 << 31 - bits, high);
}

// Restoring long division. Rounds toward zero; `b` is not zero.
WordPair quotient(WordPair a, WordPair b) {
    // The dividend's bits leave `bits` at the top as the quotient's enter it at the bottom.
    WordPair bits = magnitude(a), divisor = magnitude(b), rest = from_int(0);
    [[dont_unroll]] for (uint n = 0; n < 64; ++n) {
        rest = shifted_left(rest, 1);
        rest.low |= bits.high >> 31;
        bits = shifted_left(bits, 1);
        if (!is_less_unsigned(rest, divisor)) {
            rest = minus(rest, divisor);
            bits.low |= 1;
        }
    }
    return negated_if(is_negative(a) != is_negative(b), bits);
}

// Converts the top 31 bits, the last of which is set if any bit below was. That rounds only once.
// With 32 bits, SwiftShader would round twice. `to_odd` keeps only 24, for a further rounding.
float to_float(WordPair x, bool to_odd) {
    WordPair size = magnitude(x);
    uint dropped = size.high != 0 ? findMSB(size.high) + 2 : size.low >> 31;
    if (to_odd) dropped = dropped != 0 ? dropped + 7 : max(findMSB(size.low) - 23, 0);
    WordPair top = shifted_right(size, dropped, 0);
    float rounded = float(int(top.low) | int(shifted_left(top, dropped) != size));
    return ldexp(is_negative(x) ? -rounded : rounded, int(dropped));
}

WordPair from_float(float x) {
    const float WORD = 4294967296.0;
    precise float size = abs(x), high = floor(size * (1 / WORD)), low = size - high * WORD;
    return negated_if(x < 0, WordPair(uint(low), uint(high)));
}

WordPair from_bits(uint dtype, uvec2 bits) {
    if (size_of(dtype) == 8) return WordPair(bits.x, bits.y);
    if (kind_of(dtype) == KIND_BOOL) return from_bool(bits.x != 0);
    if (kind_of(dtype) == KIND_SIGNED) return from_int(sign_extended(dtype, bits.x));
    if (kind_of(dtype) == KIND_UNSIGNED) return WordPair(bits.x, 0);
    return from_float(float_from_bits(dtype, bits.x));
}

uvec2 to_bits(uint dtype, WordPair x) {
    if (size_of(dtype) == 8) return uvec2(x.low, x.high);
    if (kind_of(dtype) == KIND_BOOL) return uvec2(!is_zero(x), 0);
    if (kind_of(dtype) != KIND_FLOAT) return uvec2(x.low, 0);
    return uvec2(float_to_bits(dtype, to_float(x, dtype == BFLOAT16_DTYPE)), 0);
}
