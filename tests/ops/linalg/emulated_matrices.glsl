// Cooperative matrices of any shape in plain GLSL, to stand in coopmat.glsl for those of a
// device. An operand remembers where it lies in `scratch`, and the lanes share a sum's elements.

const uint LANES = THREADS / SUBGROUP_COUNT, LANE_SUMS = FRAGMENT_M * FRAGMENT_N / LANES;

struct Operand {
    uint at, pitch;
    bool column_major;
};

struct Sums {
    float own[32];  // GLSL copies no array that a specialization constant sizes
};

Sums filled(float x) {
    Sums sums;
    for (uint n = 0; n < LANE_SUMS; ++n) sums.own[n] = x;
    return sums;
}

// The (column, row) of this lane's n-th sum.
uvec2 position_of(uint n) {
    uint index = n * LANES + gl_SubgroupInvocationID;
    return uvec2(index % FRAGMENT_N, index / FRAGMENT_N);
}

float half_of(Operand x, uint row, uint column) {
    uint line = x.column_major ? column : row, along = x.column_major ? row : column;
    uint word = scratch[x.at + line * x.pitch + along / 8][along % 8 / 2];
    return float_from_bits(a_DTYPE, word >> along % 2 * 16 & 0xFFFFu);
}

Sums multiply_add(Operand left, Operand right, Sums sums) {
    [[dont_unroll]] for (uint n = 0; n < LANE_SUMS; ++n) {
        uvec2 at = position_of(n);
        [[dont_unroll]] for (uint k = 0; k < FRAGMENT_K; ++k) {
            sums.own[n] += half_of(left, at.y, k) * half_of(right, k, at.x);
        }
    }
    return sums;
}

void store_sums(Sums sums, uint first, uint pitch) {
    for (uint n = 0; n < LANE_SUMS; ++n) {
        uvec2 at = position_of(n);
        scratch[first + at.y * pitch + at.x / 4][at.x % 4] = floatBitsToUint(sums.own[n]);
    }
}

#undef FragmentA
#undef FragmentB
#undef FragmentC
#define FragmentA Operand
#define FragmentB Operand
#define FragmentC Sums
#define coopMatLoad(x, memory, at, pitch, order) \
    x = Operand(at, pitch, order == gl_CooperativeMatrixLayoutColumnMajor)
#define coopMatStore(sums, memory, at, pitch, order) store_sums(sums, at, pitch)
#define coopMatMulAdd multiply_add
