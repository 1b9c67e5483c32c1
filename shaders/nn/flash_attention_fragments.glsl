// Flash attention on tensor cores, in `half_t`. A subgroup takes one fragment's rows of queries,
// and one of KEY_GROUPS shares of each block of keys. The groups meet only at the end.
//
// A fragment's layout is opaque, so the softmax is element-wise: a row's maximum is repeated in
// every column of a fragment, and its sum is kept column by column. The maximum is lazy. It is
// raised only when a score passes it by more than HEADROOM, so most blocks reduce no row.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define NARROW NATIVE
#define HALF_ARITHMETIC 1
#include "common.glsl"
#include "flash_attention.glsl"

layout(constant_id = 22) const uint KEY_GROUPS = 1;
layout(constant_id = 23) const bool QUERIES_IN_REGISTERS = true;
// One of the device's matrix shapes. N and K are multiples of 8, the halves in a vector.
layout(constant_id = 24) const uint FRAGMENT_M = 16;
layout(constant_id = 25) const uint FRAGMENT_N = 16;
layout(constant_id = 26) const uint FRAGMENT_K = 16;

#define FragmentA coopmat<half_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define FragmentB coopmat<half_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define FragmentC coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

const float HEADROOM = 8;  // a weight in float16 holds exp(11)

// The fragments across each of a subgroup's matrices.
const uint SUBGROUP_KEYS = KEYS / KEY_GROUPS;
const uint QUERY_FRAGS = (KEY_SIZE + FRAGMENT_K - 1) / FRAGMENT_K, SUM_FRAGS = COLUMNS / FRAGMENT_N;
const uint SCORE_FRAGS = SUBGROUP_KEYS / FRAGMENT_N, WEIGHT_FRAGS = SUBGROUP_KEYS / FRAGMENT_K;

// Sizes in `scratch` count 16-byte vectors. The odd pitches avoid bank conflicts between rows.
// The main loop has a block of keys, their values, and the queries unless registers hold them.
const uint KEY_WIDTH = QUERY_FRAGS * FRAGMENT_K / 8, KEY_PITCH = KEY_WIDTH | 1;
const uint VALUE_WIDTH = COLUMNS / 8, VALUE_PITCH = VALUE_WIDTH | 1;
const uint VALUES_START = KEYS * KEY_PITCH, VALUES_END = VALUES_START + KEYS * VALUE_PITCH;
const uint QUERIES_START = QUERIES_IN_REGISTERS ? 0 : VALUES_END;
const uint QUERIES_END = QUERIES_START + QUERIES * KEY_PITCH;
// After it, each key group stores its sums in strips of columns.
const uint GROUP_ROWS = KEY_GROUPS * QUERIES, FRAGMENT_WIDTH = FRAGMENT_N / 4;
const uint STRIP_FRAGS = larger_of(32 / FRAGMENT_N, 1), STRIP_WIDTH = STRIP_FRAGS * FRAGMENT_WIDTH;
const uint STRIP_PITCH = STRIP_WIDTH + 1, STRIP_END = GROUP_ROWS * STRIP_PITCH;
// Past those lies a fragment for each subgroup, whose rows are to be reduced.
const uint LOOP_END = QUERIES_IN_REGISTERS ? VALUES_END : QUERIES_END;
const uint ROWS_START = larger_of(STRIP_END, REDUCES_IN_SCRATCH ? LOOP_END : 0);
const uint ROWS_END = ROWS_START + GROUP_ROWS * FRAGMENT_WIDTH;

shared uvec4 scratch[larger_of(larger_of(VALUES_END, QUERIES_END), ROWS_END)];
shared float element_offsets[FRAGMENT_M * FRAGMENT_N], group_scales[GROUP_ROWS];
shared vec2 softmaxes[QUERIES];

const uint QUERY_LOADS = (QUERIES * KEY_WIDTH + THREADS - 1) / THREADS;
// Each is loaded a block ahead. Where registers are short, the values wait for the scores instead.
#define VALUES_AHEAD QUERIES_IN_REGISTERS
uvec4 next_keys[(KEYS * KEY_WIDTH + THREADS - 1) / THREADS];
uvec4 next_values[(KEYS * VALUE_WIDTH + THREADS - 1) / THREADS];

// This subgroup's first row in the tile, and among the rows of all key groups.
uint first_row, key_group, group_row;
FragmentA query_rows[QUERY_FRAGS], operands[WEIGHT_FRAGS];
FragmentC scores[SCORE_FRAGS], sums[SUM_FRAGS], row_max, row_sums;

#define FOR_ELEMENTS(e) [[unroll]] for (int e = 0; e < row_max.length(); ++e)

// The includer defines these, in the terms of its extension. The subgroup's keys start at `key`.
void add_mask(uint key);
void hide_unseen(uint key);
void share_maxima(FragmentC maxima);  // and after a barrier:
FragmentC row_maxima(FragmentC maxima);
void prepare_weights();  // before the first block
void make_operands();    // of the weights, which `scores` holds by then

