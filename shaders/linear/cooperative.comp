// The float16 GEMM on tensor cores, through VK_KHR_cooperative_matrix. Slices are staged as in
// tiled.comp, and each subgroup keeps its part of the tile as float32 fragments.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_KHR_cooperative_matrix
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define NARROW 1
#define HALF_ARITHMETIC 1
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 1) const uint ROWS = 64;
layout(constant_id = 2) const uint COLUMNS = 64;
layout(constant_id = 3) const uint DEPTH = 32;
layout(constant_id = 4) const uint PART_ROWS = 32;  // of one subgroup
layout(constant_id = 5) const uint PART_COLUMNS = 32;
layout(constant_id = 6) const uint FRAGMENT = 16;  // the device's M, N and K
#include "product.glsl"

#define Fragment(type, use) coopmat<type, gl_ScopeSubgroup, FRAGMENT, FRAGMENT, use>

// Shared memory counts 16-byte units. The odd pitches put neighbouring rows in different banks.
const uint A_WIDTH = DEPTH / 8, A_PITCH = A_WIDTH + 1, A_SIZE = ROWS * A_PITCH;
const uint B_WIDTH = COLUMNS / 8, B_PITCH = B_WIDTH + 1, SLICE_SIZE = A_SIZE + DEPTH * B_PITCH;
const uint A_LOADS = ROWS * A_WIDTH / THREADS, B_LOADS = DEPTH * B_WIDTH / THREADS;
const uint DOWN = PART_ROWS / FRAGMENT, ACROSS = PART_COLUMNS / FRAGMENT;
const uint PARTS_ACROSS = COLUMNS / PART_COLUMNS, PARTS = ROWS / PART_ROWS * PARTS_ACROSS;
const uint STRIP_WIDTH = PART_COLUMNS / 4, STRIP_PITCH = STRIP_WIDTH + 1;
const uint STRIP_SIZE = FRAGMENT * STRIP_PITCH, STRIP_QUADS = FRAGMENT * STRIP_WIDTH * PARTS / THREADS;

// Two slices, and afterwards a strip of sums for each subgroup.
shared uvec4 units[2 * SLICE_SIZE > PARTS * STRIP_SIZE ? 2 * SLICE_SIZE : PARTS * STRIP_SIZE];

Row rows[A_LOADS];
uvec4 a_next[A_LOADS], b_next[B_LOADS];
Fragment(float, gl_MatrixUseAccumulator) sums[DOWN * ACROSS];

// The units that this thread carries from memory to a slice, as (column, row).
uvec2 carried(uint load, uint width) {
    uint thread = gl_LocalInvocationID.x;
    return uvec2(thread % width, thread / width + load * (THREADS / width));
}

uvec4 as_unit(vec4 low, vec4 high) {
    return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy),
                 packHalf2x16(high.zw));
}

uvec4 unit_of_a(Row row, uint k) {
    uint at;
    if (!WIDE_A) return as_unit(quad_of_a(row, k), quad_of_a(row, k + 4));
    return locate_a(row, k, at) ? load_vector_a(16, at / 8) : uvec4(0);
}

uvec4 unit_of_b(uint k, uint n) {
    uint at;
    if (!WIDE_B) return as_unit(quad_of_b(k, n), quad_of_b(k, n + 4));
    return locate_b(k, n, 8, at) ? load_vector_b(16, at / 8) : uvec4(0);
}

void fetch(uint k) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        a_next[load] = unit_of_a(rows[load], k + carried(load, A_WIDTH).x * 8);
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) {
        uvec2 at = carried(load, B_WIDTH);
        b_next[load] = unit_of_b(k + at.y, share.column + at.x * 8);
    }
}

