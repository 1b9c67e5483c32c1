// Where an input of elementwise.comp is transposed, a workgroup takes a tile of axes 0 and 1. It
// loads that input down the tile's columns, so that the loads coalesce, and turns it in shared
// memory.

const bool TILED = TRANSPOSED != 0;
const uint TILE_COLUMNS = THREADS * ITEMS * WIDTH / TILE_ROWS;
// Against bank conflicts, the columns have an odd pitch, and a gap follows every WIDTH of them.
// The gap is as long as the rows that a warp of 32 reads at once.
const uint PITCH = TILE_ROWS + 1, WARP_ROWS = (32 * WIDTH + TILE_COLUMNS - 1) / TILE_COLUMNS;
const uint GAP = WARP_ROWS < WIDTH ? WARP_ROWS : 0;

shared value tile[TILED ? TILE_COLUMNS * PITCH + TILE_COLUMNS / WIDTH * GAP : 1];
uvec4 corner = uvec4(0);

// Sets `corner`. False past the last tile.
bool find_tile() {
    uvec4 size = uvec4(TILE_COLUMNS, TILE_ROWS, 1, 1);
    corner = coordinates_of(group_index(), (shape + size - 1) / size, RANK) * size;
    return corner[RANK - 1] < shape[RANK - 1];
}

// The column and the row, in the tile, of this thread's vector.
uvec2 vector_in_tile(uint item) {
    uint element = (item * THREADS + gl_LocalInvocationID.x) * WIDTH;
    return uvec2(element % TILE_COLUMNS, element / TILE_COLUMNS);
}

// Likewise of its n-th load, which takes `run` elements down a column.
uvec2 load_in_tile(uint n, uint run) {
    uint element = (n * THREADS + gl_LocalInvocationID.x) * run;
    return uvec2(element / TILE_ROWS, element % TILE_ROWS);
}

uint slot(uvec2 at) { return at.x * PITCH + at.x / WIDTH * GAP + at.y; }

// Loads past an edge repeat the last one before it.
#define FETCH_TILE(operand, x)                                                                  \
    void fetch_tile_##x() {                                                                     \
        if (!is_set(TRANSPOSED, operand)) return;                                               \
        bool held_another = TRANSPOSED % (1 << operand) != 0;                                   \
        if (held_another) barrier();                                                            \
        const uint run = is_set(VECTORIZED, operand) ? 4 : 1;                                   \
        [[unroll]] for (uint n = 0; n < ITEMS * WIDTH / run; ++n) {                             \
            uvec2 at = load_in_tile(n, run);                                                    \
            uvec2 inside = min(corner.xy + at, shape.xy - uvec2(1, run));                       \
            uint address = x##_offset + offset_of(uvec4(inside, corner.zw), x##_strides);       \
            value4 values;                                                                      \
            if (run == 4) values = from_bits(x##_DTYPE, load_bits4_##x(address));               \
            if (run == 1) values[0] = load_##x(address);                                        \
            [[unroll]] for (uint row = 0; row < run; ++row) tile[slot(at) + row] = values[row]; \
        }                                                                                       \
        barrier();                                                                              \
        EACH_ITEM EACH_LANE {                                                                   \
            uint at = slot(vector_in_tile(item) + uvec2(lane, 0));                              \
            inputs[item * WIDTH + lane][operand] = tile[at];                                    \
        }                                                                                       \
    }
FETCH_TILE(0, a)
FETCH_TILE(1, b)
FETCH_TILE(2, c)
FETCH_TILE(3, d)
