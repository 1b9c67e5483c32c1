// What the attention kernels share: the operands, which keys a query sees, and their scores. An
// online softmax keeps each query's running maximum and sum, so the scores are never stored.
#define FAMILIES 0u
#include "functions.glsl"
#include "softmax_total.glsl"

layout(constant_id = 1) const uint QUERIES = 32;  // of a workgroup
layout(constant_id = 2) const uint KEYS = 32;     // in one iteration
layout(constant_id = 3) const uint KEY_SIZE = 64;
layout(constant_id = 4) const uint VALUE_SIZE = 64;
layout(constant_id = 5) const uint GROUP = 1;  // neighbouring heads that share keys and values
layout(constant_id = 6) const bool MASKED = false;
layout(constant_id = 7) const bool CAUSAL = false;
layout(constant_id = 8) const int WINDOW = 0;
layout(constant_id = 9) const float SOFTCAP = 0;
layout(constant_id = 10) const uint SINKS = 0;  // how many there are
layout(constant_id = 20) const uint PARTS = 1;  // of the keys, each for a workgroup of its own

const uint KEY_VECTORS = KEY_SIZE / 4, VALUE_VECTORS = VALUE_SIZE / 4;

const uint ABSENT = 0, FOR_ALL = 1, BY_SAMPLE = 2;
layout(constant_id = 11) const uint OFFSETS = ABSENT;
layout(constant_id = 12) const uint LENGTHS = ABSENT;

#ifndef CACHE
#define CACHE INPUT
#define MORE_ARGUMENTS
#endif

INPUT(0, q)
CACHE(1, k)
CACHE(2, v)
INPUT(3, mask)
OUTPUT(4, result)
INPUT(5, offsets)
INPUT(6, lengths)
INPUT(7, sinks)

// `heads` counts those of all samples, along an outer and an inner axis. Strides are by row, inner
// and outer axis. The mask's start with its column.
layout(push_constant) uniform Arguments {
    ivec4 mask_strides;
    ivec3 q_strides;
    uint q_offset;
    ivec3 k_strides;
    uint k_offset;
    ivec3 v_strides;
    uint v_offset;
    ivec3 result_strides;
    uint result_offset;
    uint mask_offset, queries, keys, heads, inner_heads, sample_heads;
    float scale;
    MORE_ARGUMENTS
};

#define UNSEEN uintBitsToFloat(0xFF800000u)  // minus infinity

// Four columns of q, k or v wait in registers as they lie in memory, in two words or four.
vec4 unpacked(uvec4 words) {
    if (k_DTYPE == FLOAT16_DTYPE) return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
    uvec4 bits = size_of(k_DTYPE) == 2 ? split_halves(words.xy) : words;
    return from_bits(k_DTYPE, Bits4(bits, uvec4(0)));
}

// Where a head starts in each tensor.
struct Head {
    uint number, q_base, k_base, v_base, mask_base, result_base;
};

Head head_at(uint number) {
    uint inner = number % inner_heads, outer = number / inner_heads;
    return Head(number, q_offset + inner * q_strides.y + outer * q_strides.z,
                k_offset + inner / GROUP * k_strides.y + outer * k_strides.z,
                v_offset + inner / GROUP * v_strides.y + outer * v_strides.z,
                mask_offset + inner * mask_strides.z + outer * mask_strides.w,
                result_offset + inner * result_strides.y + outer * result_strides.z);
}

// Of the workgroup's sample: the position of its first query, and how many of its keys are valid.
int query_offset, valid_keys;

#define BOUND(kind, x, head) \
    index_from_bits(x##_DTYPE, load_bits_##x(kind == BY_SAMPLE ? head / sample_heads : 0))

void load_bounds(uint head) {
    query_offset = OFFSETS == ABSENT ? 0 : BOUND(OFFSETS, offsets, head);
    query_offset = clamp(query_offset, -int(queries), int(keys));
    valid_keys = LENGTHS == ABSENT ? int(keys) : clamp(BOUND(LENGTHS, lengths, head), 0, int(keys));
}

// A query sees the keys from `keys_begin` up to `keys_end`. Neither falls from query to query.
uint keys_end(uint query) {
    return CAUSAL ? clamp(query_offset + int(query) + 1, 0, valid_keys) : valid_keys;
}

uint keys_begin(uint query) { return WINDOW > 0 ? max(int(keys_end(query)) - WINDOW, 0) : 0; }

bool sees(uint query, uint key) { return key >= keys_begin(query) && key < keys_end(query); }

// Rounded once, so that a score minus the maximum is exactly zero where it is that maximum.
float scaled(float qk) {
    precise float score = qk * scale;
    return SOFTCAP > 0 ? SOFTCAP * exponential_family(FN_TANH, score / SOFTCAP) : score;
}

float mask_at(Head head, uint query, uint key) {
    uint row = head.mask_base + min(query, queries - 1) * mask_strides.y;
    return load_mask(row + min(key, keys - 1) * mask_strides.x);
}

// A key that a query doesn't see scores minus infinity, whatever it and the mask hold there. The
// running maximum is at least LOWEST, so it stays finite, and such a key's weight is exactly zero.
float score_of(float qk, Head head, uint query, uint key) {
    if (!sees(query, key)) return UNSEEN;
    return MASKED ? scaled(qk) + mask_at(head, query, key) : scaled(qk);
}

// A query's running maximum and sum before any key. A sink is a score that has no value. A query
// that sees no key gets one too, which makes its result zero.
vec2 softmax_start(Head head, uint query) {
    if ((OFFSETS != ABSENT || LENGTHS != ABSENT) && keys_end(query) == 0) return vec2(0, 1);
    if (SINKS == 0) return vec2(LOWEST, 0);
    float sink = load_sinks(head.number % max(SINKS, 1)), maximum = max(sink, LOWEST);
    return vec2(maximum, weight_of(sink, maximum));
}

// Stores four columns of a query's weighted sum, given its maximum and its sum of weights. With
// several parts, `result` gets them as they are, for merge_attention.comp.
void store_sum(Head head, uint query, uint part, uint vector, vec4 sum, vec2 softmax) {
    if (PARTS == 1) {
        uint row = head.result_base + query * result_strides.x;
        store4_result(row + vector * 4, normalized(sum, softmax.y));
        return;
    }
    uint first = (head.number * queries + query) * (VALUE_VECTORS + 1) * PARTS + part;
    store4_result((first + vector * PARTS) * 4, sum);
    if (vector == 0) store4_result((first + VALUE_VECTORS * PARTS) * 4, vec4(softmax, 0, 0));
}
