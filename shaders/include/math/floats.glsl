// Floating-point math functions. GLSL's built-ins are inaccurate or undefined for many arguments,
// and mostly lack float64, so these use basic arithmetic alone, except for 16-bit floats.
#include "exact.glsl"
#include "constants.glsl"
#include "exponential.glsl"
#include "gaussian.glsl"
#include "logarithm.glsl"
#include "storage_dtypes.glsl"
#include "trigonometry.glsl"
#if VALUE == F32
#include "halves.glsl"
#endif

bool is_nan(value x) { return isnan(x); }
bool is_infinite(value x) { return isinf(x); }
value magnitude(value x) { return abs(x); }

// C's fmod, by long division, in which every subtraction is exact.
value truncated_remainder(value a, value b) {
    if (!is_finite(a) || !(abs(b) > 0)) return NAN;
    precise value rest = abs(a), divisor = abs(b);
    int doublings = 0;
    for (; divisor <= 0.5 * rest && doublings < 3 * EXPONENT_BIAS; ++doublings) divisor *= 2;
    for (; doublings >= 0; --doublings, divisor *= 0.5) {
        if (rest >= divisor) rest -= divisor;
    }
    return copysign(rest, a);
}

value division(uint function, value a, value b) {
    value rest = truncated_remainder(a, b);
    if (function == FN_FMOD) return rest;
    bool rounded_up = abs(rest) > 0 && has_sign(rest) != has_sign(b);
    if (function == FN_REMAINDER) return copysign(rounded_up ? rest + b : rest, b);
    value whole = round_to_even(quotient(a - rest, b)) - value(rounded_up);
    return b == 0 ? a / b : copysign(whole, with_top_word(0, top_word(a) ^ top_word(b)));
}

value hypotenuse(value a, value b) {
    int exponent = max(exponent_of(a), exponent_of(b));
    value x = scaled(a, -exponent), y = scaled(b, -exponent);
    return isinf(a) || isinf(b) ? INFINITY : scaled(square_root(x * x + y * y), exponent);
}

// Floats of one sign are ordered as their bits are.
value next_after(uint dtype, value from, value to) {
    if (!(from < to || from > to)) return isnan(from) ? from : to;
    uvec2 bits = to_bits(dtype, from == 0 ? copysign(0, to) : from);
    if (from == 0 || (from < to) == (from > 0)) {
        bits += uvec2(1, bits.x == ~0u);
    } else {
        bits -= uvec2(1, bits.x == 0);
    }
    return from_bits(dtype, bits);
}

value rounded(uint function, value x) {
    if (function == FN_FLOOR) return floor(x);
    if (function == FN_CEIL) return ceil(x);
    return function == FN_TRUNC ? toward_zero(x) : round_to_even(x);
}

value call_for_kind(uint function, uint dtype, value a, value b, value c) {
    value y = a;
#if VALUE == F32
    if (size_of(dtype) == 2 && call_for_half(function, a, b, y)) return y;
#endif
    if (in_family(function, FN_FLOOR)) y = rounded(function, a);
    if (in_family(function, FN_FLOOR_DIVIDE)) y = division(function, a, b);
    if (in_family(function, FN_DIVIDE)) y = function == FN_SQRT ? square_root(a) : quotient(a, b);
    if (in_family(function, FN_POW)) y = power(a, b);
    if (in_family(function, FN_COPYSIGN)) {
        if (function == FN_COPYSIGN) y = copysign(a, b);
        if (function == FN_NEXTAFTER) y = next_after(dtype, a, b);
        if (function == FN_HYPOT) y = hypotenuse(a, b);
    }
    if (in_family(function, FN_EXP)) y = exponential_family(function, a);
    if (in_family(function, FN_ERF)) {
        y = function == FN_ERF ? error_function(dtype, a) : gelu(dtype, a);
    }
    if (in_family(function, FN_LOG)) y = logarithm_family(function, a);
    if (in_family(function, FN_SIN)) y = sine_family(function, a);
    if (in_family(function, FN_ATAN2)) y = arc_tangent(a, b);
#if NARROW != NONE  // no other variant binds bytes
    if (in_family(function, FN_FROM_FLOAT8)) y = storage_conversion(function, a, b, c);
#endif
    return y;
}
