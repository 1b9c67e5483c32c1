// Flash attention through VK_KHR_cooperative_matrix. That can't reduce a fragment or make it an
// operand, so maxima pass through shared memory, and on most devices weights do too.
#extension GL_KHR_shader_subgroup_shuffle : require
#define REDUCES_IN_SCRATCH true
#include "flash_attention_fragments.glsl"

// Weights are stored one by one, since not every device has fragments of 16-bit sums.
shared half_t weights[GROUP_ROWS * WEIGHT_PITCH];

#define MAP_SCORES(function, key)                                                     \
    FragmentC origins = load_offsets();                                               \
    FOR_ELEMENTS(e) {                                                                 \
        uint row = row_of(origins[e]), column = column_of(origins[e]);                \
        [[unroll]] for (uint j = 0; j < SCORE_FRAGS; ++j) {                           \
            scores[j][e] = function(row, column, scores[j][e], key + j * FRAGMENT_N); \
        }                                                                             \
    }

void add_mask(uint key) { MAP_SCORES(with_mask, key) }

void hide_unseen(uint key) { MAP_SCORES(if_seen, key) }

// Only some subgroups call this, and lavapipe takes a subgroupBarrier() for the whole workgroup's.
// So it relies on the main loop's next barrier().
void share_maxima(FragmentC maxima) { share_rows(maxima); }

// Lane n reduces row n, and hands that to the lanes that have its elements.
FragmentC row_maxima(FragmentC unused) {
    uint row = group_row + gl_SubgroupInvocationID % FRAGMENT_M;
    vec4 four = shared_row(row, 0);
    [[unroll]] for (uint n = 1; n < FRAGMENT_WIDTH; ++n) four = max(four, shared_row(row, n));
    float maximum = max(max(four.x, four.y), max(four.z, four.w));
    FragmentC maxima = load_offsets();
    FOR_ELEMENTS(e) maxima[e] = subgroupShuffle(maximum, row_of(maxima[e]));
    return maxima;
}

void store_weights(FragmentC fragment, FragmentC origins, uint column) {
    uint start = group_row * WEIGHT_PITCH + column;
    FOR_ELEMENTS(e) weights[start + offset_in(origins[e])] = half_t(fragment[e]);
}

FragmentA weight_operand(uint column) {
    FragmentA fragment;
    coopMatLoad(fragment, weights, group_row * WEIGHT_PITCH + column, WEIGHT_PITCH, BY_ROWS);
    return fragment;
}

// Whether a lane has the same elements of an operand as of a sum, as on NVIDIA's GPUs. The weights
// can then stay in their registers.
bool layouts_agree;

void prepare_weights() {
    layouts_agree = false;
    if (FRAGMENT_N != FRAGMENT_K || operands[0].length() != row_max.length()) return;
    FragmentC origins = load_offsets(), numbers = origins;
    FOR_ELEMENTS(e) numbers[e] = row_of(origins[e]) * FRAGMENT_N + column_of(origins[e]);
    store_weights(numbers, origins, 0);
    subgroupBarrier();
    FragmentA operand = weight_operand(0);
    float difference = 0;
    FOR_ELEMENTS(e) difference += abs(float(operand[e]) - numbers[e]);
    layouts_agree = subgroupAll(difference == 0);
}

void make_operands() {
    if (layouts_agree) {
        [[unroll]] for (uint d = 0; d < WEIGHT_FRAGS; ++d) {
            operands[d] = FragmentA(0.0);
            FOR_ELEMENTS(e) operands[d][e] = half_t(scores[d][e]);
        }
        return;
    }
    if (WEIGHT_PIECES > 1) subgroupBarrier();  // the piece before has been loaded
    FragmentC origins = load_offsets();
    [[unroll]] for (uint j = 0; j < SCORE_FRAGS; ++j) {
        store_weights(scores[j], origins, j * FRAGMENT_N);
    }
    subgroupBarrier();
    [[unroll]] for (uint d = 0; d < WEIGHT_FRAGS; ++d) operands[d] = weight_operand(d * FRAGMENT_K);
}
