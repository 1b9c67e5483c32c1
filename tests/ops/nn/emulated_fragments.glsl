// Cooperative matrices of 8 rows in plain GLSL, to stand in flash_attention_coopmat.comp for those
// of a device. Each of 8 lanes holds one row, and a right operand remembers its place in `scratch`.
// The test defines N and K, since GLSL copies no array that a specialization constant sizes.

#undef FragmentA
#undef FragmentB
#undef FragmentC
#define FragmentA float[K]
#define FragmentC float[N]

struct FragmentB {
    uint at, pitch;
    int order;
};

#define LANE gl_SubgroupInvocationID
#define EACH(n, count) [[dont_unroll]] for (uint n = 0; n < count; ++n)

FragmentC filled(float x) {
    FragmentC fragment;
    EACH(n, N) fragment[n] = x;
    return fragment;
}

FragmentC sum_of(FragmentC a, FragmentC b) {
    EACH(n, N) a[n] += b[n];
    return a;
}

FragmentC product_of(FragmentC a, FragmentC b) {
    EACH(n, N) a[n] *= b[n];
    return a;
}

float half_at(uint row, uint column) {
    return unpackHalf2x16(scratch[row + column / 8][column % 8 / 2])[column % 2];
}

void load_scratch(out FragmentA a, uint at, uint pitch, int order) {
    EACH(d, K) a[d] = half_at(at + LANE * pitch, d);
}

void load_scratch(out FragmentB b, uint at, uint pitch, int order) {
    b = FragmentB(at, pitch, order);
}

FragmentC multiply_add(FragmentA a, FragmentB b, FragmentC c) {
    EACH(n, N) EACH(d, K) {
        uvec2 at = b.order == BY_ROWS ? uvec2(n, d) : uvec2(d, n);
        c[n] += a[d] * half_at(b.at + at.y * b.pitch, at.x);
    }
    return c;
}

void store_scratch(FragmentC c, uint at, uint pitch) {
    EACH(n, N) scratch[at + LANE * pitch + n / 4][n % 4] = floatBitsToUint(c[n]);
}

#define load_weights(a, at, pitch, order) EACH(n, K) a[n] = weights[at + LANE * pitch + n]
#define load_element_offsets(c, at, pitch, order) \
    EACH(n, N) c[n] = element_offsets[LANE * pitch + n]
#define coopMatLoad(x, memory, at, pitch, order) load_##memory(x, at, pitch, order)
#define coopMatStore(c, memory, at, pitch, order) store_scratch(c, at, pitch)
#define coopMatMulAdd multiply_add
