// The element-wise functions. Python finds a function's number by its name here.

// Of every type.
const uint FN_IDENTITY = 0;
const uint FN_ADD = 1;
const uint FN_SUBTRACT = 2;
const uint FN_MULTIPLY = 3;
const uint FN_DIVIDE = 4;
const uint FN_FLOOR_DIVIDE = 5;
const uint FN_REMAINDER = 6;
const uint FN_FMOD = 7;
const uint FN_POW = 8;
const uint FN_NEGATIVE = 9;
const uint FN_ABS = 10;
const uint FN_SIGN = 11;
const uint FN_MAXIMUM = 12;
const uint FN_MINIMUM = 13;
const uint FN_EQUAL = 14;
const uint FN_NOT_EQUAL = 15;
const uint FN_LESS = 16;
const uint FN_LESS_EQUAL = 17;
const uint FN_WHERE = 18;
const uint FN_ISNAN = 19;
const uint FN_ISINF = 20;

// Of integers and truth values.
const uint FN_BITWISE_AND = 21;
const uint FN_BITWISE_OR = 22;
const uint FN_BITWISE_XOR = 23;
const uint FN_BITWISE_INVERT = 24;
const uint FN_SHIFT_LEFT = 25;
const uint FN_BITWISE_RIGHT_SHIFT = 26;

// Of floats. Integers pass through unchanged, which is right for the first four.
const uint FN_FLOOR = 27;
const uint FN_CEIL = 28;
const uint FN_TRUNC = 29;
const uint FN_ROUND = 30;
const uint FN_COPYSIGN = 31;
const uint FN_NEXTAFTER = 32;
const uint FN_SQRT = 33;
const uint FN_HYPOT = 34;
const uint FN_EXP = 35;
const uint FN_EXPM1 = 36;
const uint FN_SIGMOID = 37;
const uint FN_TANH = 38;
const uint FN_ERF = 39;
const uint FN_GELU = 40;
const uint FN_LOG = 41;
const uint FN_LOG1P = 42;
const uint FN_LOG2 = 43;
const uint FN_LOG10 = 44;
const uint FN_ASINH = 45;
const uint FN_ACOSH = 46;
const uint FN_SIN = 47;
const uint FN_COS = 48;
const uint FN_TAN = 49;
const uint FN_ATAN2 = 50;

#if VALUE_IS_FLOAT
bool is_nan(value x) { return isnan(x); }
#include "math/floats.glsl"
#else
bool is_nan(value x) { return false; }
#include "math/integers.glsl"
#endif

value unwrapped(uint function, uint dtype, value a, value b, value c) {
    switch (function) {
        case FN_IDENTITY: return a;
        case FN_ADD: return a + b;
        case FN_SUBTRACT: return a - b;
        case FN_MULTIPLY: return a * b;
        case FN_NEGATIVE: return -a;
        case FN_SIGN: return is_nan(a) ? a : value(a > 0) - value(a < 0);
        case FN_MAXIMUM: return a > b || is_nan(a) ? a : b;
        case FN_MINIMUM: return a < b || is_nan(a) ? a : b;
        case FN_EQUAL: return value(a == b);
        case FN_NOT_EQUAL: return value(!(a == b));
        case FN_LESS: return value(a < b);
        case FN_LESS_EQUAL: return value(a <= b);
        case FN_WHERE: return a == 0 ? c : b;
        case FN_ISNAN: return value(is_nan(a));
    }
    return call_for_kind(function, dtype, a, b);
}

// `dtype` is that of the operands in memory, which may be narrower than `value`. An integer wraps
// to it after each function, as if it were stored; a float16 stays in float32.
value call(uint function, uint dtype, value a, value b, value c) {
    value result = unwrapped(function, dtype, a, b, c);
#if VALUE == I32 || VALUE == U32
    result = bitfieldExtract(result, 0, kind_of(dtype) == KIND_BOOL ? 1 : int(size_of(dtype)) * 8);
#endif
    return result;
}
