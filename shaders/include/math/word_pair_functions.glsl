// The element-wise functions on word pairs. They give what functions.glsl and integers.glsl give on
// native 64-bit integers.

WordPair division(uint function, WordPair a, WordPair b) {
    if (is_zero(b)) return b;
    WordPair whole = quotient(a, b), rest = minus(a, times(whole, b));
    if (function == FN_DIVIDE) return whole;
    if (function == FN_FMOD) return rest;
    bool rounded_up = !is_zero(rest) && is_negative(rest) != is_negative(b);
    if (function == FN_REMAINDER) return rounded_up ? plus(rest, b) : rest;
    return minus(whole, from_bool(rounded_up));
}

WordPair power(WordPair base, WordPair exponent) {
    if (is_negative(exponent)) {
        if (magnitude(base) != from_int(1)) return from_int(0);
        exponent = WordPair(exponent.low & 1, 0);
    }
    WordPair result = from_int(1);
    for (; !is_zero(exponent); exponent = shifted_right(exponent, 1, 0), base = times(base, base)) {
        if ((exponent.low & 1) != 0) result = times(result, base);
    }
    return result;
}

WordPair bitwise(uint function, WordPair a, WordPair b) {
    bool within_width = b.high == 0 && b.low < 64;
    uint fill = -uint(is_negative(a));
    switch (function) {
        case FN_BITWISE_AND: return WordPair(a.low & b.low, a.high & b.high);
        case FN_BITWISE_OR: return WordPair(a.low | b.low, a.high | b.high);
        case FN_BITWISE_XOR: return WordPair(a.low ^ b.low, a.high ^ b.high);
        case FN_BITWISE_INVERT: return WordPair(~a.low, ~a.high);
        case FN_SHIFT_LEFT: return within_width ? shifted_left(a, b.low) : from_int(0);
    }
    return within_width ? shifted_right(a, b.low, fill) : WordPair(fill, fill);
}

// The identity and the roundings leave an integer as it is.
WordPair call(uint function, uint dtype, WordPair a, WordPair b, WordPair c) {
    switch (function) {
        case FN_ADD: return plus(a, b);
        case FN_SUBTRACT: return minus(a, b);
        case FN_MULTIPLY: return times(a, b);
        case FN_NEGATIVE: return minus(from_int(0), a);
        case FN_ABS: return magnitude(a);
        case FN_SIGN: return negated_if(is_negative(a), from_bool(!is_zero(a)));
        case FN_MAXIMUM: return is_less(a, b) ? b : a;
        case FN_MINIMUM: return is_less(a, b) ? a : b;
        case FN_EQUAL: return from_bool(a == b);
        case FN_NOT_EQUAL: return from_bool(a != b);
        case FN_LESS: return from_bool(is_less(a, b));
        case FN_LESS_EQUAL: return from_bool(!is_less(b, a));
        case FN_WHERE: return is_zero(a) ? c : b;
        case FN_ISNAN:
        case FN_ISINF: return from_int(0);
    }
    WordPair y = a;
    if (in_family(function, FN_BITWISE_AND)) y = bitwise(function, a, b);
    if (in_family(function, FN_FLOOR_DIVIDE) || in_family(function, FN_DIVIDE)) {
        y = division(function, a, b);
    }
    if (in_family(function, FN_POW)) y = power(a, b);
    return y;
}
