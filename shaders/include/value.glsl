// `value` is the type that a shader computes in, chosen by its VALUE variant. Any dtype of up to 32
// bits converts to and from it, as do 64-bit integers for a 64-bit `value`, and float64 for F64.
//
// I32X2 and U32X2 stand in for I64 and U64 on a device without shaderInt64. Their `value` is a
// struct, so a shader that has these variants uses the macros below in place of operators.
//
// F32_OF_I64 is F32 that also loads 64-bit integers. That code would slow every other build.

#define F32 1
#define F64 2
#define I32 3
#define U32 4
#define I64 5
#define U64 6
#define I32X2 7
#define U32X2 8
#define F32_OF_I64 9

#ifndef VALUE
#define VALUE F32
#elif VALUE == F32_OF_I64
#undef VALUE
#define VALUE F32
#define LOADS_INT64_AS_F32
#endif

#define VALUE_IS_FLOAT (VALUE == F32 || VALUE == F64)
#define VALUE_IS_SIGNED (VALUE == I32 || VALUE == I64 || VALUE == I32X2)
#define VALUE_IS_PAIR (VALUE == I32X2 || VALUE == U32X2)
#define VALUE_IS_64_BIT (VALUE == F64 || VALUE == I64 || VALUE == U64 || VALUE_IS_PAIR)

#if VALUE == I64 || VALUE == U64
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#endif

#if VALUE == F32
#define value float
#define value4 vec4
#elif VALUE == F64
#define value double
#define value4 dvec4
#elif VALUE == I32
#define value int
#define value4 ivec4
#elif VALUE == U32
#define value uint
#define value4 uvec4
#elif VALUE == I64
#define value int64_t
#define value4 i64vec4
#elif VALUE == U64
#define value uint64_t
#define value4 u64vec4
#else
#define value WordPair
#define value4 WordPair[4]
#endif

#if VALUE_IS_PAIR
#include "math/word_pairs.glsl"
#else
#define from_int(x) value(x)
#define splat(x) value4(x)
#define plus(a, b) ((a) + (b))
#define times(a, b) ((a) * (b))
#define is_less(a, b) ((a) < (b))
#endif

#if VALUE == F64
const double WORD = 4294967296.0;

double from_int64_bits(uint dtype, uvec2 bits) {
    return (kind_of(dtype) == KIND_SIGNED ? double(int(bits.y)) : double(bits.y)) * WORD + bits.x;
}

uvec2 to_int64_bits(double x) {
    double whole = x < 0 ? ceil(x) : floor(x);
    precise double high = floor(whole / WORD), low = whole - high * WORD;
    return uvec2(uint(low), high < 0 ? uint(int(high)) : uint(high));
}

// Round to odd: truncates, and sets the last bit if any was lost. This avoids the double-rounding
// error on the way from float64 to a 16-bit float.
float rounded_to_odd(double x) {
    uvec2 bits = unpackDouble2x32(x);
    const uint lost = (1u << 29) - 1;
    return float(packDouble2x32(uvec2((bits.x | (bits.x & lost) + lost) & ~lost, bits.y)));
}
#elif defined(LOADS_INT64_AS_F32)
// Converts the top 31 bits of the magnitude, the last of which is set if any bit below was. That
// rounds only once, and needs no 64-bit arithmetic.
vec4 from_int64_bits(uint dtype, Bits4 bits) {
    uvec4 sign = kind_of(dtype) == KIND_SIGNED ? uvec4(ivec4(bits.high) >> 31) : uvec4(0);
    uvec4 low = (bits.low ^ sign) - sign;
    uvec4 high = (bits.high ^ sign) - sign * uvec4(equal(low, uvec4(0)));
    uvec4 dropped = uvec4(findMSB(high) + 1), kept = 32 - dropped;
    // Each shift is made in two steps, since one by 32 is undefined.
    uvec4 top = high << kept / 2 << (kept + 1) / 2 | low >> dropped / 2 >> (dropped + 1) / 2;
    uvec4 lost = low << kept / 2 << (kept + 1) / 2, halved = top >> 31;
    top = top >> halved | min(lost | top & halved, 1u);
    vec4 magnitude = ldexp(vec4(ivec4(top)), ivec4(dropped + halved));
    return uintBitsToFloat(floatBitsToUint(magnitude) | sign << 31);
}
#elif !VALUE_IS_FLOAT && !VALUE_IS_PAIR
// Likewise for an integer on its way to bfloat16. It keeps some 20 leading bits.
float rounded_to_odd(value x) {
    int exponent = int(floatBitsToUint(float(x)) << 1 >> 24) - 127;
    value lost = (value(1) << max(exponent - 20, 0)) - value(1);
    return float((x | (x & lost) + lost) & ~lost);
}
#endif

