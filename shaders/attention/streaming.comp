// Portable attention. Eight threads share a query: each scores four of a block's 32 keys, and then
// sums its own columns of their values.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x = 128) in;
#include "heads.glsl"

const uint ACROSS = 8, DOWN = 16, OWN_QUERIES = QUERIES / DOWN;

// Shared memory counts quads. The odd pitches put neighbouring rows in different banks.
const uint KEY_QUADS = KEY_SIZE / 4, VALUE_QUADS = VALUE_SIZE / 4;
const uint OWN_QUADS = (VALUE_QUADS + ACROSS - 1) / ACROSS;
const uint PITCH = (KEY_QUADS > VALUE_QUADS ? KEY_QUADS : VALUE_QUADS) | 1;
shared vec4 query_rows[QUERIES * PITCH];
shared vec4 block[KEYS * PITCH];  // the keys, and then their values
shared vec4 scores[QUERIES * (ACROSS + 1)];

// Rows past `end` are zero.
#define STAGE(target, rows, t, quads, first, end)                                           \
    [[unroll]] for (uint n = 0; n < (rows * quads + 127) / 128; ++n) {                      \
        uint unit = n * 128 + gl_LocalInvocationID.x, row = unit / quads, quad = unit % quads; \
        uint at = head.t##_base + (first + row) * t##_strides.x + quad * 4;                 \
        if (row < rows) target[row * PITCH + quad] = first + row < end ? load4_##t(at) : vec4(0); \
    }

float greatest[OWN_QUERIES], total[OWN_QUERIES];
vec4 sums[OWN_QUERIES * OWN_QUADS];

// Thread x scores keys x, x + 8, x + 16 and x + 24.
void score_block(uint first_key, uvec2 seat) {
    vec4 products[OWN_QUERIES];
    [[unroll]] for (uint i = 0; i < OWN_QUERIES; ++i) products[i] = vec4(0);
    [[unroll]] for (uint quad = 0; quad < KEY_QUADS; ++quad) {
        [[unroll]] for (uint j = 0; j < 4; ++j) {
            vec4 key = block[(seat.x + j * ACROSS) * PITCH + quad];
            [[unroll]] for (uint i = 0; i < OWN_QUERIES; ++i) {
                vec4 query = query_rows[(seat.y + i * DOWN) * PITCH + quad];
                [[unroll]] for (uint d = 0; d < 4; ++d) products[i][j] += query[d] * key[d];
            }
        }
    }
    [[unroll]] for (uint i = 0; i < OWN_QUERIES; ++i) {
        uint row = seat.y + i * DOWN;
        [[unroll]] for (uint j = 0; j < 4; ++j) {
            uint key = first_key + seat.x + j * ACROSS;
            products[i][j] = score_of(products[i][j], head.first_query + row, key);
        }
        scores[row * (ACROSS + 1) + seat.x] = products[i];
    }
}

// Raises each query's maximum to cover this block, and rescales what has been summed.
void raise_maxima(uvec2 seat) {
    [[unroll]] for (uint i = 0; i < OWN_QUERIES; ++i) {
        vec4 most = vec4(greatest[i]);
        [[unroll]] for (uint x = 0; x < ACROSS; ++x) {
            most = max(most, scores[(seat.y + i * DOWN) * (ACROSS + 1) + x]);
        }
        float raised = max(max(most.x, most.y), max(most.z, most.w));
        float shrink = exp(greatest[i] - raised);
        greatest[i] = raised;
        total[i] *= shrink;
        [[unroll]] for (uint j = 0; j < OWN_QUADS; ++j) sums[i * OWN_QUADS + j] *= shrink;
    }
}

void add_values(uvec2 seat) {
    [[unroll]] for (uint x = 0; x < ACROSS; ++x) {
        vec4 weights[OWN_QUERIES];
        [[unroll]] for (uint i = 0; i < OWN_QUERIES; ++i) {
            weights[i] = exp(scores[(seat.y + i * DOWN) * (ACROSS + 1) + x] - greatest[i]);
            total[i] += dot(weights[i], vec4(1));
        }
        [[unroll]] for (uint n = 0; n < 4 * OWN_QUADS; ++n) {
            uint lane = n / OWN_QUADS, j = n % OWN_QUADS;
            vec4 quad = block[(x + lane * ACROSS) * PITCH + min(seat.x + j * ACROSS, VALUE_QUADS - 1)];
            [[unroll]] for (uint i = 0; i < OWN_QUERIES; ++i) {
                sums[i * OWN_QUADS + j] += weights[i][lane] * quad;
            }
        }
    }
}

void main() {
    if (!take_head()) return;
    uvec2 seat = uvec2(gl_LocalInvocationID.x % ACROSS, gl_LocalInvocationID.x / ACROSS);
    [[unroll]] for (uint i = 0; i < OWN_QUERIES; ++i) {
        greatest[i] = LOWEST;
        total[i] = 0;
    }
    [[unroll]] for (uint n = 0; n < OWN_QUERIES * OWN_QUADS; ++n) sums[n] = vec4(0);

    STAGE(query_rows, QUERIES, q, KEY_QUADS, head.first_query, queries)
    [[dont_unroll]] for (uint first_key = 0; first_key < head.key_end; first_key += KEYS) {
        STAGE(block, KEYS, k, KEY_QUADS, first_key, keys)
        barrier();
        score_block(first_key, seat);
        barrier();
        STAGE(block, KEYS, v, VALUE_QUADS, first_key, keys)
        raise_maxima(seat);
        barrier();
        add_values(seat);
        barrier();
    }

    [[unroll]] for (uint n = 0; n < OWN_QUERIES * OWN_QUADS; ++n) {
        uint i = n / OWN_QUADS, query = head.first_query + seat.y + i * DOWN;
        uint quad = seat.x + n % OWN_QUADS * ACROSS;
        if (query < queries && quad < VALUE_QUADS) {
            store4_result(head.result_base + query * result_strides.x + quad * 4, sums[n] / total[i]);
        }
    }
}
