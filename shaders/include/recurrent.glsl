// What the cells of LSTM, GRU and RNN share. The includer declares GATES, which is at most 4, and
// defines the three functions at the end. gcops/ops/nn/recurrent_kernel.py chooses the constants.
//
// LANES threads share a hidden unit in ITEMS sequences. They split its dot products with the
// operand, which is the hidden state of all units. Then one lane updates it in each sequence.
#include "gate_activations.glsl"
#include "rows.glsl"

const uint STEPWISE = 0;    // a dispatch is one timestep
const uint PERSISTENT = 1;  // a workgroup has all units, with their weights in registers, and loops
const uint AFTER_GEMM = 2;  // a dispatch is one timestep, whose dot products a GEMM has made

layout(constant_id = 0) const uint METHOD = STEPWISE;
layout(constant_id = 1) const uint ITEMS = 1;  // a power of two up to LANES; 1 unless STEPWISE
layout(constant_id = 2) const uint LOADS = 1;  // of each gate's weights, that a lane has in flight
layout(constant_id = 3) const bool VECTORIZED = false;
layout(constant_id = 4) const bool HAS_LENGTHS = false;
layout(constant_id = 5) const bool CLIPPED = false;
// For each direction, a byte for each of the cell's activation functions.
layout(constant_id = 6) const uint FIRST_ACTIVATIONS = 0;
layout(constant_id = 7) const uint SECOND_ACTIVATIONS = 0;

INPUT(0, projected)  // (timesteps, batch, directions, GATES, units): x @ weights.T + bias
// (directions, GATES, units, units), or AFTER_GEMM the products, (directions, batch, GATES, pitch).
INPUT(1, recurrence)
INPUT(2, lengths)       // (batch), of int32
INOUT(3, operand)       // (slots, directions, batch, pitch): STEPWISE reads one and writes another
INOUT(4, hidden_state)  // (directions, batch, units)
OUTPUT(5, sequence)     // (timesteps, directions, batch, units)

layout(push_constant) uniform Arguments {
    uint iteration, timesteps_per_iteration;
    uint timesteps, directions, batch, units;
    uint pitch;           // `units`, which AFTER_GEMM may round up to whole vectors
    uint first_backward;  // the directions from this one on run backwards
    float clip;
    float alphas[6], betas[6];  // (activation functions, 2 directions)
};

#if VALUE == F64
#define value4x4 dmat4
#else
#define value4x4 mat4
#endif

#define LANES THREADS_PER_ROW
const uint WIDTH = VECTORIZED ? 4 : 1;
const uint MAX_ROUNDS = 6;  // of a reduction, which has up to 64 lanes
const bvec4 ALL_GATES = bvec4(true, GATES > 1, GATES > 2, GATES > 3);
const uint HELD_UNITS = METHOD == PERSISTENT ? THREADS / LANES : 1;
const uint HELD_COLUMNS = METHOD == PERSISTENT ? HELD_UNITS / LANES : 1;

shared value held_operand[2 * HELD_UNITS];  // zero past `units`
value4 held_weights[HELD_COLUMNS];          // each has all gates

// Threads past an edge work on the last unit or sequence, and store nothing.
uint direction, unit, first_item, item, lane;
uint index;  // in (directions, batch, units)
bool owns_unit;

uint timestep;
value hidden = 0;

void locate_unit() {
    uint row = row_index(), blocks = ceil_div(batch, ITEMS), block;
    uint padded_units = METHOD == PERSISTENT ? HELD_UNITS : units;
    if (ITEMS > 1) {  // neighbours find each other's weights in the cache
        block = row % blocks, unit = row / blocks % units;
    } else {
        unit = row % padded_units, block = row / padded_units % blocks;
    }
    direction = row >= blocks * padded_units ? 1 : 0;
    lane = thread_in_row();
    first_item = block * ITEMS, item = first_item + lane % ITEMS;
    owns_unit = row < directions * blocks * padded_units && unit < units && item < batch &&
                lane < ITEMS;
    direction = min(direction, directions - 1);
    unit = min(unit, units - 1), item = min(item, batch - 1);
    index = (direction * batch + item) * units + unit;
}

