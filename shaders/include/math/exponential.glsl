// The exponential, and the functions that are built on it.

// Past this, the exponential is zero or infinite.
const value EXP_LIMIT = (EXPONENT_BIAS + FRACTION_BITS + 2) * 0.7;

// exp(x.x + x.y) is 2^exponent * (1 + the result). x.y is small.
value reduced_exponential(value2 x, out int exponent) {
    if (abs(x.x) > EXP_LIMIT) x = value2(copysign(EXP_LIMIT, x.x), 0);
    value count = floor(x.x * LOG2_E.x + 0.5);
    exponent = int(count);
    precise value high = fma(-count, LN_2.x, x.x), low = fma(-count, LN_2.y, x.y), r = high + low;
    precise value result = high + fma(r * r, exp_polynomial(r), low);
    return result;
}

value exponential(value2 x) {
    int exponent;
    value rest = reduced_exponential(x, exponent);
    return scaled(1 + rest, exponent);
}

value exponential_family(uint function, value x) {
    value argument = function == FN_SIGMOID ? -abs(x) : function == FN_TANH ? -2 * abs(x) : x;
    int exponent;
    value rest = reduced_exponential(value2(argument, 0), exponent);
    value whole = scaled(1 + rest, exponent);
    if (function == FN_EXP) return whole;
    if (function == FN_SIGMOID) return (x < 0 ? whole : 1) / (1 + whole);

    value scale = power_of_two(max(exponent, -64));
    precise value less_one = exponent > 64 ? whole : fma(scale, rest, scale - 1);
    return copysign(function == FN_TANH ? less_one / (2 + less_one) : less_one, x);
}

// Both functions come from erfc(t), where t is |x| for erf, and |x| / sqrt(2) for gelu.
value error_family(uint function, value x) {
    if (function == FN_ERF && abs(x) < 1) return fma(x, erf_polynomial(x * x), x);
    value size = abs(x) > 39 ? 39 : abs(x), high = leading_half(size);
    value t = function == FN_ERF ? size : size * SQRT_HALF, inverse = 1 / (t + 3);
    // The exponential magnifies an error in its argument, so t^2 is formed from x, unrounded.
    precise value2 square = value2(high * high, (size - high) * (size + high));
    value bell = exponential(square * (function == FN_ERF ? -1.0 : -0.5));
    value tail = erfc_polynomial((t - 3) * inverse) * inverse * bell;
    if (function == FN_ERF) return copysign(1 - tail, x);
    return x * (x < 0 ? 0.5 * tail : 1 - 0.5 * tail);
}
