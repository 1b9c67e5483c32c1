// What the cells of LSTM, GRU and RNN share. A dispatch computes one timestep, in both directions.
// LANES threads share a hidden unit's dot products with the hidden state. They add their sums in a
// tree, and lane 0 updates the unit. The includer declares GATES, which is at most 4.
#include "gate_activations.glsl"

const uint THREADS = 128;
layout(local_size_x = THREADS) in;
layout(constant_id = 0) const uint LANES = 1;  // a power of two
layout(constant_id = 1) const bool VECTORIZED = false;
layout(constant_id = 2) const bool HAS_LENGTHS = false;
layout(constant_id = 3) const bool CLIPPED = false;
// For each direction, a byte for each of the cell's activation functions.
layout(constant_id = 4) const uint FIRST_ACTIVATIONS = 0;
layout(constant_id = 5) const uint SECOND_ACTIVATIONS = 0;

INPUT(0, projected)   // (timesteps, batch, directions, GATES, units): x @ weights.T + bias
INPUT(1, recurrence)  // (directions, GATES, units, units)
INPUT(2, lengths)     // (batch), of int32
// (planes, directions, batch, units). Planes 0 and 1 are ping-pong buffers of the hidden state, and
// any others are the cell's own.
INOUT(3, state)
OUTPUT(4, last_hidden)  // (directions, batch, units)
OUTPUT(5, sequence)     // (timesteps, directions, batch, units)

layout(push_constant) uniform Arguments {
    uint timestep, timesteps, directions, batch, units;
    uint first_backward;  // the directions from this one on run backwards
    float clip;
    float alphas[6], betas[6];  // (activation functions, 2 directions)
};

shared value4 partial[THREADS];

// The hidden unit that this thread works on.
uint index;  // in (directions, batch, units)
uint direction, item, unit, time, lane;

void locate_unit() {
    index = thread_index() / LANES, lane = thread_index() % LANES;
    uint row = index / units;
    direction = row / batch, item = row % batch, unit = index % units;
    time = direction < first_backward ? timestep : timesteps - 1 - timestep;
}

bool updates_unit() { return direction < directions && lane == 0; }
bool is_last_timestep() { return timestep == timesteps - 1; }
bool is_padding() { return HAS_LENGTHS && int(time) >= int(lengths[item]); }

uint in_plane(uint plane) { return plane * directions * batch * units + index; }
uint hidden_plane() { return timestep % 2; }
value previous_hidden() { return load_state(in_plane(hidden_plane())); }

// The products of a plane of the state with the recurrence of the gates from `first` to before
// `end`. Every thread must call this, and lane 0 gets the result.
value4 recurrent_sums(uint plane, uint first, uint end) {
    uint row = in_plane(plane) - unit, weights = (direction * GATES * units + unit) * units;
    uint width = VECTORIZED ? 4 : 1;
    value4 sums = value4(0);
    if (direction < directions) {
        for (uint k = lane * width; k < units; k += LANES * width) {
            value4 h = VECTORIZED ? load4_state(row + k) : value4(load_state(row + k));
            [[unroll]] for (uint gate = 0; gate < GATES; ++gate) {
                if (gate < first || gate >= end) continue;
                uint at = weights + gate * units * units + k;
                sums[gate] += VECTORIZED ? dot(h, load4_recurrence(at)) : h.x * load_recurrence(at);
            }
        }
    }
    uint thread = gl_LocalInvocationID.x;
    for (uint stride = LANES / 2; stride > 0; stride /= 2) {
        if (lane >= stride && lane < 2 * stride) partial[thread] = sums;
        barrier();
        if (lane < stride) sums += partial[thread + stride];
    }
    return sums;
}

value projected_input(uint gate) {
    uint row = (time * batch + item) * directions + direction;
    return load_projected((row * GATES + gate) * units + unit);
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
void store_hidden(value hidden) {
    bool padding = is_padding();
    if (padding) hidden = previous_hidden();
    store_state(in_plane(1 - hidden_plane()), hidden);
    store_sequence(in_plane(time), padding ? 0 : hidden);
    if (is_last_timestep()) store_last_hidden(index, hidden);
}
