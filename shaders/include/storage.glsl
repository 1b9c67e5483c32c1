// How elements are stored. A dtype code is NumPy's kind letter << 8 | the size in bytes, and one
// more bit tells bfloat16 from float16. Dtypes are specialization constants, so the driver removes
// every branch on one.

const uint KIND_BOOL = 98;
const uint KIND_COMPLEX = 99;  // its size is that of one part
const uint KIND_FLOAT = 102;
const uint KIND_SIGNED = 105;
const uint KIND_UNSIGNED = 117;

const uint FLOAT16_DTYPE = KIND_FLOAT << 8 | 2;
const uint BFLOAT16_DTYPE = FLOAT16_DTYPE | 16;

#define kind_of(dtype) ((dtype) >> 8)
#define size_of(dtype) ((dtype) & 15u)

// One element's bits are a uvec2, low word first. These are four elements' bits.
struct Bits4 {
    uvec4 low, high;
};

uvec2 bits_at(Bits4 bits, uint lane) { return uvec2(bits.low[lane], bits.high[lane]); }

Bits4 bits4_of(uvec2 a, uvec2 b, uvec2 c, uvec2 d) {
    return Bits4(uvec4(a.x, b.x, c.x, d.x), uvec4(a.y, b.y, c.y, d.y));
}

uvec4 split_bytes(uint word) { return uvec4(word, word >> 8, word >> 16, word >> 24) & 0xFFu; }

uvec4 split_halves(uvec2 words) {
    return uvec4(words.x, words.x >> 16, words.y, words.y >> 16) & 0xFFFFu;
}

Bits4 split_doubles(uvec4 first, uvec4 second) {
    return Bits4(uvec4(first.xz, second.xz), uvec4(first.yw, second.yw));
}

uint join_bytes(uvec4 bytes) {
    bytes &= 0xFFu;
    return bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
}

uvec2 join_halves(uvec4 halves) { return halves.xz & 0xFFFFu | halves.yw << 16; }

// Elements 4 n to 4 n + 3 of the 8- or 16-bit elements in `words`.
Bits4 narrow_vec4_of(uint dtype, uvec4 words, uint n) {
    uvec2 halves = n == 0 ? words.xy : words.zw;
    return Bits4(size_of(dtype) == 1 ? split_bytes(words[n]) : split_halves(halves), uvec4(0));
}

uvec4 with_narrow_vec4(uint dtype, uvec4 words, uint n, Bits4 bits) {
    uvec2 halves = join_halves(bits.low);
    if (size_of(dtype) == 2) return n == 0 ? uvec4(halves, words.zw) : uvec4(words.xy, halves);
    words[n] = join_bytes(bits.low);
    return words;
}

#define width_of(dtype) int(min(size_of(dtype), 4u) * 8)

int sign_extended(uint dtype, uint word) { return bitfieldExtract(int(word), 0, width_of(dtype)); }

ivec4 sign_extended(uint dtype, uvec4 words) {
    return bitfieldExtract(ivec4(words), 0, width_of(dtype));
}

// An integer of any dtype as an index. One that an int can't hold saturates, so it still fails the
// bounds check. Needs no 64-bit arithmetic.
int index_from_bits(uint dtype, uvec2 bits) {
    const int limit = 0x7FFFFFFF;
    if (kind_of(dtype) != KIND_SIGNED) return bits.y != 0 || int(bits.x) < 0 ? limit : int(bits.x);
    int low = sign_extended(dtype, bits.x);
    if (size_of(dtype) < 8 || int(bits.y) == low >> 31) return low;
    return int(bits.y) < 0 ? -limit : limit;
}

// Rounds to the nearest float16, ties to even. packHalf2x16 may truncate.
uint half_bits(float x) {
#if HALF_ARITHMETIC
    return packFloat2x16(f16vec2(x, 0));
#else
    uint bits = floatBitsToUint(x), magnitude = bits & 0x7FFFFFFFu;
    uint normal = (magnitude - 0x38000000u + 0xFFFu + (magnitude >> 13 & 1u)) >> 13;
    uint subnormal = floatBitsToUint(uintBitsToFloat(magnitude) + 0.5) - 0x3F000000u;
    uint finite = magnitude < 0x38800000u ? subnormal : min(normal, 0x7C00u);
    return bits >> 16 & 0x8000u | (magnitude > 0x7F800000u ? 0x7E00u : finite);
#endif
}

// A bfloat16 is the top half of a float32. Rounds to nearest, ties to even.
uint bfloat_bits(float x) {
    uint bits = floatBitsToUint(x);
    return (bits << 1 > 0xFF000000u ? bits | 0x400000u : bits + 0x7FFFu + (bits >> 16 & 1u)) >> 16;
}

// These take a float dtype of up to 32 bits.
float float_from_bits(uint dtype, uint bits) {
    if (dtype == FLOAT16_DTYPE) return unpackHalf2x16(bits).x;
    return uintBitsToFloat(bits << (dtype == BFLOAT16_DTYPE ? 16 : 0));
}

vec4 float_from_bits(uint dtype, uvec4 bits) {
    if (dtype != FLOAT16_DTYPE) return uintBitsToFloat(bits << (dtype == BFLOAT16_DTYPE ? 16 : 0));
    return vec4(unpackHalf2x16(bits.x).x, unpackHalf2x16(bits.y).x, unpackHalf2x16(bits.z).x,
                unpackHalf2x16(bits.w).x);
}

// Whether packHalf2x16 rounds as half_bits() does, in one instruction for its dozen. It serves only
// for stores, since a compiler may drop it together with an unpackHalf2x16 that follows.
layout(constant_id = 96) const bool PACK_HALF_ROUNDS = false;

uint float_to_bits(uint dtype, float x) {
    if (dtype == FLOAT16_DTYPE) return PACK_HALF_ROUNDS ? packHalf2x16(vec2(x, 0)) : half_bits(x);
    return dtype == BFLOAT16_DTYPE ? bfloat_bits(x) : floatBitsToUint(x);
}
