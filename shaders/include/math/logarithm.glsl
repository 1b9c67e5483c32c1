// Logarithms and powers.

// The natural logarithm as a double-float. power() needs the extra precision.
value2 extended_log(value x) {
    int exponent = 0;
    if (exponent_of(x) == -EXPONENT_BIAS) {
        // Scales a subnormal up with no arithmetic on it, which a device may flush to zero.
        x = with_top_word(x, top_word(x) | top_word(1)) - copysign(1, x);
        exponent = 1 - EXPONENT_BIAS;
    }
    if (!(x > 0 && is_finite(x))) return value2(x == 0 ? -INFINITY : x > 0 ? x : NAN, 0);

    // x is 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
    int shift = int(top_word(x) - top_word(SQRT_HALF)) >> EXPONENT_SHIFT;
    value m = with_top_word(x, top_word(x) - (shift << EXPONENT_SHIFT));
    exponent += shift;

    // log(m) is 2 atanh(s), where s = (m - 1) / (m + 1).
    precise value above = m - 1, below = m + 1, below_lost = m - (below - 1);
    precise value s = above / below, square = s * s;
    precise value s_lost = (residual(above, s, below) - s * below_lost) / below;
    precise value rest = s * square * atanh_polynomial(square) + s_lost * (1 + square);
    precise value2 sum = two_sum(exponent * LN_2.x, 2 * s);
    sum = two_sum(sum.x, sum.y + 2 * rest + exponent * LN_2.y);
    return sum;
}

// Each of these functions is the logarithm of a sum, which is formed without cancellation.
value logarithm_family(uint function, value x) {
    bool is_inverse_hyperbolic = function == FN_ASINH || function == FN_ACOSH;
    bool is_large = is_inverse_hyperbolic && abs(x) > 1e9;  // both are then log(2 |x|)
    value term = function == FN_ASINH ? abs(x) : x;
    if (function == FN_ASINH && !is_large) term += x * x / (1 + sqrt(1 + x * x));
    if (function == FN_ACOSH && !is_large) {
        precise value excess = x - 1;
        term = x < 1 ? NAN : excess + sqrt(excess * (x + 1));
    }
    bool adds_one = function == FN_LOG1P || is_inverse_hyperbolic && !is_large;
    value2 sum = adds_one ? two_sum(1, term) : value2(term, 0);

    value2 result = extended_log(sum.x);
    if (!is_finite(result.x)) return function == FN_ASINH ? x : result.x;
    if (adds_one) result.y += sum.y / sum.x;
    if (is_large) result.y += LN_2.x + LN_2.y;
    if (function == FN_LOG2 || function == FN_LOG10) {
        result = extended_product(result, function == FN_LOG2 ? LOG2_E : LOG10_E);
    }
    precise value total = result.x + result.y;
    return function == FN_ASINH || function == FN_LOG1P ? copysign(total, x) : total;
}

// C's pow, with all its special cases.
value power(value base, value exponent) {
    value size = exponential(extended_product(extended_log(abs(base)), value2(exponent, 0)));
    if (exponent == 0 || base == 1 || base == -1 && isinf(exponent)) return 1;
    bool is_integer = floor(exponent) == exponent;
    if (!is_integer && base < 0 && is_finite(base)) return NAN;
    bool is_odd = is_integer && floor(0.5 * exponent) != 0.5 * exponent;
    return is_odd ? copysign(size, base) : size;
}
