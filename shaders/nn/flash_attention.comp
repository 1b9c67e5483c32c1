// Flash attention with online softmax, for any GPU. A block of keys is two register-blocked GEMMs:
// the scores, in slices of the head, and then the weighted values, in slices of the keys. Slices
// are double-buffered, and the next one is loaded while this one is multiplied.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"
#include "flash_attention.glsl"

layout(constant_id = 22) const uint LANES = 8;          // threads that share their queries
layout(constant_id = 23) const uint SLICE_VECTORS = 4;  // of each query and key
layout(constant_id = 24) const uint SLICE_KEYS = 16;    // whose values make a slice

// Thread (x, y) has the queries y, y + ROWS and so on. Of their scores and of their sums it has
// the vec4s x, x + LANES and so on.
const uint ROWS = THREADS / LANES, THREAD_QUERIES = QUERIES / ROWS;
const uint THREAD_SCORES = KEYS / 4 / LANES, THREAD_SUMS = (VALUE_VECTORS + LANES - 1) / LANES;

// Sizes in shared memory count vec4s. The odd pitches avoid bank conflicts between rows.
const uint QUERY_PITCH = SLICE_VECTORS | 1, FOUR_KEYS_PITCH = 4 * SLICE_VECTORS + 1;
const uint WEIGHT_PITCH = KEYS / 4 + 1, KEYS_START = QUERIES * QUERY_PITCH;
const uint KEYS_END = KEYS_START + KEYS / 4 * FOUR_KEYS_PITCH;
const uint SLICE_SIZE = larger_of(KEYS_END, SLICE_KEYS * VALUE_VECTORS);
shared vec4 slices[2 * SLICE_SIZE];
shared vec4 weights[QUERIES * WEIGHT_PITCH];
shared float lane_results[QUERIES * LANES];  // each thread's maximum of a row, and last its sum

const uint QUERY_LOADS = (QUERIES * SLICE_VECTORS + THREADS - 1) / THREADS;
const uint KEY_LOADS = (KEYS * SLICE_VECTORS + THREADS - 1) / THREADS;
const uint VALUE_LOADS = (SLICE_KEYS * VALUE_VECTORS + THREADS - 1) / THREADS;
uvec4 next[larger_of(QUERY_LOADS + KEY_LOADS, VALUE_LOADS)];

uint x, y, slice;  // `slice` is where the present one starts
float row_max[THREAD_QUERIES], row_sum[THREAD_QUERIES];
vec4 scores[THREAD_QUERIES * THREAD_SCORES], sums[THREAD_QUERIES * THREAD_SUMS];

void prefetch_keys(uint key, uint vector) {
    [[unroll]] for (uint n = 0; n < QUERY_LOADS; ++n) {
        uvec2 at = load_position(n, SLICE_VECTORS);
        next[n] = query_words(4, vector + at.x, at.y);
    }
    [[unroll]] for (uint n = 0; n < KEY_LOADS; ++n) {
        uvec2 at = uvec2(vector, key) + load_position(n, SLICE_VECTORS);
        next[QUERY_LOADS + n] = VECTOR_OF(k, tile.head, 4, at, KEY_SIZE, tile.keys_end);
    }
}

void prefetch_values(uint key) {
    [[unroll]] for (uint n = 0; n < VALUE_LOADS; ++n) {
        uvec2 at = uvec2(0, key) + load_position(n, VALUE_VECTORS);
        next[n] = VECTOR_OF(v, tile.head, 4, at, VALUE_SIZE, tile.keys_end);
    }
}

void stage_keys() {
    slice = SLICE_SIZE - slice;
    [[unroll]] for (uint n = 0; n < QUERY_LOADS; ++n) {
        uvec2 at = load_position(n, SLICE_VECTORS);
        uint row = slice + at.y * QUERY_PITCH;
        if (is_inside(n, QUERIES, SLICE_VECTORS)) slices[row + at.x] = unpacked(next[n]);
    }
    [[unroll]] for (uint n = 0; n < KEY_LOADS; ++n) {
        uvec2 at = load_position(n, SLICE_VECTORS);
        uint row = slice + KEYS_START + at.y * SLICE_VECTORS + at.y / 4;
        if (is_inside(n, KEYS, SLICE_VECTORS)) slices[row + at.x] = unpacked(next[QUERY_LOADS + n]);
    }
    barrier();
}

void stage_values() {
    slice = SLICE_SIZE - slice;
    [[unroll]] for (uint n = 0; n < VALUE_LOADS; ++n) {
        uint at = slice + n * THREADS + gl_LocalInvocationID.x;
        if (is_inside(n, SLICE_KEYS, VALUE_VECTORS)) slices[at] = unpacked(next[n]);
    }
    barrier();
}

void multiply_keys() {
    [[unroll]] for (uint vector = 0; vector < SLICE_VECTORS; ++vector) {
        vec4 query[THREAD_QUERIES];
        [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
            query[i] = slices[slice + (y + i * ROWS) * QUERY_PITCH + vector];
        }
        [[unroll]] for (uint j = 0; j < 4 * THREAD_SCORES; ++j) {
            uint row = (x + j / 4 * LANES) * FOUR_KEYS_PITCH + j % 4 * SLICE_VECTORS;
            vec4 key = slices[slice + KEYS_START + row + vector];
            [[unroll]] for (uint n = 0; n < 4 * THREAD_QUERIES; ++n) {
                uint i = n % THREAD_QUERIES, d = n / THREAD_QUERIES;
                scores[i * THREAD_SCORES + j / 4][j % 4] += query[i][d] * key[d];
            }
        }
    }
}

