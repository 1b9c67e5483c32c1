// Trigonometric functions, accurate for angles of any size.

// Payne-Hanek range reduction. The angle's significand is multiplied, as an integer, by just those
// bits of 2 / pi that give the last two bits of the integer part, and the fraction.
value reduced_large_angle(value x, out uint quadrant) {
    const int WORDS = (3 * FRACTION_BITS + 42) / 32;
    uint top = bitfieldInsert(top_word(x), 1, EXPONENT_SHIFT, 32 - EXPONENT_SHIFT);
#if VALUE == F32
    uvec2 significand = uvec2(top, 0);
#else
    uvec2 significand = uvec2(low_word(x), top);
#endif
    int first_bit = exponent_of(x) - FRACTION_BITS - 2 + 64, shift = first_bit % 32;

    uvec2 carry = uvec2(0);
    uint after = 0;
    value fraction = 0;
    [[dont_unroll]] for (int n = WORDS; n >= 0; --n) {
        uint word = TWO_OVER_PI[first_bit / 32 + n];
        uvec2 high, low, overflow;
        umulExtended(significand, uvec2(word << shift | after >> 1 >> (31 - shift)), high, low);
        after = word;
        uint digit = uaddCarry(low.x, carry.x, overflow.x);
        // Digits count as signed, so that a fraction near zero does not come from a cancellation.
        carry.x = uaddCarry(high.x, overflow.x + (digit >> 31) + carry.y, overflow.x);
        carry.x = uaddCarry(carry.x, low.y, overflow.y);
        carry.y = high.y + overflow.x + overflow.y;
        fraction = fraction / 4294967296.0 + bitfieldExtract(int(digit), 0, n == 0 ? 30 : 32);
        quadrant = (digit + (1u << 29)) >> 30;
    }
    return fraction * (PI / 2147483648.0);
}

// Cody-Waite range reduction, for x >= 0: x is quadrant * pi / 2 plus the result, modulo 2 pi.
value reduced_angle(value x, out uint quadrant) {
    int turns;
    value count = nearest_integer(x, 2 / PI, turns);
    quadrant = uint(turns);
    precise value rest = fma(-count, HALF_PI.y, fma(-count, HALF_PI.x, x));
    rest = fma(-count, HALF_PI.w, fma(-count, HALF_PI.z, rest));
    if (x > CODY_WAITE_LIMIT) return is_finite(x) ? reduced_large_angle(x, quadrant) : NAN;
    return rest;
}

value sine_family(uint function, value x) {
    uint quadrant;
    value r = reduced_angle(abs(x), quadrant), square = r * r;
    value sine = r + r * square * sin_polynomial(square);
    value cosine = 1 + square * cos_polynomial(square);

    if (function == FN_COS) ++quadrant;
    bool is_odd = (quadrant & 1) != 0;
    value result = is_odd ? cosine : sine;
    if (function == FN_TAN) result /= is_odd ? -sine : cosine;
    uint flips = (function == FN_TAN ? 0 : quadrant << 30) ^ (function == FN_COS ? 0 : top_word(x));
    return with_top_word(result, top_word(result) ^ flips & SIGN_BIT);
}

value arc_tangent(value y, value x) {
    bool is_steep = abs(y) > abs(x);
    value small = abs(is_steep ? x : y), large = abs(is_steep ? y : x);
    value slope = small == large ? value(large != 0) : quotient(small, large);
    value square = slope * slope;
    value angle = slope + slope * square * atan_polynomial(square);
    if (is_steep) angle = PI / 2 - angle;
    return copysign(has_sign(x) ? PI - angle : angle, y);
}
