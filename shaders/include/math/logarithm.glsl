// Logarithms and powers.

// The natural logarithm as a double-float, whose high part is short enough for exact products.
// power() needs the extra precision.
value2 extended_log(value x) {
    int exponent = 0;
    const uint smallest_normal = 1u << EXPONENT_SHIFT;
    if (top_word(x) - smallest_normal >= top_word(INFINITY) - smallest_normal) {
        if (exponent_of(x) == -EXPONENT_BIAS) {
            // Scales a subnormal up with no arithmetic on it, which a device may flush to zero.
            x = with_top_word(x, top_word(x) | top_word(1)) - copysign(1, x);
            exponent = 1 - EXPONENT_BIAS;
        }
        if (!(x > 0 && is_finite(x))) return value2(x == 0 ? -INFINITY : x > 0 ? x : NAN, 0);
    }

    // x is 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
    int shift = int(top_word(x) - top_word(SQRT_HALF)) >> EXPONENT_SHIFT;
    value m = with_top_word(x, top_word(x) - (shift << EXPONENT_SHIFT));
    exponent += shift;

    // log(m) is 2 atanh(s), where s = (m - 1) / (m + 1). The remainder of that division is exact.
    precise value above = m - 1, inverse = 1 / (m + 1);
    precise value s_high = high_part(above * inverse), above_high = high_part(above);
    precise value remainder = fma(-s_high, above_high, fma(value(-2), s_high, above));
    precise value s_low = fma(-s_high, above - above_high, remainder) * inverse;
    precise value s = s_high + s_low, s_lost = (s_high - s) + s_low, square = s * s;
    precise value rest = fma(s * square, atanh_polynomial(square), fma(s_lost, square, s_low));

    precise value count = value(exponent), sum = fma(count, LN_2.x, 2 * s_high);
    precise value lost = fma(count, LN_2.x, -sum) + 2 * s_high;
    precise value low = fma(value(2), rest, fma(count, LN_2.y, lost)), high = high_part(sum + low);
    precise value2 result = value2(high, (sum - high) + low);
    return result;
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

value power_of_magnitude(value base, value exponent) {
    value2 logarithm = extended_log(abs(base));
    value high = high_part(exponent);
    precise value product = exponent * logarithm.x;
    precise value lost = fma(exponent - high, logarithm.x, fma(high, logarithm.x, -product));
    return exponential(value2(product, fma(exponent, logarithm.y, lost)));
}

// C's pow, with all its special cases.
value power(value base, value exponent) {
    precise value cube = base * base * base;
    if (exponent == 3) return cube;  // common enough for a shortcut
    value size = exponent == 0 || base == 1 ? 1 : power_of_magnitude(base, exponent);
    if (!has_sign(base)) return size;
    if (base == -1 && isinf(exponent)) return 1;
    bool is_integer = floor(exponent) == exponent;
    if (!is_integer && base < 0 && is_finite(base)) return NAN;
    bool is_odd = is_integer && floor(0.5 * exponent) != 0.5 * exponent;
    return is_odd ? -size : size;
}
