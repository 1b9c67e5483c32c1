// What the flash attention kernels share. A workgroup takes QUERIES rows of one head, and walks the
// keys in blocks of KEYS. An online softmax keeps each row's running maximum and sum, so the matrix
// of scores is never stored.

layout(constant_id = 1) const uint QUERIES = 32;
layout(constant_id = 2) const uint KEYS = 32;
layout(constant_id = 3) const uint KEY_SIZE = 64;
layout(constant_id = 4) const uint VALUE_SIZE = 64;
layout(constant_id = 5) const bool MASKED = false;
layout(constant_id = 6) const bool CAUSAL = false;

INPUT(0, q)
INPUT(1, k)
INPUT(2, v)
INPUT(3, mask)
OUTPUT(4, result)

// Strides are by row, inner batch and outer batch. The mask's start with its column.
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
    uint mask_offset, queries, keys, batches, inner_batches;
    float scale;
};

const float LOWEST = -3.4028235e38;
#define UNSEEN uintBitsToFloat(0xFF800000u)  // minus infinity

// A workgroup's queries, the keys that they see, and where their head starts in each tensor.
struct Tile {
    uint first_query, key_end, q_base, k_base, v_base, mask_base, result_base;
};
Tile tile;

// Sets `tile`. False for a workgroup past the last tile.
bool find_tile() {
    uint blocks = ceil_div(queries, QUERIES), batch = group_index() / blocks;
    uint inner = batch % inner_batches, outer = batch / inner_batches;
    tile.first_query = group_index() % blocks * QUERIES;
    tile.key_end = CAUSAL ? min(tile.first_query + QUERIES, keys) : keys;
    tile.q_base = q_offset + inner * q_strides.y + outer * q_strides.z;
    tile.k_base = k_offset + inner * k_strides.y + outer * k_strides.z;
    tile.v_base = v_offset + inner * v_strides.y + outer * v_strides.z;
    tile.mask_base = mask_offset + inner * mask_strides.z + outer * mask_strides.w;
    tile.result_base = result_offset + inner * result_strides.y + outer * result_strides.z;
    return batch < batches;
}

// A key that a query doesn't see scores minus infinity, whatever it and the mask hold there. The
// running maximum starts at LOWEST, so it stays finite, and such a key's weight is exactly zero.
float score_of(float qk, uint query, uint key) {
    if (key >= keys || (CAUSAL && key > query)) return UNSEEN;
    if (!MASKED) return qk * scale;
    uint at = tile.mask_base + min(query, queries - 1) * mask_strides.y + key * mask_strides.x;
    return qk * scale + load_mask(at);
}
