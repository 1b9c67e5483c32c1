// A complex number is a `value2`: real part, imaginary part.

value2 conjugate(value2 z) { return value2(z.x, -z.y); }

value2 times_i(value2 z) { return value2(-z.y, z.x); }

value2 complex_product(value2 a, value2 b) {
    return value2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// These declare load_pair_x(i) and store_pair_x(i, z): elements 2i and 2i + 1 of a tensor of
// `value`s, in one access.
#if VALUE == F32
#define PAIR_LOADS(x) \
    value2 load_pair_##x(uint i) { return uintBitsToFloat(x##_by8[i]); }
#define PAIR_STORES(x) \
    void store_pair_##x(uint i, value2 z) { x##_by8[i] = floatBitsToUint(z); }
#else
value2 pair_from_bits(uvec4 bits) {
    return value2(packDouble2x32(bits.xy), packDouble2x32(bits.zw));
}
uvec4 pair_bits(value2 z) { return uvec4(unpackDouble2x32(z.x), unpackDouble2x32(z.y)); }
#define PAIR_LOADS(x) \
    value2 load_pair_##x(uint i) { return pair_from_bits(x##_by16[i]); }
#define PAIR_STORES(x) \
    void store_pair_##x(uint i, value2 z) { x##_by16[i] = pair_bits(z); }
#endif
