// INPUT(binding, x), OUTPUT(binding, x) and INOUT(binding, x) declare a tensor of any dtype:
//
//   x_DTYPE                           its dtype, which the plan fills in
//   load_x(i), store_x(i, v)          element i, as a `value`
//   load4_x(i), store4_x(i, v)        elements i to i + 3 in one access; i is a multiple of 4
//   load_bits_x(i), store_bits_x      the same with no conversion; load_bits4_x, store_bits4_x
//   load_vector_x(bytes, i)           the i-th vector of 1, 2, 4, 8 or 16 bytes; store_vector_x
//   x[]                               its 32-bit words, for atomics
//
// A tensor's buffer blocks alias one binding. Specialization IDs from 96 up are reserved.

#define READ_WRITE
#define BLOCK(number, access, type, array) \
    layout(binding = number) access buffer array##_block { type array[]; };

#if NARROW == NATIVE
#define NARROW_BLOCKS(number, access, x) \
    BLOCK(number, access, uint8_t, x##_by1) BLOCK(number, access, uint16_t, x##_by2)
#define LOAD_NARROW(x)                                       \
    if (bytes == 1) return uvec4(uint(x##_by1[i]), 0, 0, 0); \
    if (bytes == 2) return uvec4(uint(x##_by2[i]), 0, 0, 0);
#define STORE_NARROW(x)                             \
    if (bytes == 1) x##_by1[i] = uint8_t(words[0]); \
    if (bytes == 2) x##_by2[i] = uint16_t(words[0]);
#elif NARROW == PACKED
// Other threads may be storing a word's other fields, so a store changes its own atomically.
#define NARROW_BLOCKS(number, access, x)
#define LOAD_NARROW(x) \
    if (bytes < 4) return uvec4(load_word_##x(i * bytes / 4) >> FIELD_SHIFT & FIELD_MASK, 0, 0, 0);
#define STORE_NARROW(x)                                                              \
    if (bytes < 4) {                                                                 \
        atomicAnd(x##_atomic[i * bytes / 4], ~(FIELD_MASK << FIELD_SHIFT));          \
        atomicOr(x##_atomic[i * bytes / 4], (words[0] & FIELD_MASK) << FIELD_SHIFT); \
    }
#define FIELD_SHIFT (i * bytes % 4 * 8)
#define FIELD_MASK (bytes == 1 ? 0xFFu : 0xFFFFu)
#else
#define NARROW_BLOCKS(number, access, x)
#define LOAD_NARROW(x)
#define STORE_NARROW(x)
#endif

#if NARROW == PACKED
#define PLAIN_WORDS(x) uint load_word_##x(uint i) { return x[i]; }
#define ATOMIC_WORDS(number, x)                 \
    BLOCK(number, READ_WRITE, uint, x##_atomic) \
    uint load_word_##x(uint i) { return atomicOr(x##_atomic[i], 0); }
#else
#define PLAIN_WORDS(x)
#define ATOMIC_WORDS(number, x)
#endif

#define BLOCKS(number, access, x)                                                  \
    layout(constant_id = 100 + number) const uint x##_DTYPE = KIND_FLOAT << 8 | 4; \
    BLOCK(number, access, uint, x)                                                 \
    BLOCK(number, access, uvec2, x##_by8)                                          \
    BLOCK(number, access, uvec4, x##_by16)                                         \
    NARROW_BLOCKS(number, access, x)

#define LOADS(x)                                                                           \
    uvec4 load_vector_##x(uint bytes, uint i) {                                            \
        LOAD_NARROW(x)                                                                     \
        if (bytes == 8) return uvec4(x##_by8[i], 0, 0);                                    \
        if (bytes == 16) return x##_by16[i];                                               \
        return uvec4(x[i], 0, 0, 0);                                                       \
    }                                                                                      \
    uvec2 load_bits_##x(uint i) { return load_vector_##x(size_of(x##_DTYPE), i).xy; }      \
    Bits4 load_bits4_##x(uint i) {                                                         \
        if (size_of(x##_DTYPE) == 1) return Bits4(split_bytes(x[i / 4]), uvec4(0));        \
        if (size_of(x##_DTYPE) == 2) return Bits4(split_halves(x##_by8[i / 4]), uvec4(0)); \
        if (size_of(x##_DTYPE) == 4) return Bits4(x##_by16[i / 4], uvec4(0));              \
        return split_doubles(x##_by16[i / 2], x##_by16[i / 2 + 1]);                        \
    }                                                                                      \
    value load_##x(uint i) { return from_bits(x##_DTYPE, load_bits_##x(i)); }              \
    value4 load4_##x(uint i) { return from_bits(x##_DTYPE, load_bits4_##x(i)); }

#define STORES(x)                                                                             \
    void store_vector_##x(uint bytes, uint i, uvec4 words) {                                  \
        STORE_NARROW(x)                                                                       \
        if (bytes == 4) x[i] = words[0];                                                      \
        if (bytes == 8) x##_by8[i] = words.xy;                                                \
        if (bytes == 16) x##_by16[i] = words;                                                 \
    }                                                                                         \
    void store_bits_##x(uint i, uvec2 bits) {                                                 \
        store_vector_##x(size_of(x##_DTYPE), i, uvec4(bits, 0, 0));                           \
    }                                                                                         \
    void store_bits4_##x(uint i, Bits4 bits) {                                                \
        if (size_of(x##_DTYPE) == 1) x[i / 4] = join_bytes(bits.low);                         \
        if (size_of(x##_DTYPE) == 2) x##_by8[i / 4] = join_halves(bits.low);                  \
        if (size_of(x##_DTYPE) == 4) x##_by16[i / 4] = bits.low;                              \
        if (size_of(x##_DTYPE) == 8) {                                                        \
            x##_by16[i / 2] = uvec4(bits_at(bits, 0), bits_at(bits, 1));                      \
            x##_by16[i / 2 + 1] = uvec4(bits_at(bits, 2), bits_at(bits, 3));                  \
        }                                                                                     \
    }                                                                                         \
    void store_##x(uint i, value element) { store_bits_##x(i, to_bits(x##_DTYPE, element)); } \
    void store4_##x(uint i, value4 elements) { store_bits4_##x(i, to_bits(x##_DTYPE, elements)); }

#define INPUT(number, x) BLOCKS(number, readonly, x) PLAIN_WORDS(x) LOADS(x)
#define OUTPUT(number, x) BLOCKS(number, writeonly, x) ATOMIC_WORDS(number, x) STORES(x)
#define INOUT(number, x) BLOCKS(number, READ_WRITE, x) ATOMIC_WORDS(number, x) LOADS(x) STORES(x)

// Declares report_fault(), after which the next wait raises the dispatch's `fault` message.
#define FAULTS(number)                                  \
    layout(constant_id = 99) const uint FAULT_CODE = 0; \
    BLOCK(number, writeonly, uint, fault)               \
    void report_fault() { fault[0] = FAULT_CODE; }
