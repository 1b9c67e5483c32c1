// GEMM on tensor cores, through VK_KHR_cooperative_matrix, for operands of type `half_t`. K slices
// pass through shared memory as in gemm_tiled.comp, and each subgroup accumulates its part of the
// tile in float32 fragments.
//
// With QUANTIZED, `b` is packed, and is decoded on its way into shared memory.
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
// One of the device's matrix shapes. All three are multiples of 8, the halves in a vector.
layout(constant_id = 6) const uint FRAGMENT_M = 16;
layout(constant_id = 7) const uint FRAGMENT_N = 16;
layout(constant_id = 8) const uint FRAGMENT_K = 16;
// A second buffer saves a barrier for each slice, and takes room that a longer slice could have.
layout(constant_id = 9) const uint BUFFERS = 2;
// Whether a subgroup's only strip has its epilogue's inputs loaded before the main loop.
layout(constant_id = 18) const bool EARLY_EPILOGUE = false;
#include "gemm.glsl"
#if QUANTIZED
#include "quantized.glsl"
#endif

#define FragmentA coopmat<half_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define FragmentB coopmat<half_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define FragmentC coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

// Sizes in shared memory count 16-byte vectors. The odd pitches avoid bank conflicts between rows.
// A slice has the layout of its operand, and packed weights are column-major.
const bool B_ALONG_K = COLUMN_MAJOR_B || QUANTIZED == 1;
const uint A_PITCH = (COLUMN_MAJOR_A ? ROWS : TILE_K) / 8 + 1;
const uint B_PITCH = (B_ALONG_K ? TILE_K : COLUMNS) / 8 + 1;
const uint A_SIZE = (COLUMN_MAJOR_A ? TILE_K : ROWS) * A_PITCH;
const uint B_SIZE = (B_ALONG_K ? COLUMNS : TILE_K) * B_PITCH;
const uint SLICE_SIZE = A_SIZE + B_SIZE, A_LOADS = ROWS * TILE_K / 8 / THREADS;
const uint FRAGS_M = SUBGROUP_ROWS / FRAGMENT_M, FRAGS_N = SUBGROUP_COLUMNS / FRAGMENT_N;
const uint SUBGROUPS_N = COLUMNS / SUBGROUP_COLUMNS;
const uint SUBGROUP_COUNT = ROWS / SUBGROUP_ROWS * SUBGROUPS_N;
const uint STRIP_WIDTH = SUBGROUP_COLUMNS / 4, STRIP_PITCH = STRIP_WIDTH + 1;
const uint STRIP_SIZE = FRAGMENT_M * STRIP_PITCH;
const uint STRIP_VECTORS = FRAGMENT_M * STRIP_WIDTH * SUBGROUP_COUNT / THREADS;

// K slices in the main loop. After it, a strip (one row of fragments) for each subgroup.
const uint SLICES_SIZE = BUFFERS * SLICE_SIZE, STRIPS_SIZE = SUBGROUP_COUNT * STRIP_SIZE;
shared uvec4 scratch[SLICES_SIZE > STRIPS_SIZE ? SLICES_SIZE : STRIPS_SIZE];

Row rows[A_LOADS];
uvec4 a_next[A_LOADS];
FragmentC sums[FRAGS_M * FRAGS_N];
EpilogueInputs strip_inputs[STRIP_VECTORS];

#include "staging.glsl"

uvec2 a_position(uint load) { return vector_position(load, 8, ROWS, !COLUMN_MAJOR_A); }

// Of the vector at (row of `a` or column of `b`, k), in a slice.
uint slice_index(uvec2 position, uint pitch, bool along_k) {
    return along_k ? position.x * pitch + position.y / 8 : position.y * pitch + position.x / 8;
}

uvec4 packed(uint halves[8]) {
    return uvec4(halves[0], halves[2], halves[4], halves[6]) |
           uvec4(halves[1], halves[3], halves[5], halves[7]) << 16;
}

uvec4 half8_of_a(Row row, uint k) {
    uint at, halves[8];
    if (VECTORIZED_A) return locate_a(row, k, at) ? load_vector_a(16, at / 8) : uvec4(0);
    [[unroll]] for (uint i = 0; i < 8; ++i) {
        halves[i] = locate_a(row, k + i, at) ? load_bits_a(at).x : 0;
    }
    return packed(halves);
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
#else
const uint B_LOADS = COLUMNS * TILE_K / 8 / THREADS;
uvec4 b_next[B_LOADS];

uvec2 b_position(uint load) { return vector_position(load, 8, COLUMNS, COLUMN_MAJOR_B); }

uvec4 half8_of_b(uint k, uint n) {
    uint at, halves[8];
    if (VECTORIZED_B) return locate_b(k, n, at) ? load_vector_b(16, at / 8) : uvec4(0);
    [[unroll]] for (uint i = 0; i < 8; ++i) {
        bool is_there = COLUMN_MAJOR_B ? locate_b(k + i, n, at) : locate_b(k, n + i, at);
        halves[i] = is_there ? load_bits_b(at).x : 0;
    }
    return packed(halves);
}

void prefetch_b(uint load, uint k) {
    uvec2 at = b_position(load);
    b_next[load] = half8_of_b(k + at.y, tile.column + at.x);
}

void stage_b(uint load, uint start) {
    scratch[start + slice_index(b_position(load), B_PITCH, B_ALONG_K)] = b_next[load];
}
#endif

void prefetch(uint k) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        a_next[load] = half8_of_a(rows[load], k + a_position(load).y);
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) prefetch_b(load, k);
}

