// erf and gelu. gelu is a common GEMM epilogue, so every instruction here counts.

// exp(-(high + low) / 2), for a sum from zero to GAUSS_LIMIT^2, where the result is exactly zero.
value gaussian(value high, value low) {
    int exponent;
    precise value sum = high + low, count = nearest_integer(sum, -0.5 * LOG2_E.x, exponent);
    precise value rest = fma(count, 2 * LN_2.x, high) + fma(count, 2 * LN_2.y, low);
    precise value result = gaussian_polynomial(rest) * power_of_two(exponent);
    return result;
}

// The upper tail probability of the standard normal distribution, for x >= 0.
value normal_tail(uint dtype, value x) {
#if VALUE == F32
    if (dtype == FLOAT16_DTYPE) return exp2(half_tail_polynomial(x));
#endif
    x = min(x, GAUSS_LIMIT);
    // The exponential magnifies an error in its argument, so x^2 is not rounded.
    value high = high_part(x), inverse = 1 / (x + 4);
    precise value2 square = value2(high * high, (x - high) * (x + high));
    return tail_polynomial((x - 4) * inverse) * inverse * gaussian(square.x, square.y);
}

value gelu(uint dtype, value x) {
    value tail = normal_tail(dtype, abs(x));
    precise value result = x * (x < 0 ? tail : 1 - tail);
    return result;
}

value error_function(uint dtype, value x) {
    value near = fma(x, erf_polynomial(x * x), x);
    value rest = dtype == FLOAT16_DTYPE
                     ? 2 * normal_tail(dtype, abs(x) * (2 * SQRT_HALF))
                     : gaussian(erfc_polynomial(min(abs(x), ERF_LIMIT) - 1), 0);
    // min() may drop a NaN, and `near` keeps it.
    return abs(x) >= 1 && !isnan(x) ? copysign(1 - rest, x) : near;
}
