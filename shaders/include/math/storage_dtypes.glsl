// Conversions from and to the dtypes that are only stored: 8-bit floats and 4-bit integers. Their
// tensors are bound as bytes, so a `code` here is a byte's value, 0 to 255. These are functions of
// an expression, and no part of loads and stores, so that no other kernel has to compile them.

// The top word with no sign. Its last bit also says whether any bit below it is set.
uint magnitude_word(value x) {
    return top_word(x) & ~SIGN_BIT | uint(VALUE_IS_64_BIT && low_word(x) != 0);
}

// E4M3 has 3 fraction bits, and E5M2 has 2. In their FNUZ forms the exponent's bias is one more,
// and the code of -0 is the only NaN.
struct Float8 {
    int fraction_bits, bias;
    uint largest;  // the code of the largest finite number; the next is infinity or NaN
    bool is_fnuz;
};

Float8 float8_format(value fraction_bits, value is_fnuz) {
    bool is_e4m3 = fraction_bits == 3, fnuz = is_fnuz != 0;
    uint largest = fnuz ? 0x7Fu : is_e4m3 ? 0x7Eu : 0x7Bu;
    return Float8(int(fraction_bits), (is_e4m3 ? 7 : 15) + int(fnuz), largest, fnuz);
}

value from_float8(uint code, Float8 format) {
    int size = int(code & 0x7Fu), exponent = max(size >> format.fraction_bits, 1);
    int significand = size - (exponent - 1 << format.fraction_bits);
    value x = value(significand) * power_of_two(exponent - format.bias - format.fraction_bits);
    if (size > format.largest) x = size == 0x7C ? INFINITY : NAN;
    if (format.is_fnuz && code == 0x80u) x = NAN;
    return with_top_word(x, top_word(x) | code >> 7 << 31);
}

// Rounds to nearest, ties to even. What is then too large becomes infinity, or failing that, NaN.
uint to_float8(value x, Float8 format) {
    int exponent = exponent_of(x) + format.bias, kept_exponent = max(exponent, 1);
    uint leading_one = 1u << EXPONENT_SHIFT;
    uint significand = magnitude_word(x) % leading_one + leading_one;
    int dropped = min(EXPONENT_SHIFT - format.fraction_bits + kept_exponent - exponent, 31);
    uint rounded = significand + (1u << dropped - 1) - 1 + (significand >> dropped & 1) >> dropped;
    uint code = min((kept_exponent - 1 << format.fraction_bits) + rounded, format.largest + 1);
    if (isnan(x)) code = format.is_fnuz ? 0x80u : format.fraction_bits == 3 ? 0x7Fu : 0x7Eu;
    return has_sign(x) && !(format.is_fnuz && code == 0) ? code | 0x80u : code;
}

// E8M0 is a float32's exponent field alone. It has no zero, and its least is a float32 subnormal.
const int E8M0_BIAS = 127, E8M0_NAN = 255;

value from_e8m0(int code) {
    if (code == E8M0_NAN) return NAN;
    if (VALUE == F32 && code == 0) return with_top_word(0, 1u << EXPONENT_SHIFT - 1);
    return power_of_two(code - E8M0_BIAS);
}

// A fraction of `threshold` or more rounds up. Works on bits, since subnormals may be flushed.
int to_e8m0(value x, value threshold, bool saturates) {
    int word = int(magnitude_word(x)), one = 1 << EXPONENT_SHIFT;
    if (isnan(x)) return E8M0_NAN;
    if (word == 0 || has_sign(x)) return saturates ? 0 : E8M0_NAN;
    if (VALUE == F32 && word < one) word = max(2 * word - one, 0);
    int code = (word >> EXPONENT_SHIFT) - EXPONENT_BIAS + E8M0_BIAS;
    code += int(word % one >= max(int(threshold * one), 1));
    return clamp(code, 0, E8M0_NAN - int(saturates));
}

// A 4-bit integer is its byte's low half. `lowest` is -8 or 0.
int from_nibble(int code, int lowest) { return (code - lowest & 15) + lowest; }

// Rounds toward zero. What does not fit becomes zero.
int to_nibble(value x, value lowest) { return int(x > lowest - 1 && x < lowest + 16 ? x : 0) & 15; }

value storage_conversion(uint function, value a, value b, value c) {
    switch (function) {
        case FN_FROM_FLOAT8: return from_float8(uint(a), float8_format(b, c));
        case FN_TO_FLOAT8: return value(to_float8(a, float8_format(b, c)));
        case FN_FROM_E8M0: return from_e8m0(int(a));
        case FN_TO_E8M0: return value(to_e8m0(a, b, c != 0));
        case FN_FROM_NIBBLE: return value(from_nibble(int(a), int(b)));
    }
    return value(to_nibble(a, b));
}
