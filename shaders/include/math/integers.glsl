// Integer math functions. GLSL leaves division by zero, `%` of negative numbers and shifts past the
// bit width undefined, so these cases are handled before its operators see them.

bool is_nan(value x) { return false; }
bool is_infinite(value x) { return false; }
value magnitude(value x) { return x < 0 ? -x : x; }

// Rounds toward zero. The minimum integer divided by -1 wraps around, where a CPU would trap.
value quotient(value a, value b) {
    bool by_minus_one = b < 0 && b == value(-1);
    value result = a / (b == 0 || by_minus_one ? value(1) : b);
    return b == 0 ? value(0) : by_minus_one ? -a : result;
}

value division(uint function, value a, value b) {
    value whole = quotient(a, b), rest = b == 0 ? value(0) : a - whole * b;
    if (function == FN_DIVIDE) return whole;
    if (function == FN_FMOD) return rest;
    bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
    return function == FN_REMAINDER ? rest + value(rounded_up) * b : whole - value(rounded_up);
}

value power(value base, value exponent) {
    if (exponent < 0) {
        if (magnitude(base) != 1) return value(0);
        exponent &= 1;
    }
    value result = value(1);
    for (; exponent != 0; exponent >>= 1, base *= base) {
        if ((exponent & 1) != 0) result *= base;
    }
    return result;
}

value bitwise(uint function, uint dtype, value a, value b) {
    bool within_width = b >= 0 && b < value(size_of(dtype) * 8);
    switch (function) {
        case FN_BITWISE_AND: return a & b;
        case FN_BITWISE_OR: return a | b;
        case FN_BITWISE_XOR: return a ^ b;
        case FN_BITWISE_INVERT: return ~a;
        case FN_SHIFT_LEFT: return within_width ? a << b : value(0);
    }
    return within_width ? a >> b : -value(a < 0);
}

// Rounding leaves an integer as it is.
value call_for_kind(uint function, uint dtype, value a, value b, value c) {
    value y = a;
    if (in_family(function, FN_BITWISE_AND)) y = bitwise(function, dtype, a, b);
    if (in_family(function, FN_FLOOR_DIVIDE) || in_family(function, FN_DIVIDE)) {
        y = division(function, a, b);
    }
    if (in_family(function, FN_POW)) y = power(a, b);
    return y;
}