void stage_slice(uint slice) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        scratch[slice + slice_index(a_position(load), A_PITCH, !COLUMN_MAJOR_A)] = a_next[load];
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) stage_b(load, slice + A_SIZE);
}

// A load takes its layout only as a literal.
#define load_fragment(fragment, at, pitch, column_major)                                  \
    if (column_major) {                                                                   \
        coopMatLoad(fragment, scratch, at, pitch, gl_CooperativeMatrixLayoutColumnMajor); \
    } else {                                                                              \
        coopMatLoad(fragment, scratch, at, pitch, gl_CooperativeMatrixLayoutRowMajor);    \
    }

void multiply_slice(uint slice, uvec2 corner) {
    [[unroll]] for (uint k = 0; k < TILE_K; k += FRAGMENT_K) {
        FragmentB right[FRAGS_N];
        [[unroll]] for (uint j = 0; j < FRAGS_N; ++j) {
            uint at = slice_index(uvec2(corner.x + j * FRAGMENT_N, k), B_PITCH, B_ALONG_K);
            load_fragment(right[j], slice + A_SIZE + at, B_PITCH, B_ALONG_K)
        }
        [[unroll]] for (uint i = 0; i < FRAGS_M; ++i) {
            FragmentA left;
            uint at = slice_index(uvec2(corner.y + i * FRAGMENT_M, k), A_PITCH, !COLUMN_MAJOR_A);
            load_fragment(left, slice + at, A_PITCH, COLUMN_MAJOR_A)
            [[unroll]] for (uint j = 0; j < FRAGS_N; ++j) {
                sums[i * FRAGS_N + j] = coopMatMulAdd(left, right[j], sums[i * FRAGS_N + j]);
            }
        }
    }
}

// The (column, row) of this lane's `q`-th vec4 in a strip. The lanes' stores coalesce.
uvec2 strip_position(uint q) {
    const uint lanes = THREADS / SUBGROUP_COUNT;
    if (COLUMN_MAJOR_C) return dealt_position(q, gl_SubgroupInvocationID, lanes, FRAGMENT_M).yx;
    return dealt_position(q, gl_SubgroupInvocationID, lanes, STRIP_WIDTH);
}

void load_strip_inputs(uint i, uvec2 corner) {
    uint m = tile.row + corner.y + i * FRAGMENT_M, n = tile.column + corner.x;
    [[unroll]] for (uint q = 0; q < STRIP_VECTORS; ++q) {
        uvec2 at = strip_position(q);
        strip_inputs[q] = load_epilogue(m + at.y, n + at.x * 4);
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
    if (!EARLY_EPILOGUE) load_strip_inputs(i, corner);
    uint m = tile.row + corner.y + i * FRAGMENT_M, n = tile.column + corner.x;
    vec4 vectors[STRIP_VECTORS];
    [[unroll]] for (uint q = 0; q < STRIP_VECTORS; ++q) {
        uvec2 at = strip_position(q);
        vec4 strip_sums = uintBitsToFloat(scratch[strip + at.y * STRIP_PITCH + at.x]);
        vectors[q] = apply_epilogue(strip_sums, strip_inputs[q]);
    }
    [[unroll]] for (uint q = 0; q < STRIP_VECTORS; ++q) {
        uvec2 at = strip_position(q);
        store_vec4(m + at.y, n + at.x * 4, vectors[q]);
    }
    subgroupBarrier();
}

void main() {
    if (!find_tile(ROWS, COLUMNS)) return;
    uvec2 corner = uvec2(gl_SubgroupID % SUBGROUPS_N * SUBGROUP_COLUMNS,
                         gl_SubgroupID / SUBGROUPS_N * SUBGROUP_ROWS);
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        rows[load] = row_of_a(tile.row + a_position(load).x);
    }
    [[unroll]] for (uint n = 0; n < FRAGS_M * FRAGS_N; ++n) sums[n] = FragmentC(0.0);

    prefetch(tile.k_begin);
    if (EARLY_EPILOGUE) load_strip_inputs(0, corner);
    uint slice = 0;
    [[dont_unroll]] for (uint k = tile.k_begin; k < tile.k_end; k += TILE_K) {
        if (BUFFERS == 1) barrier();
        stage_slice(slice);
        barrier();
        prefetch(k + TILE_K);
        multiply_slice(slice, corner);
        if (BUFFERS == 2) slice = SLICE_SIZE - slice;
    }

    barrier();
    [[dont_unroll]] for (uint i = 0; i < FRAGS_M; ++i) store_strip(i, corner);
}
