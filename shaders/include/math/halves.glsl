// Shorter forms of the commonest functions, for 16-bit floats, whose loads and stores leave time
// for only half as many instructions. The built-ins err by a few hundredths of such a float's last
// place. Quotients and roots are still correctly rounded.

value half_exponential(uint function, value x) {
    if (function == FN_EXP) return exp2(x * LOG2_E.x);
    if (function == FN_SIGMOID) return 1 / (1 + exp2(-x * LOG2_E.x));
    value square = x * x, near_zero = x * (1 + square * (-1.0 / 3 + square * (2.0 / 15)));
    return abs(x) < 0.125 ? near_zero : copysign(1 - 2 / (1 + exp2(abs(x) * (2 * LOG2_E.x))), x);
}

// `t` is x - 1. Near 1, log2() is accurate only in absolute terms.
value half_logarithm(uint function, value x, value t) {
    value near_one = t * (1 + t * (-0.5 + t * (1.0 / 3 - 0.25 * t)));
    value natural = abs(t) < 0.0625 ? near_one : log2(x) / LOG2_E.x;
    return natural * (function == FN_LOG2 ? LOG2_E.x : function == FN_LOG10 ? LOG10_E.x : 1);
}

// The exponent multiplies the logarithm's error, so it is small.
value half_power(value base, value exponent) {
    value size = exp2(exponent * log2(abs(base)));
    return abs(exponent) == 1 || abs(exponent) == 3 ? copysign(size, base) : size;
}

// One Newton iteration, from an estimate so short that the residual is exact.
value half_quotient(value a, value b) {
    precise value inverse = 1 / b, high = high_part(a * inverse);
    precise value result = fma(fma(-high, b, a), inverse, high);
    return a == 0 ? high : result;
}

value half_root(value x) {
    precise value estimate = sqrt(x), high = high_part(estimate);
    precise value result = high + fma(-high, high, x) / (high + estimate);
    return x == 0 ? x : result;
}

// Far enough from both ends of the range that nothing above underflows or overflows.
bool is_moderate(value x) { return x > 1e-18 && x < 1e18; }

// Returns false, leaving `y` as it is, for the functions and arguments that need the general form.
bool call_for_half(uint function, value a, value b, inout value y) {
    if (in_family(function, FN_EXP) && function != FN_EXPM1) {
        y = isnan(a) ? a : half_exponential(function, a);
        return true;
    }
    if (in_family(function, FN_LOG) && function != FN_ASINH && function != FN_ACOSH) {
        precise value x = function == FN_LOG1P ? a + 1 : a, t = function == FN_LOG1P ? a : a - 1;
        if (is_moderate(x)) y = half_logarithm(function, x, t);
        return is_moderate(x);
    }
    if (in_family(function, FN_POW)) {
        bool suits = abs(b) <= 4 && is_moderate(floor(b) == b ? abs(a) : a);
        if (suits) y = half_power(a, b);
        return suits;
    }
    if (!in_family(function, FN_DIVIDE)) return false;
    bool is_root = function == FN_SQRT;
    bool suits = (a == 0 || is_moderate(is_root ? a : abs(a))) && (is_root || is_moderate(abs(b)));
    if (suits) y = is_root ? half_root(a) : half_quotient(a, b);
    return suits;
}