void stage(uint slice) {
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        uvec2 at = carried(load, A_WIDTH);
        units[slice + at.y * A_PITCH + at.x] = a_next[load];
    }
    [[unroll]] for (uint load = 0; load < B_LOADS; ++load) {
        uvec2 at = carried(load, B_WIDTH);
        units[slice + A_SIZE + at.y * B_PITCH + at.x] = b_next[load];
    }
}

void multiply(uint slice, uvec2 corner) {
    [[unroll]] for (uint k = 0; k < DEPTH; k += FRAGMENT) {
        Fragment(float16_t, gl_MatrixUseB) right[ACROSS];
        [[unroll]] for (uint j = 0; j < ACROSS; ++j) {
            uint at = slice + A_SIZE + k * B_PITCH + corner.x / 8 + j * FRAGMENT / 8;
            coopMatLoad(right[j], units, at, B_PITCH, gl_CooperativeMatrixLayoutRowMajor);
        }
        [[unroll]] for (uint i = 0; i < DOWN; ++i) {
            Fragment(float16_t, gl_MatrixUseA) left;
            uint at = slice + (corner.y + i * FRAGMENT) * A_PITCH + k / 8;
            coopMatLoad(left, units, at, A_PITCH, gl_CooperativeMatrixLayoutRowMajor);
            [[unroll]] for (uint j = 0; j < ACROSS; ++j) {
                sums[i * ACROSS + j] = coopMatMulAdd(left, right[j], sums[i * ACROSS + j]);
            }
        }
    }
}

// A fragment's layout is opaque, so each row of them passes through shared memory to the epilogue.
void finish_strip(uint i, uvec2 corner) {
    uint strip = gl_SubgroupID * STRIP_SIZE;
    // Indexing `sums` by i would move them all out of registers.
    [[unroll]] for (uint n = 0; n < DOWN * ACROSS; ++n) {
        if (n / ACROSS != i) continue;
        coopMatStore(sums[n], units, strip + n % ACROSS * FRAGMENT / 4, STRIP_PITCH,
                     gl_CooperativeMatrixLayoutRowMajor);
    }
    subgroupBarrier();
    const uint sweep = THREADS / PARTS / STRIP_WIDTH;
    uvec2 first = uvec2(gl_SubgroupInvocationID % STRIP_WIDTH, gl_SubgroupInvocationID / STRIP_WIDTH);
    uint m = share.row + corner.y + i * FRAGMENT + first.y, n = share.column + corner.x + first.x * 4;
    vec4 quads[STRIP_QUADS];
    [[unroll]] for (uint q = 0; q < STRIP_QUADS; ++q) {
        uvec4 bits = units[strip + (first.y + q * sweep) * STRIP_PITCH + first.x];
        quads[q] = finished(m + q * sweep, n, uintBitsToFloat(bits));
    }
    [[unroll]] for (uint q = 0; q < STRIP_QUADS; ++q) store_quad(m + q * sweep, n, quads[q]);
    subgroupBarrier();
}

void main() {
    if (!take_tile(ROWS, COLUMNS)) return;
    uvec2 corner = uvec2(gl_SubgroupID % PARTS_ACROSS * PART_COLUMNS,
                         gl_SubgroupID / PARTS_ACROSS * PART_ROWS);
    [[unroll]] for (uint load = 0; load < A_LOADS; ++load) {
        rows[load] = row_of_a(share.row + carried(load, A_WIDTH).y);
    }
    [[unroll]] for (uint n = 0; n < DOWN * ACROSS; ++n) {
        sums[n] = Fragment(float, gl_MatrixUseAccumulator)(0.0);
    }

    fetch(share.k_begin);
    uint slice = 0;
    [[dont_unroll]] for (uint k = share.k_begin; k < share.k_end; k += DEPTH) {
        stage(slice);
        barrier();
        fetch(k + DEPTH);
        multiply(slice, corner);
        slice = SLICE_SIZE - slice;
    }

    barrier();
    [[dont_unroll]] for (uint i = 0; i < DOWN; ++i) finish_strip(i, corner);
}
