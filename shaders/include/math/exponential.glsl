// The exponential, and the functions that are built on it.

// Past this, the exponential is zero or infinite.
const value EXP_LIMIT = (EXPONENT_BIAS + FRACTION_BITS + 2) * 0.7;

// Range reduction: exp(x.x + x.y) is 2^exponent * (1 + the result). x.y is small.
value reduced_exponential(value2 x, out int exponent) {
    if (abs(x.x) > EXP_LIMIT) x = value2(copysign(EXP_LIMIT, x.x), 0);
    value count = nearest_integer(x.x + x.y, LOG2_E.x, exponent);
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
    value exp_x = scaled(1 + rest, exponent);
    if (function == FN_EXP) return exp_x;
    if (function == FN_SIGMOID) return (x < 0 ? exp_x : 1) / (1 + exp_x);

    value scale = power_of_two(max(exponent, -64));
    precise value minus_one = exponent > 64 ? exp_x : fma(scale, rest, scale - 1);
    return copysign(function == FN_TANH ? minus_one / (2 + minus_one) : minus_one, x);
}
