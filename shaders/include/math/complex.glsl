// Complex functions, with the branch cuts and special values of C99's Annex G. The sign of a zero
// chooses the side of a cut. The inverse functions follow Kahan, "Branch Cuts for Complex
// Elementary Functions".
#include "pairs.glsl"

const value HUGE = 1e9;  // beside its square, 1 is lost in rounding
const value NEGLIGIBLE_EXPONENT = 20;  // beside exp(x), exp(-x) is lost in rounding

bool has_nan(value2 z) { return isnan(z.x) || isnan(z.y); }
bool has_infinity(value2 z) { return isinf(z.x) || isinf(z.y); }
bool is_zero(value2 z) { return z.x == 0 && z.y == 0; }
bool is_huge(value2 z) { return abs(z.x) > HUGE || abs(z.y) > HUGE; }
int scale_of(value2 z) { return max(scale_of(z.x), scale_of(z.y)); }

// With no fused multiply-add, so that z * conj(z) is real.
value2 rounded_product(value2 a, value2 b) {
    precise value2 product = value2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
    return product;
}

// Smith's algorithm, which squares nothing and so rarely overflows.
value2 complex_quotient(value2 a, value2 b) {
    if (abs(b.x) < abs(b.y)) {
        a = times_i(a);
        b = times_i(b);
    }
    precise value ratio = quotient(b.y, b.x), divisor = b.x + b.y * ratio;
    precise value2 dividend = value2(a.x + a.y * ratio, a.y - a.x * ratio);
    if (is_zero(b)) {
        dividend = a;
        divisor = abs(b.x);
    }
    return value2(quotient(dividend.x, divisor), quotient(dividend.y, divisor));
}

value2 complex_sign(value2 z) {
    if (has_nan(z) || isinf(z.x) && isinf(z.y)) return value2(NAN);
    if (is_zero(z)) return value2(0);
    if (isinf(z.x)) return value2(copysign(1, z.x), 0);
    if (isinf(z.y)) return value2(0, copysign(1, z.y));
    precise value2 near_one = z * power_of_two(-scale_of(z));
    value size = hypotenuse(near_one.x, near_one.y);
    return value2(quotient(near_one.x, size), quotient(near_one.y, size));
}

value2 complex_root(value2 z) {
    if (isinf(z.y)) return value2(INFINITY, z.y);
    if (is_zero(z)) return value2(0, z.y);
    int exponent = scale_of(z) >> 1;
    precise value2 near_one = z * power_of_two(-2 * exponent);
    value mean = 0.5 * (abs(near_one.x) + hypotenuse(near_one.x, near_one.y));
    precise value larger = square_root(mean) * power_of_two(exponent);
    value smaller = quotient(abs(z.y), 2 * larger);
    value2 sizes = z.x < 0 ? value2(smaller, larger) : value2(larger, smaller);
    return value2(sizes.x, copysign(sizes.y, z.y));
}

// The functions below take this of the imaginary part as `circular`.
value2 cosine_and_sine(value angle) {
    return value2(sine_family(FN_COS, angle), sine_family(FN_SIN, angle));
}

// a * b, where an exact zero stays one beside an infinity or a NaN.
value zero_preserving_product(value a, value b) {
    if (a == 0 && !is_finite(b)) return b < 0 ? -a : a;
    if (b == 0 && !is_finite(a)) return a < 0 ? -b : b;
    precise value product = a * b;
    return product;
}

value2 zero_preserving_product(value2 a, value2 b) {
    return value2(zero_preserving_product(a.x, b.x), zero_preserving_product(a.y, b.y));
}

// exp(x) * z. Where exp(x) alone may overflow, z is multiplied twice by its square root.
value2 times_exponential(value2 z, value x) {
    bool is_large = x > 0.69 * EXPONENT_BIAS;
    value2 factor = value2(exponential(value2(is_large ? 0.5 * x : x, 0)));
    z = zero_preserving_product(z, factor);
    return is_large ? zero_preserving_product(z, factor) : z;
}

value2 complex_exponential(value2 z, value2 circular) {
    if (isinf(z.x) && !is_finite(z.y)) return z.x > 0 ? value2(INFINITY, NAN) : value2(0);
    return is_finite(z.y) ? times_exponential(circular, z.x) : value2(NAN);
}

// Near zero, 1 - cos(y) is sin(y)^2 / (1 + cos(y)), which does not cancel.
value real_part_of_expm1(value2 z, value2 circular, value that_of_exp) {
    value versine = circular.x > 0 ? circular.y * circular.y / (1 + circular.x) : 1 - circular.x;
    precise value near_zero = exponential_family(FN_EXPM1, z.x) * circular.x - versine;
    return is_zero(z) ? 0 : abs(z.x) < 1 ? near_zero : that_of_exp - 1;
}

// log(hypot(x, y)) for a double-float x. Near 1 the sum of squares needs the extra precision.
value log_magnitude(value2 x, value y) {
    if (isinf(x.x) || isinf(y)) return INFINITY;
    if (x.x == 0 && y == 0) return -INFINITY;
    int exponent = scale_of(value2(x.x, y));
    if (abs(exponent) < 16) exponent = 0;
    precise value2 a = x * power_of_two(-exponent), b = value2(y * power_of_two(-exponent), 0);
    a = extended_product(a, a);
    b = extended_product(b, b);
    value2 sum = two_sum(a.x, b.x), logarithm = extended_log(sum.x);
    precise value rest = logarithm.y + (sum.y + a.y + b.y) / sum.x;
    precise value total = exponent * LN_2.x + (0.5 * (logarithm.x + rest) + exponent * LN_2.y);
    return total;
}

