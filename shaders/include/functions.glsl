// The element-wise functions. Python finds a function's number by its name here.
//
// Numbers come in families of eight. The includer declares FAMILIES, a specialization constant with
// a bit for each family that it calls, so that the driver drops the rest before it optimizes.

// For every type.
const uint FN_IDENTITY = 0;
const uint FN_ADD = 1;
const uint FN_SUBTRACT = 2;
const uint FN_MULTIPLY = 3;
const uint FN_NEGATIVE = 4;
const uint FN_ABS = 5;
const uint FN_SIGN = 6;
const uint FN_MAXIMUM = 7;
const uint FN_MINIMUM = 8;
const uint FN_EQUAL = 9;
const uint FN_NOT_EQUAL = 10;
const uint FN_LESS = 11;
const uint FN_LESS_EQUAL = 12;
const uint FN_WHERE = 13;
const uint FN_ISNAN = 14;
const uint FN_ISINF = 15;

// For integers and bools.
const uint FN_BITWISE_AND = 16;
const uint FN_BITWISE_OR = 17;
const uint FN_BITWISE_XOR = 18;
const uint FN_BITWISE_INVERT = 19;
const uint FN_SHIFT_LEFT = 20;
const uint FN_BITWISE_RIGHT_SHIFT = 21;

// For every type.
const uint FN_FLOOR = 24;
const uint FN_CEIL = 25;
const uint FN_TRUNC = 26;
const uint FN_ROUND = 27;

const uint FN_FLOOR_DIVIDE = 32;
const uint FN_REMAINDER = 33;
const uint FN_FMOD = 34;

const uint FN_DIVIDE = 40;
const uint FN_SQRT = 41;

const uint FN_POW = 48;

// From here on, for floats only.
const uint FN_COPYSIGN = 56;
const uint FN_NEXTAFTER = 57;
const uint FN_HYPOT = 58;

const uint FN_EXP = 64;
const uint FN_EXPM1 = 65;
const uint FN_SIGMOID = 66;
const uint FN_TANH = 67;

const uint FN_ERF = 72;
const uint FN_GELU = 73;

const uint FN_LOG = 80;
const uint FN_LOG1P = 81;
const uint FN_LOG2 = 82;
const uint FN_LOG10 = 83;
const uint FN_ASINH = 84;
const uint FN_ACOSH = 85;

const uint FN_SIN = 88;
const uint FN_COS = 89;
const uint FN_TAN = 90;

const uint FN_ATAN2 = 96;

const uint FN_FROM_FLOAT8 = 104;
const uint FN_TO_FLOAT8 = 105;
const uint FN_FROM_E8M0 = 106;
const uint FN_TO_E8M0 = 107;
const uint FN_FROM_NIBBLE = 108;
const uint FN_TO_NIBBLE = 109;

// For complex numbers only. Those of reals are expressions.
const uint FN_CONJ = 240;
const uint FN_SINH = 241;
const uint FN_COSH = 242;
const uint FN_ASIN = 243;
const uint FN_ACOS = 244;
const uint FN_ATAN = 245;
const uint FN_ATANH = 246;

#define in_family(function, first) (function / 8 == first / 8 && (FAMILIES >> first / 8 & 1) != 0)

#if VALUE_IS_PAIR
#include "math/word_pair_functions.glsl"
#else

#if VALUE_IS_FLOAT
#include "math/floats.glsl"
#else
#include "math/integers.glsl"
#endif

// An expression is evaluated as written: reordered, it may overflow or cancel where it did not.
value arithmetic(uint function, value a, value b) {
    precise value result = function == FN_ADD ? a + b : function == FN_SUBTRACT ? a - b : a * b;
    return result;
}

value call_without_wraparound(uint function, uint dtype, value a, value b, value c) {
    switch (function) {
        case FN_IDENTITY: return a;
        case FN_ADD: return arithmetic(FN_ADD, a, b);
        case FN_SUBTRACT: return arithmetic(FN_SUBTRACT, a, b);
        case FN_MULTIPLY: return arithmetic(FN_MULTIPLY, a, b);
        case FN_NEGATIVE: return -a;
        case FN_ABS: return magnitude(a);
        case FN_SIGN: return is_nan(a) ? a : value(a > 0) - value(a < 0);
        case FN_MAXIMUM: return a > b || is_nan(a) ? a : b;
        case FN_MINIMUM: return a < b || is_nan(a) ? a : b;
        case FN_EQUAL: return value(a == b);
        case FN_NOT_EQUAL: return value(!(a == b));
        case FN_LESS: return value(a < b);
        case FN_LESS_EQUAL: return value(a <= b);
        case FN_WHERE: return a == 0 ? c : b;
        case FN_ISNAN: return value(is_nan(a));
        case FN_ISINF: return value(is_infinite(a));
    }
    return call_for_kind(function, dtype, a, b, c);
}

// `dtype` is that of the operands in memory, which may be narrower than `value`. An integer wraps
// to it after each function, as if it were stored; a 16-bit float stays in float32.
value call(uint function, uint dtype, value a, value b, value c) {
    value result = call_without_wraparound(function, dtype, a, b, c);
#if VALUE == I32 || VALUE == U32
    result = bitfieldExtract(result, 0, kind_of(dtype) == KIND_BOOL ? 1 : int(size_of(dtype)) * 8);
#endif
    return result;
}

#endif  // VALUE_IS_PAIR
