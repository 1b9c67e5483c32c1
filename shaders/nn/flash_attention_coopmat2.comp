// float16 flash attention through VK_NV_cooperative_matrix2, which keeps maxima and weights in
// registers. FRAGMENT_N and FRAGMENT_K are equal.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma needs GL_NV_cooperative_matrix2
#extension GL_NV_cooperative_matrix2 : require
#define half_t float16_t
#define WEIGHT_PIECES 1
#define REDUCES_IN_SCRATCH false
#include "flash_attention_fragments.glsl"

#define MAP_SCORES(function, key)                                                  \
    [[unroll]] for (uint j = 0; j < SCORE_FRAGS; ++j) {                            \
        coopMatPerElementNV(scores[j], scores[j], function, key + j * FRAGMENT_N); \
    }

void add_mask(uint key) { MAP_SCORES(with_mask, key) }

void hide_unseen(uint key) { MAP_SCORES(if_seen, key) }

void share_maxima(FragmentC maxima) {}

float max_of(const in float x, const in float y) { return max(x, y); }

FragmentC row_maxima(FragmentC maxima) {
    coopMatReduceNV(maxima, maxima, gl_CooperativeMatrixReduceRowNV, max_of);
    return maxima;
}

void prepare_weights() {}

void make_operands() {
    [[unroll]] for (uint d = 0; d < WEIGHT_FRAGS; ++d) operands[d] = FragmentA(scores[d]);
}
