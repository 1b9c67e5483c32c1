// Makes `b` of gemm.glsl a matrix of packed weights, which stands for (level - zero point) * scale.
//
// Each of its N columns is a run of whole blocks along K. A block has BLOCK_SIZE levels of BITS
// bits, the first in the lowest bits, and one scale and zero point.

layout(constant_id = 10) const uint BITS = 4;
layout(constant_id = 11) const uint BLOCK_SIZE = 32;
layout(constant_id = 12) const uint ENCODING = 0;
layout(constant_id = 13) const uint CHUNK = 16;  // the levels in one load; it divides BLOCK_SIZE

// What `zero_points` holds: nothing, as they are all the middle level; levels, packed as the
// weights are; floats; or a table of the 16 numbers that levels stand for. Weights with such a
// codebook have the first level of a byte in its high bits, as bitsandbytes stores them.
const uint SYMMETRIC = 0, PACKED_ZERO_POINTS = 1, FLOAT_ZERO_POINTS = 2, CODEBOOK = 3;
const uint LEVEL_MASK = (1 << BITS) - 1;

INPUT(6, scales)
INPUT(7, zero_points)

// Bits as they lie in memory. Converting any would make a prefetch wait for its own loads.
struct Chunk {
    uvec4 words;
    uint scale, zero_point, block;
};

// Declares `Chunk name(n, k)`, which loads column n from k on. Both are clamped to the matrix.
#define CHUNK_LOADER(name, weights, scales, zero_points)                                     \
    Chunk name(uint n, uint k) {                                                             \
        n = min(n, N - 1);                                                                   \
        k = min(k, K - 1);                                                                   \
        uint blocks = ceil_div(K, BLOCK_SIZE), block = k / BLOCK_SIZE;                       \
        uint at = n * blocks * (BLOCK_SIZE / CHUNK) + k / CHUNK;                             \
        Chunk chunk = Chunk(load_vector_##weights(CHUNK * BITS / 8, at),                     \
                            load_bits_##scales(n * blocks + block).x, 0, block);             \
        if (ENCODING == FLOAT_ZERO_POINTS) {                                                 \
            chunk.zero_point = load_bits_##zero_points(n * blocks + block).x;                \
        } else if (ENCODING == PACKED_ZERO_POINTS) {                                         \
            uint byte = n * ceil_div(blocks * BITS, 8) + block * BITS / 8;                   \
            chunk.zero_point = load_bits_##zero_points(byte).x;                              \
        }                                                                                    \
        return chunk;                                                                        \
    }
CHUNK_LOADER(load_chunk, b, scales, zero_points)

float chunk_scale(Chunk chunk) { return from_bits(scales_DTYPE, uvec2(chunk.scale, 0)); }

float chunk_zero_point(Chunk chunk) {
    if (ENCODING == SYMMETRIC) return 1 << BITS - 1;
    if (ENCODING == FLOAT_ZERO_POINTS) return from_bits(zero_points_DTYPE, uvec2(chunk.zero_point));
    return chunk.zero_point >> chunk.block * BITS % 8 & LEVEL_MASK;
}

// Weight i of a chunk, before its scale. i is a constant.
//
// GPUs convert integers to floats slowly. So the level stays where it is in its half of the word,
// and gets the exponent at which its lowest bit counts 1. That float is exactly `base` + level.
float unscaled_weight(Chunk chunk, float zero_point, uint i) {
    uint bit = (ENCODING == CODEBOOK ? i ^ 1 : i) * BITS, shift = bit % 16;
    uint bits = chunk.words[bit / 32] >> (bit & 16) & LEVEL_MASK << shift;
    if (ENCODING == CODEBOOK) return load_zero_points(bits >> shift);
    uint exponent = 127 + 23 - shift << 23;
    // The grid is one deep. A factor that the compiler can't know keeps this in a register, and so
    // the AND and the OR become one instruction.
    precise float biased = uintBitsToFloat(bits | exponent * gl_NumWorkGroups.z);
    precise float base = uintBitsToFloat(exponent);
    precise float weight =
        ENCODING == FLOAT_ZERO_POINTS ? biased - base - zero_point : biased - (base + zero_point);
    return weight;
}

// Weights `first` to `first` + 7.
mat2x4 unscaled_octet(Chunk chunk, uint first) {
    float zero_point = chunk_zero_point(chunk);
    mat2x4 octet;
    [[unroll]] for (uint i = 0; i < 8; ++i) {
        octet[i / 4][i % 4] = unscaled_weight(chunk, zero_point, first + i);
    }
    return octet;
}
