// In a flash attention kernel, a workgroup takes QUERIES rows of one head. It walks the keys that
// any of them sees, in blocks of KEYS, and reads no others.
#include "attention.glsl"

struct Tile {
    Head head;
    uint first_query, keys_begin, keys_end;
};
Tile tile;

// Sets `tile`. False for a workgroup past the last tile.
bool find_tile() {
    uint tiles = ceil_div(queries, QUERIES), head = group_index() / tiles;
    if (head >= heads) return false;
    load_bounds(head);
    uint first = group_index() % tiles * QUERIES, last = min(first + QUERIES, queries) - 1;
    tile = Tile(head_at(head), first, keys_begin(first), keys_end(last));
    return true;
}
