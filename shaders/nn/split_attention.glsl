// Attention for few queries (flash decoding). A workgroup takes QUERIES rows that share their keys,
// and one of PARTS parts of those keys. A team of LANES threads takes KEYS keys at a time, straight
// from memory, each thread some of their columns. The teams meet only at the end.
#include "rows.glsl"

#define LANES THREADS_PER_ROW
const uint TEAMS = THREADS / LANES;
const uint THREAD_KEY_VECTORS = (KEY_VECTORS + LANES - 1) / LANES;
const uint THREAD_VECTORS = (VALUE_VECTORS + LANES - 1) / LANES;

// The includer defines this: four columns of a query.
vec4 query_vector(uint start, uint vector);

#define load_columns(x, at) load_vector_##x(4 * size_of(k_DTYPE), (at) / 4)

// The includer sets these to this thread's columns of the last key and value that the queries see,
// or to zero. They stand in for every row that is not read from memory.
uvec4 last_key[THREAD_KEY_VECTORS], last_value[THREAD_VECTORS];

struct Row {
    Head head;
    uint query;
};

uint first_head, first_row, part;

// The rows of a group of heads go by query, and then by head. The last one fills up a workgroup.
Row row_at(uint n) {
    uint row = min(first_row + n, queries * GROUP - 1);
    return Row(head_at(first_head + row % GROUP), row / GROUP);
}

// False for a workgroup past the last one.
bool find_rows() {
    uint tiles = ceil_div(queries * GROUP, QUERIES), tile = group_index() / PARTS;
    part = group_index() % PARTS;
    first_head = tile / tiles * GROUP;
    first_row = tile % tiles * QUERIES;
    if (first_head >= heads) return false;
    load_bounds(first_head);
    return true;
}

uint team() { return local_index() / LANES; }

// A thread past the end of a row takes its last vector again.
uint vector_at(uint j, uint vectors) { return min(thread_in_row() + j * LANES, vectors - 1); }

bool owns(uint j, uint vectors) { return thread_in_row() + j * LANES < vectors; }

vec4 query_rows[QUERIES * THREAD_KEY_VECTORS], sums[QUERIES * THREAD_VECTORS];
float row_max[QUERIES], row_sum[QUERIES];

void load_queries() {
    [[unroll]] for (uint i = 0; i < QUERIES; ++i) {
        Row row = row_at(i);
        uint start = row.head.q_base + row.query * q_strides.x;
        [[unroll]] for (uint j = 0; j < THREAD_KEY_VECTORS; ++j) {
            query_rows[i * THREAD_KEY_VECTORS + j] = query_vector(start, vector_at(j, KEY_VECTORS));
        }
        [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) sums[i * THREAD_VECTORS + j] = vec4(0);
        bool is_first = part == 0 && team() == 0;
        vec2 softmax = is_first ? softmax_start(row.head, row.query) : vec2(LOWEST, 0);
        row_max[i] = softmax.x;
        row_sum[i] = softmax.y;
    }
}

vec4 plus_partners(vec4 products, uint bit) {
    products.x += shuffle_xor(products.x, bit);
    if (KEYS > 1) products.y += shuffle_xor(products.y, bit);
    if (KEYS > 2) products.z += shuffle_xor(products.z, bit);
    if (KEYS > 3) products.w += shuffle_xor(products.w, bit);
    return products;
}

// Sums over the team, for up to four queries and four keys. Those are spelled out, since NVIDIA's
// compiler keeps the arrays that a loop with a shuffle indexes in memory.
mat4 team_total(mat4 products) {
    [[unroll]] for (uint bit = 1; bit < LANES; bit *= 2) {
        products[0] = plus_partners(products[0], bit);
        if (QUERIES > 1) products[1] = plus_partners(products[1], bit);
        if (QUERIES > 2) products[2] = plus_partners(products[2], bit);
        if (QUERIES > 3) products[3] = plus_partners(products[3], bit);
    }
    return products;
}