// Each element of this fragment holds its own offset in a matrix of weights, which tells a lane the
// ones that it has. Loading it for each use keeps it out of the main loop's registers.
FragmentC load_offsets() {
    FragmentC fragment;
    coopMatLoad(fragment, element_offsets, 0, FRAGMENT_N, BY_ROWS);
    return fragment;
}

// An offset is the mantissa of a float, which is quicker to take out than to convert.
const uint BITS_OF_ONE = 0x3F800000, WEIGHT_PITCH = (SUBGROUP_KEYS / 8 | 1) * 8;

void share_offsets() {
    for (uint n = gl_LocalInvocationID.x; n < FRAGMENT_M * FRAGMENT_N; n += THREADS) {
        uint offset = n / FRAGMENT_N * WEIGHT_PITCH + n % FRAGMENT_N;
        element_offsets[n] = uintBitsToFloat(BITS_OF_ONE + offset);
    }
}

uint offset_in(float element) { return floatBitsToUint(element) - BITS_OF_ONE; }

uint row_of(float element) { return offset_in(element) / WEIGHT_PITCH; }

uint column_of(float element) { return offset_in(element) % WEIGHT_PITCH; }

void share_rows(FragmentC fragment) {
    uint at = ROWS_START + group_row * FRAGMENT_WIDTH;
    coopMatStore(fragment, scratch, at, FRAGMENT_WIDTH, BY_ROWS);
}

vec4 shared_row(uint row, uint vector) {
    return uintBitsToFloat(scratch[ROWS_START + row * FRAGMENT_WIDTH + vector]);
}

void prefetch_keys(uint key) {
    [[unroll]] for (uint n = 0; n < next_keys.length(); ++n) {
        uvec2 at = uvec2(0, key) + load_position(n, KEY_WIDTH);
        next_keys[n] = VECTOR_OF(k, tile.head, 8, at, KEY_SIZE, min(key + KEYS, tile.keys_end));
    }
}

void prefetch_values(uint key) {
    [[unroll]] for (uint n = 0; n < next_values.length(); ++n) {
        uvec2 at = uvec2(tile.first_column / 8, key) + load_position(n, VALUE_WIDTH);
        next_values[n] = VECTOR_OF(v, tile.head, 8, at, VALUE_SIZE, min(key + KEYS, tile.keys_end));
    }
}

// Stores a thread's n-th vector of a matrix.
void stage(uint n, uvec4 vector, uint start, uint rows, uint width) {
    uvec2 at = load_position(n, width);
    if (is_inside(n, rows, width)) scratch[start + at.y * (width | 1) + at.x] = vector;
}

uvec4 query_vector(uint n) {
    uvec2 at = load_position(n, KEY_WIDTH);
    return query_words(8, at.x, at.y);
}

FragmentA query_fragment(uint d) {
    FragmentA fragment;
    uint at = QUERIES_START + first_row * KEY_PITCH + d * FRAGMENT_K / 8;
    coopMatLoad(fragment, scratch, at, KEY_PITCH, BY_ROWS);
    return fragment;
}

void load_queries() {
    if (!QUERIES_IN_REGISTERS) {
        [[dont_unroll]] for (uint n = 0; n < QUERY_LOADS; ++n) {
            stage(n, query_vector(n), QUERIES_START, QUERIES, KEY_WIDTH);
        }
        barrier();
        return;
    }
    uvec4 vectors[QUERY_LOADS];
    [[unroll]] for (uint n = 0; n < QUERY_LOADS; ++n) vectors[n] = query_vector(n);
    [[unroll]] for (uint n = 0; n < QUERY_LOADS; ++n) stage(n, vectors[n], 0, QUERIES, KEY_WIDTH);
    barrier();
    [[unroll]] for (uint d = 0; d < QUERY_FRAGS; ++d) query_rows[d] = query_fragment(d);
    barrier();
}

void multiply_key_slice(uint d, FragmentA left) {
    [[unroll]] for (uint j = 0; j < SCORE_FRAGS; ++j) {
        FragmentB right;
        uint key = key_group * SUBGROUP_KEYS + j * FRAGMENT_N;
        coopMatLoad(right, scratch, key * KEY_PITCH + d * FRAGMENT_K / 8, KEY_PITCH, BY_COLUMNS);
        scores[j] = coopMatMulAdd(left, right, scores[j]);
    }
}

float with_mask(const in uint row, const in uint column, const in float score, const in uint key) {
    return score + mask_at(head_of(first_row + row), query_of(first_row + row), key + column);
}

float if_seen(const in uint row, const in uint column, const in float score, const in uint key) {
    return sees(query_of(first_row + row), key + column) ? score : UNSEEN;
}

