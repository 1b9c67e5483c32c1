// What the selection shaders share: the order of elements, and the two outputs. Before this file, the
// shader declares the input `x` and these push constants:
//
//   flip          all ones where smaller is better, else zero
//   nan_key       all ones where NaN is best, zero where it is worst
//   first_index   added to every index on its way out
//   values_offset, indices_offset

layout(constant_id = 10) const bool HAS_VALUES = true;
layout(constant_id = 11) const bool HAS_INDICES = true;
layout(constant_id = 12) const bool ALIGNED = false;  // every row is made of whole, aligned quads

OUTPUT(0, values)
OUTPUT(1, indices)

const uint BYTES = size_of(x_DTYPE);
const bool WIDE = BYTES == 8;
const uint SIGN = 0x80000000u;

// A key is an unsigned number, high word first, that is larger for a better element. Only 64-bit
// dtypes use the low word. Being integers, keys keep denormals apart on every device.
const uvec2 WORST_KEY = uvec2(0);

bool exceeds(uvec2 a, uvec2 b) { return WIDE && a.x == b.x ? a.y > b.y : a.x > b.x; }

uvec2 key_of(uvec2 bits) {
    uvec2 key = WIDE ? bits.yx : uvec2(bits.x << (32 - 8 * min(BYTES, 4u)), 0);
    bool is_nan = false;
    if (kind_of(x_DTYPE) == KIND_SIGNED) key.x ^= SIGN;
    if (kind_of(x_DTYPE) == KIND_FLOAT) {
        const uint infinity = WIDE ? 0x7FF00000u : BYTES == 4 ? 0x7F800000u : 0x7C000000u;
        is_nan = exceeds(uvec2(key.x & ~SIGN, key.y), uvec2(infinity, 0));
        // Negating, where the usual trick inverts, gives -0.0 the key of 0.0.
        key = key.x < SIGN ? uvec2(key.x | SIGN, key.y) : -key - uvec2(key.y != 0, 0);
    }
    key = is_nan ? uvec2(nan_key) : key ^ flip;
    return uvec2(key.x, WIDE ? key.y : 0);
}

// Entries never tie: of two equal keys, the lower index comes first.
struct Entry {
    uvec2 key;
    uint index;
};

bool precedes(Entry a, Entry b) {
    return a.key == b.key ? a.index < b.index : exceeds(a.key, b.key);
}

void set_lane(inout Bits4 quad, uint lane, uvec2 bits) {
    quad.low[lane] = bits.x;
    quad.high[lane] = bits.y;
}

// Declares load_quad_NAME: elements `at` to `at + 3` of the row that starts at `row`. Those from
// `end` on repeat earlier ones, so that no branch keeps a thread's loads from overlapping.
#define QUADS(name)                                                                    \
    Bits4 load_quad_##name(uint row, uint at, uint end) {                              \
        if (ALIGNED) return load_bits4_##name(row + min(at, end - 4));                 \
        Bits4 quad;                                                                    \
        [[unroll]] for (uint n = 0; n < 4; ++n) {                                      \
            set_lane(quad, n, load_bits_##name(row + min(at + n, end - 1)));           \
        }                                                                              \
        return quad;                                                                   \
    }

// An index in the dtype of `indices`. A float64 is put together by hand, to need no device feature.
uvec2 index_bits(uint index) {
    if (kind_of(indices_DTYPE) != KIND_FLOAT || index == 0) return uvec2(index, 0);
    if (size_of(indices_DTYPE) < 8) return to_bits(indices_DTYPE, float(index));
    uint exponent = findMSB(index), fraction = index << (31 - exponent) << 1;
    return uvec2(fraction << 20, (1023 + exponent) << 20 | fraction >> 12);
}

void store_result(uint at, uvec2 bits, uint index) {
    if (HAS_VALUES) store_bits_values(values_offset + at, bits);
    if (HAS_INDICES) store_bits_indices(indices_offset + at, index_bits(first_index + index));
}

// Numbers the workgroup's threads so that each subgroup has consecutive ones.
uint local_index() {
#if SUBGROUPS
    return gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
#else
    return gl_LocalInvocationID.x;
#endif
}