// The logarithm of z, or of 1 + z.
value2 complex_logarithm(value2 z, bool adds_one) {
    value2 x = adds_one ? two_sum(1, z.x) : value2(z.x, 0);
    return value2(log_magnitude(x, z.y), arc_tangent(z.y, x.x));
}

// `general` is exp(exponent * log(base)).
// As in NumPy, a small whole exponent is done by multiplications, so that i^2 is exactly -1.
value2 complex_power(value2 base, value2 exponent, value2 general) {
    if (is_zero(exponent)) return value2(1, 0);
    if (is_zero(base)) return value2(exponent.x > 0 ? 0 : NAN);
    bool is_whole = exponent.y == 0 && floor(exponent.x) == exponent.x;
    if (!is_whole || abs(exponent.x) >= 100) return general;
    uint count = uint(abs(exponent.x));
    value2 result = base;
    for (int bit = findMSB(count) - 1; bit >= 0; --bit) {
        result = rounded_product(result, result);
        if ((count >> bit & 1) != 0) result = rounded_product(result, base);
    }
    return exponent.x < 0 ? complex_quotient(value2(1, 0), result) : result;
}

// For |x| up to NEGLIGIBLE_EXPONENT.
value2 sinh_and_cosh(value x) {
    value excess = exponential_family(FN_EXPM1, abs(x)), inverse = 1 / (excess + 1);
    return 0.5 * value2(copysign(excess + excess * inverse, x), excess + 1 + inverse);
}

value2 complex_sinh_or_cosh(bool is_sinh, value2 z, value2 circular) {
    if (isinf(z.x) && !is_finite(z.y)) return value2(is_sinh ? z.x : INFINITY, NAN);
    bool is_large = abs(z.x) > NEGLIGIBLE_EXPONENT;
    value2 factors = is_large ? value2(copysign(0.5, z.x), 0.5) : sinh_and_cosh(z.x);
    value2 result = zero_preserving_product(is_sinh ? factors : factors.yx, circular);
    return is_large ? times_exponential(result, abs(z.x)) : result;
}

value2 complex_tanh(value2 z, value2 circular) {
    if (isinf(z.x)) return value2(copysign(1, z.x), copysign(0, z.y));
    if (abs(z.x) > NEGLIGIBLE_EXPONENT && is_finite(z.y)) {
        value decay = exponential(value2(-2 * abs(z.x), 0));
        return value2(copysign(1, z.x), 4 * circular.x * circular.y * decay);
    }
    value2 hyperbolic = sinh_and_cosh(z.x);
    value divisor = hyperbolic.x * hyperbolic.x + circular.x * circular.x;
    return value2(z.x == 0 ? z.x : hyperbolic.x * hyperbolic.y / divisor,
                  z.y == 0 ? z.y : circular.x * circular.y / divisor);
}

value2 complex_asin_or_acos(bool is_asin, value2 z) {
    value2 sides = is_asin ? value2(z.x, abs(z.y)) : value2(abs(z.y), z.x);  // of the angle
    value size;
    if (is_huge(z)) {
        size = log_magnitude(value2(z.x, 0), z.y) + (LN_2.x + LN_2.y);
    } else {
        value2 below = complex_root(value2(1 - z.x, -z.y));
        value2 above = complex_root(value2(1 + z.x, z.y));
        size = logarithm_family(FN_ASINH, below.x * above.y - below.y * above.x);
        sides = is_asin ? value2(z.x, abs(below.x * above.x - below.y * above.y))
                        : value2(below.x, above.x);
    }
    value angle = arc_tangent(sides.x, sides.y) * (is_asin || is_huge(z) ? 1 : 2);
    if (z.x == 0) angle = is_asin ? z.x : PI / 2;
    return value2(angle, copysign(size, is_asin ? z.y : -z.y));
}

value2 complex_atanh(value2 z) {
    precise value x = abs(z.x), gap = 1 - x;
    value2 result;
    if (is_huge(z)) {
        value size = hypotenuse(z.x, z.y);
        precise value2 inverse = isinf(size) ? value2(0) : abs(z) / size / size;
        result = value2(inverse.x, isnan(z.y) ? z.y : PI / 2 - inverse.y);
    } else {
        bool is_at_pole = gap == 0 && abs(z.y) < 1 / HUGE;  // the square of y may underflow
        precise value excess = 4 * x / (gap * gap + z.y * z.y), across = gap * (1 + x) - z.y * z.y;
        result.x = is_at_pole ? -0.5 * logarithm_family(FN_LOG, 0.5 * abs(z.y))
                              : 0.25 * logarithm_family(FN_LOG1P, excess);
        result.y = 0.5 * arc_tangent(2 * z.y, across);
    }
    return value2(copysign(x == 0 ? 0 : result.x, z.x), copysign(result.y, z.y));
}
