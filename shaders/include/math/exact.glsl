// A float's fields, and arithmetic that keeps its rounding errors. A `value2` stands for the sum of
// its two parts. Nothing here counts on fma(), which a driver may split into two roundings.

#if VALUE == F32
#define value2 vec2
const int FRACTION_BITS = 23, EXPONENT_BIAS = 127;

// The top word holds the sign and the exponent.
uint top_word(value x) { return floatBitsToUint(x); }
value with_top_word(value x, uint word) { return uintBitsToFloat(word); }
value leading_half(value x) { return uintBitsToFloat(floatBitsToUint(x) & 0xFFFFF000u); }
#else
#define value2 dvec2
const int FRACTION_BITS = 52, EXPONENT_BIAS = 1023;

uint top_word(value x) { return unpackDouble2x32(x).y; }
uint low_word(value x) { return unpackDouble2x32(x).x; }
value with_top_word(value x, uint word) { return packDouble2x32(uvec2(low_word(x), word)); }
value leading_half(value x) { return packDouble2x32(uvec2(low_word(x) >> 27 << 27, top_word(x))); }
#endif

const int EXPONENT_SHIFT = FRACTION_BITS % 32;
const uint SIGN_BIT = 0x80000000u;

value power_of_two(int n) { return with_top_word(0, uint(n + EXPONENT_BIAS) << EXPONENT_SHIFT); }

#define INFINITY power_of_two(EXPONENT_BIAS + 1)
#define NAN with_top_word(0, ~SIGN_BIT)

int exponent_of(value x) { return int(top_word(x) << 1 >> EXPONENT_SHIFT + 1) - EXPONENT_BIAS; }

bool is_finite(value x) { return exponent_of(x) <= EXPONENT_BIAS; }

bool has_sign(value x) { return top_word(x) >= SIGN_BIT; }

value copysign(value size, value sign) {
    return with_top_word(size, top_word(size) & ~SIGN_BIT | top_word(sign) & SIGN_BIT);
}

// In float64, lavapipe's trunc() and roundEven() are wrong.
value toward_zero(value x) { return copysign(floor(abs(x)), x); }

value nearest_whole(value x) {
    value no_fraction = power_of_two(FRACTION_BITS);
    precise value whole = abs(x) + no_fraction - no_fraction;
    return abs(x) < no_fraction ? copysign(whole, x) : x;
}

// x * 2^n, in two steps, so that n may lie outside the range of exponents.
value scaled(value x, int n) {
    precise value result = x * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
    return result;
}

value2 exact_sum(value a, value b) {
    precise value sum = a + b, b_kept = sum - a;
    precise value lost = (a - (sum - b_kept)) + (b - b_kept);
    return value2(sum, lost);
}

// total - a * b, where the two nearly cancel. Each product of halves is exact.
value residual(value total, value a, value b) {
    value a_high = leading_half(a), b_high = leading_half(b);
    precise value a_low = a - a_high, b_low = b - b_high;
    precise value rest = total - a_high * b_high - a_high * b_low - a_low * b_high - a_low * b_low;
    return rest;
}

value2 wide_product(value2 a, value2 b) {
    precise value high = a.x * b.x;
    return value2(high, a.x * b.y + a.y * b.x - residual(high, a.x, b.x));
}

// A GPU's quotients and roots may be two units off, so that 21 / 7 would round down to 2. A step of
// Newton's method mends that, wherever the residual can't underflow. The step falls a little short,
// so that it never carries a right estimate past a near tie.
value corrected(value estimate, value step, value smallest_operand) {
    const int LEAST_EXPONENT = 2 * FRACTION_BITS - EXPONENT_BIAS + 3;
    precise value result = fma(step, 0.999999, estimate);
    return is_finite(step) && smallest_operand >= power_of_two(LEAST_EXPONENT) ? result : estimate;
}

value quotient(value a, value b) {
    value q = a / b;
    return corrected(q, residual(a, q, b) / b, min(abs(q), min(abs(a), abs(b))));
}

value square_root(value x) {
    value root = sqrt(x);
    return x < 0 ? NAN : corrected(root, residual(x, root, root) / (2 * root), x);
}
