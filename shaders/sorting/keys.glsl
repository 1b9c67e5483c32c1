// Order-preserving integer keys, and (key, index) pairs. Before it includes this file, a shader
// declares the input `x` and these push constants:
//
//   flip          all ones where smaller is better, else zero
//   nan_key       all ones where NaN is best, zero where it is worst

layout(constant_id = 12) const bool VECTORIZED = false;  // every row divides into aligned vec4s

const uint BYTES = size_of(x_DTYPE);
const bool IS_64_BIT = BYTES == 8;
const uint SIGN = 0x80000000u;

// A key is an unsigned number, high word first, that is larger for a better element. Only 64-bit
// dtypes use the low word. Being integers, keys keep denormals apart on every device.
const uvec2 WORST_KEY = uvec2(0);

bool exceeds(uvec2 a, uvec2 b) { return IS_64_BIT && a.x == b.x ? a.y > b.y : a.x > b.x; }

uvec2 key_of(uvec2 bits) {
    uvec2 key = IS_64_BIT ? bits.yx : uvec2(bits.x << (32 - 8 * min(BYTES, 4u)), 0);
    bool is_nan = false;
    if (kind_of(x_DTYPE) == KIND_SIGNED) key.x ^= SIGN;
    if (kind_of(x_DTYPE) == KIND_FLOAT) {
        const uint infinity = IS_64_BIT ? 0x7FF00000u
                              : x_DTYPE == FLOAT16_DTYPE ? 0x7C000000u : 0x7F800000u;
        is_nan = exceeds(uvec2(key.x & ~SIGN, key.y), uvec2(infinity, 0));
        // Radix sorts usually invert a negative float's bits. Negating gives -0.0 the key of 0.0.
        key = key.x < SIGN ? uvec2(key.x | SIGN, key.y) : -key - uvec2(key.y != 0, 0);
    }
    key = is_nan ? uvec2(nan_key) : key ^ flip;
    return uvec2(key.x, IS_64_BIT ? key.y : 0);
}

// Pairs never tie: of two equal keys, the lower index comes first.
struct Pair {
    uvec2 key;
    uint index;
};

bool precedes(Pair a, Pair b) {
    return a.key == b.key ? a.index < b.index : exceeds(a.key, b.key);
}

void set_component(inout Bits4 vector, uint component, uvec2 bits) {
    vector.low[component] = bits.x;
    vector.high[component] = bits.y;
}

// Declares load_vec4_NAME: four elements of the row that starts at `row`, from `at` on and `step`
// apart, which is 1 if VECTORIZED. Addresses are clamped to `end` instead of tested, since a branch
// would keep a thread's loads from overlapping.
#define DECLARE_LOAD_VEC4(name)                                                            \
    Bits4 load_vec4_##name(uint row, uint at, uint step, uint end) {                       \
        if (VECTORIZED) return load_bits4_##name(row + min(at, end - 4));                  \
        Bits4 vector;                                                                      \
        [[unroll]] for (uint n = 0; n < 4; ++n) {                                          \
            set_component(vector, n, load_bits_##name(row + min(at + n * step, end - 1))); \
        }                                                                                  \
        return vector;                                                                     \
    }
