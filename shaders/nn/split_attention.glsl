// Attention for few queries (flash decoding). A workgroup takes QUERIES rows that share their keys,
// and one of PARTS parts of those keys. A team of LANES threads takes KEYS keys at a time, straight
// from memory, each thread some of their columns. The teams meet only at the end.
//
// With several parts, `result` gets each part's sums, for merge_attention.comp.
#include "rows.glsl"

layout(constant_id = 20) const uint PARTS = 1;

#define LANES THREADS_PER_ROW
const uint TEAMS = THREADS / LANES;
const uint KEY_VECTORS = KEY_SIZE / 4, THREAD_KEY_VECTORS = (KEY_VECTORS + LANES - 1) / LANES;
const uint VALUE_VECTORS = VALUE_SIZE / 4, THREAD_VECTORS = (VALUE_VECTORS + LANES - 1) / LANES;

// The includer defines this: four columns of a query.
vec4 query_vector(uint start, uint vector);

// Four columns of a key or value wait in registers as they lie in memory, in two words or four.
#define load_columns(x, at) load_vector_##x(4 * size_of(k_DTYPE), (at) / 4)

vec4 unpacked(uvec4 words) {
    if (k_DTYPE == FLOAT16_DTYPE) return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
    uvec4 bits = size_of(k_DTYPE) == 2 ? split_halves(words.xy) : words;
    return from_bits(k_DTYPE, Bits4(bits, uvec4(0)));
}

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

    [[unroll]] for (uint i = 0; i < QUERIES; ++i) {
        Row row = row_at(i);
        float scores[KEYS], new_max = row_max[i];
        [[unroll]] for (uint n = 0; n < KEYS; ++n) {
            float qk = 0;
            [[unroll]] for (uint j = 0; j < THREAD_KEY_VECTORS; ++j) {
                vec4 columns = unpacked(key_rows[n * THREAD_KEY_VECTORS + j]);
                float product = dot(query_rows[i * THREAD_KEY_VECTORS + j], columns);
                qk += KEY_VECTORS % LANES == 0 || owns(j, KEY_VECTORS) ? product : 0;
            }
            qk = combine_row(COMBINE_SUM, qk);
            uint key = first + n * TEAMS;
            scores[n] = key < end ? score_of(qk, row.head, row.query, key) : UNSEEN;
            new_max = max(new_max, scores[n]);
        }
        float rescale = exp(row_max[i] - new_max);
        row_max[i] = new_max;
        row_sum[i] *= rescale;
        [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) {
            sums[i * THREAD_VECTORS + j] *= rescale;
        }
        [[unroll]] for (uint n = 0; n < KEYS; ++n) {
            float weight = exp(scores[n] - new_max);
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
        float rescale = exp(row_max[i] - workgroup_max(i));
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
    if (PARTS == 1) {
        uint start = row.head.result_base + row.query * result_strides.x;
        store4_result(start + vector * 4, sum / total);
        return;
    }
    uint first = (row.head.number * queries + row.query) * (VALUE_VECTORS + 1) * PARTS + part;
    store4_result((first + vector * PARTS) * 4, sum);
    if (vector > 0) return;
    store4_result((first + VALUE_VECTORS * PARTS) * 4, vec4(workgroup_max(i), total, 0, 0));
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