uint time_at(uint step) { return direction < first_backward ? step : timesteps - 1 - step; }

bool is_padding() { return HAS_LENGTHS && int(time_at(timestep)) >= int(lengths[item]); }

#define LOAD_GATES(tensor, first, stride)                                           \
    value4(load_##tensor(first), GATES > 1 ? load_##tensor((first) + (stride)) : 0, \
           GATES > 2 ? load_##tensor((first) + 2 * (stride)) : 0,                   \
           GATES > 3 ? load_##tensor((first) + 3 * (stride)) : 0)

value4 projected_inputs(uint step) {
    uint row = (time_at(step) * batch + item) * directions + direction;
    return LOAD_GATES(projected, row * GATES * units + unit, units);
}

uint weights_start() { return (direction * GATES * units + unit) * units; }

// A lane's columns come in runs of four, which it reads from shared memory at once.
uint held_column(uint n) { return (n / 4 * LANES + lane) * 4 + n % 4; }

void hold_weights() {
    [[unroll]] for (uint n = 0; n < HELD_COLUMNS; ++n) {
        uint k = held_column(n), at = weights_start() + min(k, units - 1);
        value4 weights = LOAD_GATES(recurrence, at, units * units);
        held_weights[n] = k < units ? weights : value4(0);
    }
}

value4 held_products(uint slot) {
    value4 sums = value4(0);
    [[unroll]] for (uint n = 0; n < HELD_COLUMNS; ++n) {
        sums += held_weights[n] * held_operand[slot * HELD_UNITS + held_column(n)];
    }
    return sums;
}

Bits4 weight_bits(uint gate, bool wanted, uint k) {
    uint at = weights_start() + gate * units * units + k;
    if (wanted && VECTORIZED) return load_bits4_recurrence(at);
    uvec2 bits = wanted ? load_bits_recurrence(at) : uvec2(0);
    return Bits4(uvec4(bits.x), uvec4(bits.y));
}

// Adds the products of LOADS loads. Nothing converts or branches between those, not even past the
// end of a row, since each would then wait for the one before.
void add_loaded_products(inout value4 sums[ITEMS], uint slot, bvec4 gates, uint first) {
    Bits4 bits[LOADS][4];
    value4 h[LOADS * ITEMS];
    [[unroll]] for (uint n = 0; n < LOADS; ++n) {
        uint k = min(first + n * LANES * WIDTH, units - WIDTH);
        [[unroll]] for (uint i = 0; i < ITEMS; ++i) {
            uint row = (slot * directions + direction) * batch + min(first_item + i, batch - 1);
            uint at = row * units + k;
            h[n * ITEMS + i] = VECTORIZED ? load4_operand(at) : value4(load_operand(at));
        }
        bits[n] = Bits4[](weight_bits(0, gates.x, k), weight_bits(1, gates.y, k),
                          weight_bits(2, gates.z, k), weight_bits(3, gates.w, k));
    }
    [[unroll]] for (uint n = 0; n < LOADS; ++n) {
        value4x4 weights = value4x4(
            from_bits(recurrence_DTYPE, bits[n][0]), from_bits(recurrence_DTYPE, bits[n][1]),
            from_bits(recurrence_DTYPE, bits[n][2]), from_bits(recurrence_DTYPE, bits[n][3]));
        bvec4 is_inside = bvec4(first + n * LANES * WIDTH < units);
        [[unroll]] for (uint i = 0; i < ITEMS; ++i) {
            value4 x = h[n * ITEMS + i];
            value4 products = VECTORIZED ? x * weights : x.x * transpose(weights)[0];
            sums[i] = mix(sums[i], sums[i] + products, is_inside);
        }
    }
}

value4 exchanged(value4 x, bvec4 gates, uint bit) {
    return value4(gates.x ? shuffle_xor(x.x, bit) : 0, gates.y ? shuffle_xor(x.y, bit) : 0,
                  gates.z ? shuffle_xor(x.z, bit) : 0, gates.w ? shuffle_xor(x.w, bit) : 0);
}

// A reduce-scatter, and then an all-reduce: a lane gets the total of sums[lane % ITEMS]. Each round
// halves the sums that a lane keeps.
value4 sum_over_lanes(value4 sums[ITEMS], bvec4 gates) {
    [[unroll]] for (uint round = 0; round < MAX_ROUNDS; ++round) {
        uint bit = 1 << round;
        bvec4 is_odd = bvec4((lane & bit) != 0);
        [[unroll]] for (uint i = 0; i < ITEMS / 2; ++i) {
            if (2 * i * bit < ITEMS && bit < ITEMS) {
                value4 even = sums[2 * i], odd = sums[2 * i + 1];
                sums[i] = mix(even, odd, is_odd) + exchanged(mix(odd, even, is_odd), gates, bit);
            }
        }
        if (bit >= ITEMS && bit < LANES) sums[0] += exchanged(sums[0], gates, bit);
    }
    return sums[0];
}

// The products of a slot of the operand with these gates' recurrence. All threads must call it.
value4 recurrent_sums(uint slot, bvec4 gates) {
    if (METHOD == AFTER_GEMM) {
        uint at = (direction * batch + item) * GATES * pitch + unit;
        return value4(gates.x ? load_recurrence(at) : 0, gates.y ? load_recurrence(at + pitch) : 0,
                      gates.z ? load_recurrence(at + 2 * pitch) : 0,
                      gates.w ? load_recurrence(at + 3 * pitch) : 0);
    }
    value4 sums[ITEMS];
    [[unroll]] for (uint i = 0; i < ITEMS; ++i) sums[i] = value4(0);
    if (METHOD == PERSISTENT) {
        sums[0] = held_products(slot);
    } else {
        [[dont_unroll]] for (uint k = lane * WIDTH; k < units; k += LOADS * LANES * WIDTH) {
            add_loaded_products(sums, slot, gates, k);
        }
    }
    return sum_over_lanes(sums, gates);
}

// Makes `x` this unit's element of a slot of the operand. All threads must call it.
void publish(uint slot, value x) {
    if (METHOD == PERSISTENT) {
        uint at = slot * HELD_UNITS + row_index() % HELD_UNITS;
        if (lane == 0) held_operand[at] = owns_unit ? x : 0;
        barrier();
    } else if (owns_unit) {
        uint plane = (METHOD == STEPWISE ? slot * directions : 0) + direction;
        store_operand((plane * batch + item) * pitch + unit, x);
    }
}

// The cell's n-th activation function.
value activate(uint n, value x) {
    uint functions = direction == 0 ? FIRST_ACTIVATIONS : SECOND_ACTIVATIONS;
    float alpha = direction == 0 ? alphas[2 * n] : alphas[2 * n + 1];
    float beta = direction == 0 ? betas[2 * n] : betas[2 * n + 1];
    return activation(functions >> 8 * n & 0xFF, x, alpha, beta);
}

value activate_gate(uint n, value sum) {
    return activate(n, CLIPPED ? clamped(sum, -clip, clip) : sum);
}

// Past its length, a sequence keeps its state and gives 0.
void finish_timestep(uint slot, value next_hidden) {
    bool padding = is_padding();
    if (!padding) hidden = next_hidden;
    uint at = time_at(timestep) * directions * batch * units + index;
    if (owns_unit) store_sequence(at, padding ? 0 : hidden);
    publish(slot, hidden);
}

// The cell. Only a thread that owns a unit loads and stores it.
void load_unit();
void update_unit(value4 inputs);
void store_unit();

void main() {
    locate_unit();
    timestep = iteration * timesteps_per_iteration;
    // These loads go first, so that they are in flight with those of the weights.
    value4 inputs = projected_inputs(timestep);
    if (owns_unit) {
        hidden = load_hidden_state(index);
        load_unit();
    }
    if (METHOD == PERSISTENT) {
        hold_weights();
        publish(0, hidden);  // timesteps_per_iteration is even
    }
    uint end = min(timestep + timesteps_per_iteration, timesteps);
    do {
        value4 next_inputs = projected_inputs(min(timestep + 1, end - 1));
        update_unit(inputs);
        inputs = next_inputs;
    } while (METHOD == PERSISTENT && ++timestep < end);
    if (owns_unit) {
        store_hidden_state(index, hidden);
        store_unit();
    }
}