// Turns the products into scores, and shares this thread's maximum of each row.
void score_rows(uint first_key, bool is_interior) {
    [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
        uint row = y + i * ROWS, query = query_of(row);
        float maximum = row_max[i];
        [[unroll]] for (uint j = 0; j < 4 * THREAD_SCORES; ++j) {
            uint key = first_key + (x + j / 4 * LANES) * 4 + j % 4;
            float score = scaled(scores[i * THREAD_SCORES + j / 4][j % 4]);
            if (MASKED) score += mask_at(head_of(row), query, key);
            score = is_interior || sees(query, key) ? score : UNSEEN;
            scores[i * THREAD_SCORES + j / 4][j % 4] = score;
            maximum = max(maximum, score);
        }
        lane_results[row * LANES + x] = maximum;
    }
}

void score_block(uint first_key) {
    if (sees_all(0, QUERIES, first_key, KEYS)) score_rows(first_key, true);
    else score_rows(first_key, false);
    barrier();
}

// Raises each query's maximum to cover this block, and rescales what has been summed.
void share_weights() {
    [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
        uint row = y + i * ROWS;
        float new_max = LOWEST;
        [[unroll]] for (uint n = 0; n < LANES; ++n) {
            new_max = max(new_max, lane_results[row * LANES + n]);
        }
        float rescale = weight_of(row_max[i], new_max);
        row_max[i] = new_max;
        row_sum[i] *= rescale;
        [[unroll]] for (uint j = 0; j < THREAD_SUMS; ++j) sums[i * THREAD_SUMS + j] *= rescale;
        [[unroll]] for (uint j = 0; j < THREAD_SCORES; ++j) {
            vec4 weight = scores[i * THREAD_SCORES + j];
            [[unroll]] for (uint d = 0; d < 4; ++d) weight[d] = weight_of(weight[d], new_max);
            row_sum[i] += dot(weight, vec4(1));
            weights[row * WEIGHT_PITCH + x + j * LANES] = weight;
        }
    }
}

// For the slice that starts at key `first` of the block.
void multiply_values(uint first) {
    [[unroll]] for (uint key = 0; key < SLICE_KEYS; key += 4) {
        vec4 weight[THREAD_QUERIES];
        [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
            weight[i] = weights[(y + i * ROWS) * WEIGHT_PITCH + first / 4 + key / 4];
        }
        [[unroll]] for (uint n = 0; n < 4 * THREAD_SUMS; ++n) {
            uint d = n / THREAD_SUMS, j = n % THREAD_SUMS;
            uint column = min(x + j * LANES, VALUE_VECTORS - 1);
            vec4 vector = slices[slice + (key + d) * VALUE_VECTORS + column];
            [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
                sums[i * THREAD_SUMS + j] += weight[i][d] * vector;
            }
        }
    }
}

void add_block(uint key) {
    // Adding -0 changes no float, so it folds away. Intel's compiler would move a +0 to the end of
    // the sum, and with it every multiply-add away from its loads, which then spill.
    [[unroll]] for (uint n = 0; n < THREAD_QUERIES * THREAD_SCORES; ++n) scores[n] = vec4(-0.0);
    // The last slices are outside the loops: a branch between two prefetches would wait for them.
    [[dont_unroll]] for (uint at = SLICE_VECTORS; at < KEY_VECTORS; at += SLICE_VECTORS) {
        stage_keys();
        prefetch_keys(key, at);
        multiply_keys();
    }
    stage_keys();
    prefetch_values(key);
    multiply_keys();
    score_block(key);
    share_weights();
    [[dont_unroll]] for (uint first = 0; first < KEYS - SLICE_KEYS; first += SLICE_KEYS) {
        stage_values();
        prefetch_values(key + first + SLICE_KEYS);
        multiply_values(first);
    }
    stage_values();
    prefetch_keys(key + KEYS, 0);
    multiply_values(KEYS - SLICE_KEYS);
}

void store_rows() {
    [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
        lane_results[(y + i * ROWS) * LANES + x] = row_sum[i];
    }
    barrier();
    [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
        uint row = y + i * ROWS;
        vec2 softmax = vec2(row_max[i], 0);
        [[unroll]] for (uint n = 0; n < LANES; ++n) softmax.y += lane_results[row * LANES + n];
        [[unroll]] for (uint j = 0; j < THREAD_SUMS; ++j) {
            store_tile_sum(row, x + j * LANES, sums[i * THREAD_SUMS + j], softmax);
        }
    }
}

void main() {
    if (!find_tile()) return;
    // Each four threads are 2 x 2, so that pairs of them read the same vector of either operand.
    // Shared memory serves those faster.
    uint thread = gl_LocalInvocationID.x;
    x = thread / 2 % LANES;
    y = thread / (2 * LANES) * 2 + thread % 2;
    slice = 0;
    [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
        vec2 start = tile_softmax_start(y + i * ROWS);
        row_max[i] = start.x;
        row_sum[i] = x == 0 ? start.y : 0;
    }
    [[unroll]] for (uint n = 0; n < THREAD_QUERIES * THREAD_SUMS; ++n) sums[n] = vec4(0);

    prefetch_keys(tile.keys_begin, 0);
    [[dont_unroll]] for (uint key = tile.keys_begin; key < tile.keys_end; key += KEYS) {
        add_block(key);
    }
    store_rows();
}
