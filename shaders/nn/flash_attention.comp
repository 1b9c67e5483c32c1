// Flash attention with online softmax, for any GPU. Eight threads share a query: each scores up to
// four of a block's keys, and then accumulates its own columns of the weighted values.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 128) in;
#include "flash_attention.glsl"

// The workgroup is ROWS rows of LANES threads. Each row of threads takes THREAD_QUERIES queries.
const uint LANES = 8, ROWS = 16, THREAD_QUERIES = QUERIES / ROWS, THREAD_KEYS = KEYS / LANES;

// Sizes in shared memory count vec4s. The odd pitches avoid bank conflicts between rows.
const uint KEY_VECTORS = KEY_SIZE / 4, VALUE_VECTORS = VALUE_SIZE / 4;
const uint THREAD_VECTORS = (VALUE_VECTORS + LANES - 1) / LANES;
const uint PITCH = (KEY_VECTORS > VALUE_VECTORS ? KEY_VECTORS : VALUE_VECTORS) | 1;
shared vec4 query_rows[QUERIES * PITCH];
shared vec4 block[KEYS * PITCH];  // the keys, and then their values
shared vec4 scores[QUERIES * (LANES + 1)];

// Stages `rows` rows of tensor `t`, from row `first` on. Those past `end` are zero.
#define STAGE_ROWS(target, rows, t, vectors, first, end)                                \
    [[unroll]] for (uint n = 0; n < (rows * vectors + 127) / 128; ++n) {                \
        uint index = n * 128 + gl_LocalInvocationID.x, row = index / vectors;           \
        uint vector = index % vectors;                                                  \
        uint at = tile.head.t##_base + (first + row) * t##_strides.x + vector * 4;      \
        if (row < rows)                                                                 \
            target[row * PITCH + vector] = first + row < end ? load4_##t(at) : vec4(0); \
    }

float row_max[THREAD_QUERIES], row_sum[THREAD_QUERIES];
vec4 sums[THREAD_QUERIES * THREAD_VECTORS];

// Thread x scores keys x, x + 8, x + 16 and x + 24. Those that a smaller block lacks are unseen.
void score_block(uint first_key, uvec2 thread_xy) {
    vec4 qk[THREAD_QUERIES];
    // Adding -0 changes no float, so it folds away. Intel's compiler would move a +0 to the end of
    // the sum, and with it every multiply-add away from its loads, which then spill.
    [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) qk[i] = vec4(-0.0);
    [[unroll]] for (uint vector = 0; vector < KEY_VECTORS; ++vector) {
        [[unroll]] for (uint j = 0; j < THREAD_KEYS; ++j) {
            vec4 key = block[(thread_xy.x + j * LANES) * PITCH + vector];
            [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
                vec4 query = query_rows[(thread_xy.y + i * ROWS) * PITCH + vector];
                [[unroll]] for (uint d = 0; d < 4; ++d) qk[i][j] += query[d] * key[d];
            }
        }
    }
    [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
        uint row = thread_xy.y + i * ROWS;
        [[unroll]] for (uint j = 0; j < 4; ++j) {
            uint query = tile.first_query + row, key = first_key + thread_xy.x + j * LANES;
            qk[i][j] = j < THREAD_KEYS ? score_of(qk[i][j], tile.head, query, key) : UNSEEN;
        }
        scores[row * (LANES + 1) + thread_xy.x] = qk[i];
    }
}

// Raises each query's maximum to cover this block, and rescales what has been summed.
void update_row_max(uvec2 thread_xy) {
    [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
        vec4 maxima = vec4(row_max[i]);
        [[unroll]] for (uint x = 0; x < LANES; ++x) {
            maxima = max(maxima, scores[(thread_xy.y + i * ROWS) * (LANES + 1) + x]);
        }
        float new_max = max(max(maxima.x, maxima.y), max(maxima.z, maxima.w));
        float rescale = exp(row_max[i] - new_max);
        row_max[i] = new_max;
        row_sum[i] *= rescale;
        [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) sums[i * THREAD_VECTORS + j] *= rescale;
    }
}

void add_values(uvec2 thread_xy) {
    [[unroll]] for (uint x = 0; x < LANES; ++x) {
        vec4 weights[THREAD_QUERIES];
        [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
            weights[i] = exp(scores[(thread_xy.y + i * ROWS) * (LANES + 1) + x] - row_max[i]);
            row_sum[i] += dot(weights[i], vec4(1));
        }
        [[unroll]] for (uint n = 0; n < THREAD_KEYS * THREAD_VECTORS; ++n) {
            uint lane = n / THREAD_VECTORS, j = n % THREAD_VECTORS;
            vec4 vector = block[(x + lane * LANES) * PITCH +
                                min(thread_xy.x + j * LANES, VALUE_VECTORS - 1)];
            [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
                sums[i * THREAD_VECTORS + j] += weights[i][lane] * vector;
            }
        }
    }
}

void main() {
    if (!find_tile()) return;
    uvec2 thread_xy = uvec2(gl_LocalInvocationID.x % LANES, gl_LocalInvocationID.x / LANES);
    [[unroll]] for (uint i = 0; i < THREAD_QUERIES; ++i) {
        vec2 start = softmax_start(tile.head, tile.first_query + thread_xy.y + i * ROWS);
        row_max[i] = start.x;
        row_sum[i] = start.y;
    }
    [[unroll]] for (uint n = 0; n < THREAD_QUERIES * THREAD_VECTORS; ++n) sums[n] = vec4(0);

    STAGE_ROWS(query_rows, QUERIES, q, KEY_VECTORS, tile.first_query, queries)
    [[dont_unroll]] for (uint key = tile.keys_begin; key < tile.keys_end; key += KEYS) {
        STAGE_ROWS(block, KEYS, k, KEY_VECTORS, key, tile.keys_end)
        barrier();
        score_block(key, thread_xy);
        barrier();
        STAGE_ROWS(block, KEYS, v, VALUE_VECTORS, key, tile.keys_end)
        update_row_max(thread_xy);
        barrier();
        add_values(thread_xy);
        barrier();
    }

    [[unroll]] for (uint n = 0; n < THREAD_QUERIES * THREAD_VECTORS; ++n) {
        uint i = n / THREAD_VECTORS, query = tile.first_query + thread_xy.y + i * ROWS;
        uint vector = thread_xy.x + n % THREAD_VECTORS * LANES;
        if (query < queries && vector < VALUE_VECTORS) {
            store4_result(tile.head.result_base + query * result_strides.x + vector * 4,
                          sums[n] / row_sum[i]);
        }
    }
}