#if !VALUE_IS_PAIR
value from_bits(uint dtype, uvec2 bits) {
#if VALUE == F64
    if (size_of(dtype) == 8 && kind_of(dtype) != KIND_FLOAT) return from_int64_bits(dtype, bits);
    if (size_of(dtype) == 8) return packDouble2x32(bits);
#elif VALUE_IS_64_BIT
    if (size_of(dtype) == 8) return value(packUint2x32(bits));
#elif defined(LOADS_INT64_AS_F32)
    if (size_of(dtype) == 8) return from_int64_bits(dtype, Bits4(bits.xxxx, bits.yyyy)).x;
#endif
    // A bit cast or a user's kernel may leave any nonzero byte for true.
    if (kind_of(dtype) == KIND_BOOL) return value(min(bits.x, 1u));
    if (kind_of(dtype) == KIND_SIGNED) return value(sign_extended(dtype, bits.x));
    if (kind_of(dtype) != KIND_FLOAT) return value(bits.x);
    return value(float_from_bits(dtype, bits.x));
}

uvec2 to_bits(uint dtype, value x) {
#if VALUE == F64
    if (size_of(dtype) == 8 && kind_of(dtype) != KIND_FLOAT) return to_int64_bits(x);
    if (size_of(dtype) == 8) return unpackDouble2x32(x);
#elif VALUE_IS_64_BIT
    if (size_of(dtype) == 8) return unpackUint2x32(uint64_t(x));
#endif
    if (kind_of(dtype) == KIND_BOOL) return uvec2(!(x == value(0)), 0);
    if (kind_of(dtype) == KIND_SIGNED) return uvec2(int(x), 0);
    if (kind_of(dtype) == KIND_UNSIGNED) return uvec2(uint(x), 0);
    float single = float(x);
#if VALUE == F64
    if (size_of(dtype) == 2) single = rounded_to_odd(x);
#elif !VALUE_IS_FLOAT
    if (dtype == BFLOAT16_DTYPE) single = rounded_to_odd(x);
#endif
    return uvec2(float_to_bits(dtype, single), 0);
}
#endif

value4 from_bits(uint dtype, Bits4 bits) {
#if VALUE_IS_64_BIT
    return value4(from_bits(dtype, bits_at(bits, 0)), from_bits(dtype, bits_at(bits, 1)),
                  from_bits(dtype, bits_at(bits, 2)), from_bits(dtype, bits_at(bits, 3)));
#else
    // A driver inlines every call before it drops a branch, so four calls would slow each build.
#ifdef LOADS_INT64_AS_F32
    if (size_of(dtype) == 8) return from_int64_bits(dtype, bits);
#endif
    uvec4 words = bits.low;
    if (kind_of(dtype) == KIND_BOOL) return value4(min(words, 1u));
    if (kind_of(dtype) == KIND_SIGNED) return value4(sign_extended(dtype, words));
    if (kind_of(dtype) != KIND_FLOAT) return value4(words);
    return value4(float_from_bits(dtype, words));
#endif
}

Bits4 to_bits(uint dtype, value4 x) {
    return bits4_of(to_bits(dtype, x[0]), to_bits(dtype, x[1]), to_bits(dtype, x[2]),
                    to_bits(dtype, x[3]));
}
