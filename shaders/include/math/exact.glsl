// The bit fields of a float, and double-float arithmetic: a `value2` is the unevaluated sum of a
// high and a low part. Nothing here relies on fma(), which a driver may split into two roundings.
// A driver may reorder whatever is not `precise`, and `precise` does not extend into a callee.
//
// The smallest helpers are macros: NVIDIA's compiler stops inlining where there are many calls.

#if VALUE == F32
#define value2 vec2
const int FRACTION_BITS = 23, EXPONENT_BIAS = 127;

// The top word holds the sign and the exponent. high_part() keeps half of the significand's bits,
// so that a product of two such parts is exact.
#define top_word(v) floatBitsToUint(value(v))
#define low_word(v) floatBitsToUint(value(v))
#define with_top_word(v, word) uintBitsToFloat(word)
#define high_part(v) uintBitsToFloat(top_word(v) & 0xFFFFF000u)
#else
#define value2 dvec2
const int FRACTION_BITS = 52, EXPONENT_BIAS = 1023;

#define top_word(v) unpackDouble2x32(value(v)).y
#define low_word(v) unpackDouble2x32(value(v)).x
#define with_top_word(v, word) packDouble2x32(uvec2(low_word(v), word))
value high_part(value x) { return packDouble2x32(uvec2(low_word(x) >> 27 << 27, top_word(x))); }
#endif

const int EXPONENT_SHIFT = FRACTION_BITS % 32;
const uint SIGN_BIT = 0x80000000u;

#define power_of_two(n) with_top_word(0, uint((n) + EXPONENT_BIAS) << EXPONENT_SHIFT)
#define INFINITY power_of_two(EXPONENT_BIAS + 1)
#define NAN with_top_word(0, ~SIGN_BIT)

#define exponent_of(v) (int(top_word(v) << 1 >> (EXPONENT_SHIFT + 1)) - EXPONENT_BIAS)
#define is_finite(v) (exponent_of(v) <= EXPONENT_BIAS)
#define has_sign(v) (top_word(v) >= SIGN_BIT)

value copysign(value size, value sign) {
    return with_top_word(size, top_word(size) & ~SIGN_BIT | top_word(sign) & SIGN_BIT);
}

// In float64, lavapipe's trunc() and roundEven() are wrong.
value toward_zero(value x) { return copysign(floor(abs(x)), x); }

value round_to_even(value x) {
    value no_fraction = power_of_two(FRACTION_BITS);
    precise value whole = abs(x) + no_fraction - no_fraction;
    return abs(x) < no_fraction ? copysign(whole, x) : x;
}

// x * factor, which is below 2^22, rounded to an integer. Adding `rounder` leaves that in the low
// bits, and is faster than floor() and a conversion to int.
value nearest_integer(value x, value factor, out int integer) {
    value rounder = 1.5 * power_of_two(FRACTION_BITS);
    precise value shifted = fma(x, factor, rounder), whole = shifted - rounder;
    integer = int(low_word(shifted) - low_word(rounder));
    return whole;
}

// x * 2^n, by two multiplications, so that n may lie outside the range of exponents.
value scaled(value x, int n) {
    precise value result = x * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
    return result;
}

// Knuth's TwoSum: the rounded sum, and its rounding error.
value2 two_sum(value a, value b) {
    precise value sum = a + b, b_kept = sum - a;
    precise value lost = (a - (sum - b_kept)) + (b - b_kept);
    return value2(sum, lost);
}

// total - a * b, where the two nearly cancel. Each partial product is exact (Dekker).
value residual(value total, value a, value b) {
    value a_high = high_part(a), b_high = high_part(b);
    precise value a_low = a - a_high, b_low = b - b_high;
    precise value rest = fma(-a_high, b_low, fma(-a_high, b_high, total));
    rest = fma(-a_low, b_low, fma(-a_low, b_high, rest));
    return rest;
}

value2 extended_product(value2 a, value2 b) {
    precise value high = a.x * b.x, low = a.x * b.y + a.y * b.x - residual(high, a.x, b.x);
    return value2(high, low);
}

// A GPU's division and square root may be 2 ULP off, so that floor(21 / 7) would give 2. It also
// divides by way of the reciprocal, which is zero for the largest numbers. So operands are scaled
// to near one, where nothing underflows, and one Newton iteration corrects the result.

// An n for which 2^-n is a normal number, and brings x near one.
int scale_of(value x) { return clamp(exponent_of(x), 1 - EXPONENT_BIAS, EXPONENT_BIAS - 1); }

// The estimate after a slightly smaller and a slightly larger correction. They round alike except
// near a tie, where the caller takes the one with the smaller residual. Zeros and infinities are
// left uncorrected.
value2 candidates(value estimate, value correction) {
    precise value2 moved = fma(value2(correction), value2(0.99999, 1.00001), value2(estimate));
    return abs(correction) < abs(estimate) ? moved : value2(estimate);
}

value quotient(value a, value b) {
    precise value x = a * power_of_two(-scale_of(a)), y = b * power_of_two(-scale_of(b));
    precise value estimate = x / y;
    value2 q = candidates(estimate, residual(x, estimate, y) / y);
    if (q[0] != q[1] && abs(residual(x, q[1], y)) < abs(residual(x, q[0], y))) q[0] = q[1];
    return scaled(q[0], scale_of(a) - scale_of(b));
}

value square_root(value a) {
    int exponent = scale_of(a) >> 1;
    precise value x = a * power_of_two(-2 * exponent), estimate = sqrt(x < 0 ? 0 : x);
    value2 r = candidates(estimate, residual(x, estimate, estimate) / (2 * estimate));
    if (r[0] != r[1] && abs(residual(x, r[1], r[1])) < abs(residual(x, r[0], r[0]))) r[0] = r[1];
    precise value root = r[0] * power_of_two(exponent);
    return a < 0 ? NAN : root;
}
