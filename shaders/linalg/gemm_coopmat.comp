// float16 GEMM on tensor cores, through VK_KHR_cooperative_matrix. K slices are double-buffered as
// in gemm_tiled.comp, and each subgroup accumulates its part of the tile in float32 fragments.
//
// In the QUANTIZED variant `b` is packed, and is decoded on its way into shared memory.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_KHR_cooperative_matrix
#pragma variants QUANTIZED 0 1
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define NARROW NATIVE
#define HALF_ARITHMETIC 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 1) const uint ROWS = 64;
layout(constant_id = 2) const uint COLUMNS = 64;
layout(constant_id = 3) const uint TILE_K = 32;
layout(constant_id = 4) const uint SUBGROUP_ROWS = 32;
layout(constant_id = 5) const uint SUBGROUP_COLUMNS = 32;
// One of the device's matrix shapes. N and K are multiples of 8, the halves in a vector.
layout(constant_id = 6) const uint FRAGMENT_M = 16;
layout(constant_id = 7) const uint FRAGMENT_N = 16;
layout(constant_id = 8) const uint FRAGMENT_K = 16;
#include "gemm.glsl"
#if QUANTIZED
#include "quantized.glsl"
#endif

#define FragmentA coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define FragmentB coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define FragmentC coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

// Sizes in shared memory count 16-byte vectors. The odd pitches avoid bank conflicts between rows.
const uint A_WIDTH = TILE_K / 8, A_PITCH = A_WIDTH + 1, A_SIZE = ROWS * A_PITCH;
#if QUANTIZED  // its slice is column-major, as the weights are
const uint B_WIDTH = TILE_K / 8, B_PITCH = B_WIDTH + 1, B_SIZE = COLUMNS * B_PITCH;
#else
const uint B_WIDTH = COLUMNS / 8, B_PITCH = B_WIDTH + 1, B_SIZE = TILE_K * B_PITCH;
#endif
const uint SLICE_SIZE = A_SIZE + B_SIZE, A_LOADS = ROWS * A_WIDTH / THREADS;
const uint FRAGS_M = SUBGROUP_ROWS / FRAGMENT_M, FRAGS_N = SUBGROUP_COLUMNS / FRAGMENT_N;
const uint SUBGROUPS_N = COLUMNS / SUBGROUP_COLUMNS;
const uint SUBGROUP_COUNT = ROWS / SUBGROUP_ROWS * SUBGROUPS_N;
const uint STRIP_WIDTH = SUBGROUP_COLUMNS / 4, STRIP_PITCH = STRIP_WIDTH + 1;
const uint STRIP_SIZE = FRAGMENT_M * STRIP_PITCH;
const uint STRIP_VECTORS = FRAGMENT_M * STRIP_WIDTH * SUBGROUP_COUNT / THREADS;

// Two K slices in the main loop. After it, a strip (one row of fragments) for each subgroup.
shared uvec4 scratch[2 * SLICE_SIZE > SUBGROUP_COUNT * STRIP_SIZE ? 2 * SLICE_SIZE
                                                                  : SUBGROUP_COUNT * STRIP_SIZE];

Row rows[A_LOADS];
uvec4 a_next[A_LOADS];
FragmentC sums[FRAGS_M * FRAGS_N];

#include "staging.glsl"

uvec4 pack_halves(vec4 low, vec4 high) {
    return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy),
                 packHalf2x16(high.zw));
}

uvec4 half8_of_a(Row row, uint k) {
    uint at;
    if (!VECTORIZED_A) return pack_halves(vec4_of_a(row, k), vec4_of_a(row, k + 4));
    return locate_a(row, k, at) ? load_vector_a(16, at / 8) : uvec4(0);
}

#if QUANTIZED
const uint B_CHUNKS = TILE_K / CHUNK, B_LOADS = COLUMNS * B_CHUNKS / THREADS;
Chunk b_next[B_LOADS];

void prefetch_b(uint load, uint k) {
    uvec2 at = load_position(load, B_CHUNKS);
    b_next[load] = load_chunk(tile.column + at.y, k + at.x * CHUNK);
}

void stage_b(uint load, uint start) {
    uvec2 at = load_position(load, B_CHUNKS);
    Chunk chunk = b_next[load];
    [[unroll]] for (uint i = 0; i < CHUNK; i += 8) {
        mat2x4 octet = unscaled_octet(chunk, i) * chunk_scale(chunk);
        vec4 low = octet[0], high = octet[1];
        // Unlike packHalf2x16, these conversions round to the nearest.
        scratch[start + at.y * B_PITCH + (at.x * CHUNK + i) / 8] =
            uvec4(packFloat2x16(f16vec2(low.xy)), packFloat2x16(f16vec2(low.zw)),
                  packFloat2x16(f16vec2(high.xy)), packFloat2x16(f16vec2(high.zw)));
    }
}

void load_fragment_b(out FragmentB fragment, uint start, uint k, uint n) {
    coopMatLoad(fragment, scratch, start + n * B_PITCH + k / 8, B_PITCH,
                gl_CooperativeMatrixLayoutColumnMajor);
}
#else
const uint B_LOADS = TILE_K * B_WIDTH / THREADS;
uvec4 b_next[B_LOADS];

