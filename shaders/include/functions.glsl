// The element-wise functions. Python finds a function's number by its name here.

const uint FN_IDENTITY = 0;
const uint FN_SHIFT_LEFT = 1;
const uint FN_ADD = 2;
const uint FN_SUBTRACT = 3;
const uint FN_MULTIPLY = 4;
const uint FN_DIVIDE = 5;
const uint FN_MAXIMUM = 6;
const uint FN_MINIMUM = 7;

#if VALUE_IS_FLOAT
bool is_nan(value x) { return isnan(x); }
#else
bool is_nan(value x) { return false; }
#endif

// `dtype` is that of the operands in memory, which may be narrower than `value`.
value call(uint function, uint dtype, value a, value b, value c) {
    switch (function) {
        case FN_ADD: return a + b;
        case FN_SUBTRACT: return a - b;
        case FN_MULTIPLY: return a * b;
        case FN_MAXIMUM: return a > b || is_nan(a) ? a : b;
        case FN_MINIMUM: return a < b || is_nan(a) ? a : b;
#if VALUE_IS_FLOAT
        case FN_DIVIDE: return a / b;
#else
        // GLSL leaves a count outside the width undefined.
        case FN_SHIFT_LEFT: return b >= 0 && b < value(size_of(dtype) * 8) ? a << b : value(0);
#endif
    }
    return a;
}