void find_scores(uint key) {
    [[unroll]] for (uint j = 0; j < SCORE_FRAGS; ++j) scores[j] = FragmentC(0.0);
    if (QUERIES_IN_REGISTERS) {
        [[unroll]] for (uint d = 0; d < QUERY_FRAGS; ++d) multiply_key_slice(d, query_rows[d]);
    } else {
        [[dont_unroll]] for (uint d = 0; d < QUERY_FRAGS; ++d) {
            multiply_key_slice(d, query_fragment(d));
        }
    }
    [[unroll]] for (uint j = 0; j < SCORE_FRAGS; ++j) {
        FOR_ELEMENTS(e) scores[j][e] = scaled(scores[j][e]);
    }
    if (MASKED) add_mask(key);
    if (!sees_all(first_row, FRAGMENT_M, key, SUBGROUP_KEYS)) hide_unseen(key);
}

FragmentC largest_scores() {
    FragmentC maxima = row_max;
    [[unroll]] for (uint j = 0; j < SCORE_FRAGS; ++j) {
        FOR_ELEMENTS(e) maxima[e] = max(maxima[e], scores[j][e]);
    }
    return maxima;
}

bool passes_headroom(FragmentC maxima) {
    bool passes = false;
    FOR_ELEMENTS(e) passes = any(bvec2(passes, maxima[e] - row_max[e] > HEADROOM));
    return subgroupAny(passes);
}

// The sums are multiplied even by 1: a branch around them would make the compiler keep two copies.
void rescale_sums(FragmentC maxima, bool raises_max) {
    FragmentC rescale = FragmentC(1.0);
    if (raises_max) {
        FragmentC new_max = row_maxima(maxima);
        FOR_ELEMENTS(e) rescale[e] = weight_of(row_max[e], new_max[e]);
        row_max = new_max;
    }
    row_sums = row_sums * rescale;
    [[unroll]] for (uint j = 0; j < SUM_FRAGS; ++j) sums[j] = sums[j] * rescale;
}

void multiply_values() {
    make_operands();
    [[unroll]] for (uint d = 0; d < WEIGHT_FRAGS; ++d) {
        uint row = VALUES_START + (key_group * SUBGROUP_KEYS + d * FRAGMENT_K) * VALUE_PITCH;
        [[unroll]] for (uint j = 0; j < SUM_FRAGS; ++j) {
            FragmentB right;
            coopMatLoad(right, scratch, row + j * FRAGMENT_N / 8, VALUE_PITCH, BY_ROWS);
            sums[j] = coopMatMulAdd(operands[d], right, sums[j]);
        }
    }
}

void add_weighted_values() {
    [[unroll]] for (uint j = 0; j < SCORE_FRAGS; ++j) {
        FOR_ELEMENTS(e) scores[j][e] = weight_of(scores[j][e], row_max[e]);
        row_sums = row_sums + scores[j];
    }
    multiply_values();
#if WEIGHT_PIECES == 2
    [[unroll]] for (uint j = 0; j < SCORE_FRAGS; ++j) {
        FOR_ELEMENTS(e) scores[j][e] -= float(half_t(scores[j][e]));
    }
    multiply_values();
#endif
}

// The keys and the values take turns, so that each barrier both publishes one and frees the other.
void add_block(uint key) {
    [[unroll]] for (uint n = 0; n < next_keys.length(); ++n) {
        stage(n, next_keys[n], 0, KEYS, KEY_WIDTH);
    }
    prefetch_keys(key + KEYS);
    barrier();
    find_scores(key + key_group * SUBGROUP_KEYS);
    if (!VALUES_AHEAD) prefetch_values(key);
    FragmentC maxima = largest_scores();
    bool raises_max = passes_headroom(maxima);
    if (raises_max) share_maxima(maxima);

    [[unroll]] for (uint n = 0; n < next_values.length(); ++n) {
        stage(n, next_values[n], VALUES_START, KEYS, VALUE_WIDTH);
    }
    if (VALUES_AHEAD) prefetch_values(key + KEYS);
    barrier();
    rescale_sums(maxima, raises_max);
    add_weighted_values();
}

#include "flash_attention_store.glsl"

void main() {
    if (!find_tile()) return;
    first_row = gl_SubgroupID / KEY_GROUPS * FRAGMENT_M;
    key_group = gl_SubgroupID % KEY_GROUPS;
    group_row = key_group * QUERIES + first_row;
    prefetch_keys(tile.keys_begin);
    if (VALUES_AHEAD) prefetch_values(tile.keys_begin);
    share_offsets();
    load_queries();
    prepare_weights();

    row_max = FragmentC(LOWEST);
    row_sums = FragmentC(0.0);
    [[unroll]] for (uint j = 0; j < SUM_FRAGS; ++j) sums[j] = FragmentC(0.0);
    [[dont_unroll]] for (uint key = tile.keys_begin; key < tile.keys_end; key += KEYS) {
        add_block(key);
    }
    store_sums();
}
