// In a flash attention kernel, a workgroup takes QUERIES rows of one group of heads, and COLUMNS
// columns of their values. It walks its part of the keys that any of them sees, in blocks of KEYS,
// and reads no others. The rows go by query, and then by head.
#include "attention.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 21) const uint COLUMNS = 64;

const uint COLUMN_TILES = (VALUE_SIZE + COLUMNS - 1) / COLUMNS;

#define larger_of(a, b) ((a) > (b) ? (a) : (b))  // max() can't size an array

struct Tile {
    Head head;  // the group's first
    uint first_row, first_column, part, keys_begin, keys_end;
};
Tile tile;

// Causal queries see more keys the later they are, so the last tiles of so many groups start first.
// More groups at once would push each other's keys out of the cache.
const uint BAND = CAUSAL ? 32 : 1;

// Sets `tile`. False for a workgroup past the last tile.
bool find_tile() {
    uint column = group_index() % COLUMN_TILES * COLUMNS;
    uint part = group_index() / COLUMN_TILES % PARTS, index = group_index() / COLUMN_TILES / PARTS;
    uint groups = heads / GROUP, rows = queries * GROUP, tiles = ceil_div(rows, QUERIES);
    if (index >= groups * tiles) return false;
    uint first_group = index / (BAND * tiles) * BAND, in_band = index - first_group * tiles;
    uint band = CAUSAL ? min(BAND, groups - first_group) : 1;
    uint head = (first_group + in_band % band) * GROUP;
    uint first = (tiles - 1 - in_band / band) * QUERIES, last = min(first + QUERIES, rows) - 1;
    load_bounds(head);
    uint begin = keys_begin(first / GROUP), end = keys_end(last / GROUP);
    uint part_keys = ceil_div(end - begin, PARTS * KEYS) * KEYS;
    begin += part * part_keys;
    tile = Tile(head_at(head), first, column, part, begin, min(begin + part_keys, end));
    return true;
}

// From here on, a `row` is one of the tile's.
uint query_of(uint row) { return (tile.first_row + row) / GROUP; }

Head head_of(uint row) {
    uint n = (tile.first_row + row) % GROUP;
    Head head = tile.head;
    head.number += n;
    head.q_base += n * q_strides.y;
    head.mask_base += n * mask_strides.z;
    head.result_base += n * result_strides.y;
    return head;
}

// The (vector, row) of a thread's n-th load, in rows of `width` vectors. Where it can, it shows the
// compiler that a thread keeps its column, which saves a register for each load.
uvec2 load_position(uint n, uint width) {
    uint thread = gl_LocalInvocationID.x, index = n * THREADS + thread;
    if (THREADS % width == 0) return uvec2(thread % width, thread / width + n * (THREADS / width));
    return uvec2(index % width, index / width);
}

// Whether a thread's n-th load is in the first `rows`. Only the last may not be.
bool is_inside(uint n, uint rows, uint width) {
    return (n + 1) * THREADS <= rows * width || load_position(n, width).y < rows;
}

// The words of `count` columns of a head's matrix, or zeros past its size. `at` is (vector, row).
#define VECTOR_OF(t, head, count, at, columns, rows)                                      \
    (all(lessThan(at, uvec2(columns / count, rows)))                                      \
         ? load_vector_##t(count * size_of(t##_DTYPE),                                    \
                           head.t##_base / count + at.y * (t##_strides.x / count) + at.x) \
         : uvec4(0))

uvec4 query_words(int count, uint vector, uint row) {
    uvec2 at = uvec2(vector, query_of(row));
    return VECTOR_OF(q, head_of(row), count, at, KEY_SIZE, queries);
}

// Whether each of `rows` rows sees each of `count` keys. Most blocks need no other check.
bool sees_all(uint row, uint rows, uint key, uint count) {
    return key >= keys_begin(query_of(row + rows - 1)) && key + count <= keys_end(query_of(row));
}

// A row's maximum and sum of weights before the keys of this tile.
vec2 tile_softmax_start(uint row) {
    return tile.part == 0 ? softmax_start(head_of(row), query_of(row)) : vec2(LOWEST, 0);
}

// Stores four columns of the tile, unless they are past an edge of the result.
void store_tile_sum(uint row, uint vector, vec4 sum, vec2 softmax) {
    uint query = query_of(row), at = tile.first_column / 4 + vector;
    if (query < queries && at < VALUE_VECTORS) {
        store_sum(head_of(row), query, tile.part, at, sum, softmax);
    }
}