uvec4 half8_of_b(uint k, uint n) {
    uint at;
    if (!VECTORIZED_B) return pack_halves(vec4_of_b(k, n), vec4_of_b(k, n + 4));
    return locate_b(k, n, 8, at) ? load_vector_b(16, at / 8) : uvec4(0);
}

void prefetch_b(uint load, uint k) {
    uvec2 at = load_position(load, B_WIDTH);
    b_next[load] = half8_of_b(k + at.y, tile.column + at.x * 8);
}

void stage_b(uint load, uint start) {
    uvec2 at = load_position(load, B_WIDTH);
    scratch[start + at.y * B_PITCH + at.x] = b_next[load];
}

void load_fragment_b(out FragmentB fragment, uint start, uint k, uint n) {
    coopMatLoad(fragment, scratch, start + k * B_PITCH + n / 8, B_PITCH,
                gl_CooperativeMatrixLayoutRowMajor);
}
#endif

void prefetch(uint k) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        a_next[load] = half8_of_a(rows[load], k + load_position(load, A_WIDTH).x * 8);
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) prefetch_b(load, k);
}

void stage_slice(uint slice) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        uvec2 at = load_position(load, A_WIDTH);
        scratch[slice + at.y * A_PITCH + at.x] = a_next[load];
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) stage_b(load, slice + A_SIZE);
}

void multiply_slice(uint slice, uvec2 corner) {
    [[unroll]] for (uint k = 0; k < TILE_K; k += FRAGMENT_K) {
        FragmentB right[FRAGS_N];
        [[unroll]] for (uint j = 0; j < FRAGS_N; ++j) {
            load_fragment_b(right[j], slice + A_SIZE, k, corner.x + j * FRAGMENT_N);
        }
        [[unroll]] for (uint i = 0; i < FRAGS_M; ++i) {
            FragmentA left;
            uint at = slice + (corner.y + i * FRAGMENT_M) * A_PITCH + k / 8;
            coopMatLoad(left, scratch, at, A_PITCH, gl_CooperativeMatrixLayoutRowMajor);
            [[unroll]] for (uint j = 0; j < FRAGS_N; ++j) {
                sums[i * FRAGS_N + j] = coopMatMulAdd(left, right[j], sums[i * FRAGS_N + j]);
            }
        }
    }
}

// A fragment's layout is opaque, so each row of them passes through shared memory to the epilogue.
void store_strip(uint i, uvec2 corner) {
    uint strip = gl_SubgroupID * STRIP_SIZE;
    // Indexing `sums` by i would move them all out of registers.
    [[unroll]] for (uint n = 0; n < FRAGS_M * FRAGS_N; ++n) {
        if (n / FRAGS_N != i) continue;
        coopMatStore(sums[n], scratch, strip + n % FRAGS_N * FRAGMENT_N / 4, STRIP_PITCH,
                     gl_CooperativeMatrixLayoutRowMajor);
    }
    subgroupBarrier();
    const uint sweep = THREADS / SUBGROUP_COUNT / STRIP_WIDTH;
    uvec2 first = uvec2(gl_SubgroupInvocationID % STRIP_WIDTH,
                        gl_SubgroupInvocationID / STRIP_WIDTH);
    uint m = tile.row + corner.y + i * FRAGMENT_M + first.y;
    uint n = tile.column + corner.x + first.x * 4;
    vec4 vectors[STRIP_VECTORS];
    [[unroll]] for (uint q = 0; q < STRIP_VECTORS; ++q) {
        uvec4 bits = scratch[strip + (first.y + q * sweep) * STRIP_PITCH + first.x];
        vectors[q] = apply_epilogue(m + q * sweep, n, uintBitsToFloat(bits));
    }
    [[unroll]] for (uint q = 0; q < STRIP_VECTORS; ++q) store_vec4(m + q * sweep, n, vectors[q]);
    subgroupBarrier();
}

void main() {
    if (!find_tile(ROWS, COLUMNS)) return;
    uvec2 corner = uvec2(gl_SubgroupID % SUBGROUPS_N * SUBGROUP_COLUMNS,
                         gl_SubgroupID / SUBGROUPS_N * SUBGROUP_ROWS);
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        rows[load] = row_of_a(tile.row + load_position(load, A_WIDTH).y);
    }
    [[unroll]] for (uint n = 0; n < FRAGS_M * FRAGS_N; ++n) sums[n] = FragmentC(0.0);

    prefetch(tile.k_begin);
    uint slice = 0;
    [[dont_unroll]] for (uint k = tile.k_begin; k < tile.k_end; k += TILE_K) {
        stage_slice(slice);
        barrier();
        prefetch(k + TILE_K);
        multiply_slice(slice, corner);
        slice = SLICE_SIZE - slice;
    }

    barrier();
    [[dont_unroll]] for (uint i = 0; i < FRAGS_M; ++i) store_strip(i, corner);
}