// Takes this team's keys from `first` on. Those from `stored` on are not read, and those from
// `end` on don't count.
void add_keys(uint first, uint stored, uint end) {
    // All loads are issued before the first use, so that their latencies overlap.
    Head head = head_at(first_head);
    uvec4 key_rows[KEYS * THREAD_KEY_VECTORS], value_rows[KEYS * THREAD_VECTORS];
    [[unroll]] for (uint n = 0; n < KEYS; ++n) {
        uint key = first + n * TEAMS;
        [[unroll]] for (uint j = 0; j < THREAD_KEY_VECTORS; ++j) {
            uint at = head.k_base + key * k_strides.x + vector_at(j, KEY_VECTORS) * 4;
            key_rows[n * THREAD_KEY_VECTORS + j] = key < stored ? load_columns(k, at) : last_key[j];
        }
        [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) {
            uint at = head.v_base + key * v_strides.x + vector_at(j, VALUE_VECTORS) * 4;
            value_rows[n * THREAD_VECTORS + j] = key < stored ? load_columns(v, at) : last_value[j];
        }
    }

    mat4 qk = mat4(0);
    [[unroll]] for (uint n = 0; n < KEYS; ++n) {
        [[unroll]] for (uint j = 0; j < THREAD_KEY_VECTORS; ++j) {
            vec4 columns = unpacked(key_rows[n * THREAD_KEY_VECTORS + j]);
            [[unroll]] for (uint i = 0; i < QUERIES; ++i) {
                float product = dot(query_rows[i * THREAD_KEY_VECTORS + j], columns);
                qk[i][n] += KEY_VECTORS % LANES == 0 || owns(j, KEY_VECTORS) ? product : 0;
            }
        }
    }
    qk = team_total(qk);

    [[unroll]] for (uint i = 0; i < QUERIES; ++i) {
        Row row = row_at(i);
        float scores[KEYS], new_max = row_max[i];
        [[unroll]] for (uint n = 0; n < KEYS; ++n) {
            uint key = first + n * TEAMS;
            scores[n] = key < end ? score_of(qk[i][n], row.head, row.query, key) : UNSEEN;
            new_max = max(new_max, scores[n]);
        }
        float rescale = weight_of(row_max[i], new_max);
        row_max[i] = new_max;
        row_sum[i] *= rescale;
        [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) {
            sums[i * THREAD_VECTORS + j] *= rescale;
        }
        [[unroll]] for (uint n = 0; n < KEYS; ++n) {
            float weight = weight_of(scores[n], new_max);
            row_sum[i] += weight;
            [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) {
                vec4 columns = unpacked(value_rows[n * THREAD_VECTORS + j]);
                sums[i * THREAD_VECTORS + j] += weight * columns;
            }
        }
    }
}

shared float team_max[QUERIES * TEAMS], team_sum[QUERIES * TEAMS];
shared vec4 team_sums[QUERIES * TEAMS * VALUE_VECTORS];

float workgroup_max(uint i) {
    float maximum = LOWEST;
    [[unroll]] for (uint n = 0; n < TEAMS; ++n) maximum = max(maximum, team_max[i * TEAMS + n]);
    return maximum;
}

// The teams agree on each row's maximum first, so that their sums need only be added.
void share_sums() {
    [[unroll]] for (uint i = 0; i < QUERIES; ++i) {
        if (thread_in_row() == 0) team_max[i * TEAMS + team()] = row_max[i];
    }
    barrier();
    [[unroll]] for (uint i = 0; i < QUERIES; ++i) {
        float rescale = weight_of(row_max[i], workgroup_max(i));
        if (thread_in_row() == 0) team_sum[i * TEAMS + team()] = rescale * row_sum[i];
        [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) {
            uint at = (i * TEAMS + team()) * VALUE_VECTORS + vector_at(j, VALUE_VECTORS);
            if (owns(j, VALUE_VECTORS)) team_sums[at] = rescale * sums[i * THREAD_VECTORS + j];
        }
    }
    barrier();
}

// Adds up the teams' sums for four columns of row `i`.
void store_vector(uint i, uint vector) {
    Row row = row_at(i);
    float total = 0;
    vec4 sum = vec4(0);
    [[unroll]] for (uint n = 0; n < TEAMS; ++n) {
        total += team_sum[i * TEAMS + n];
        sum += team_sums[(i * TEAMS + n) * VALUE_VECTORS + vector];
    }
    store_sum(row.head, row.query, part, vector, sum, vec2(workgroup_max(i), total));
}

// The last `unstored` keys are `last_key`. The parts divide the keys that are seen, and not the
// whole cache, so that a short context is shared out too.
void attend(uint unstored) {
    uint begin = keys_begin(row_at(0).query), end = keys_end(row_at(QUERIES - 1).query);
    uint part_keys = ceil_div(end - begin, PARTS * TEAMS) * TEAMS;
    uint part_begin = begin + part * part_keys, part_end = min(part_begin + part_keys, end);
    load_queries();
    [[dont_unroll]] for (uint first = part_begin; first < part_end; first += KEYS * TEAMS) {
        add_keys(first + team(), min(part_end, end - unstored), part_end);
    }
    share_sums();
    uint vectors = min(QUERIES, queries * GROUP - first_row) * VALUE_VECTORS;
    for (uint n = local_index(); n < vectors; n += THREADS) {
        store_vector(n / VALUE_VECTORS, n % VALUE_VECTORS);
    }
}
