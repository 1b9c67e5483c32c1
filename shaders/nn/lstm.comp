// The LSTM cell for one timestep, in both directions. LANES threads share a hidden unit's four dot
// products with the hidden state. They add their sums in a tree, and lane 0 updates the unit.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW 0 1
#include "common.glsl"
#define FAMILIES (1u << FN_SIGMOID / 8 | 1u << FN_TANH / 8)
#include "functions.glsl"

const uint THREADS = 128;
layout(local_size_x = THREADS) in;
layout(constant_id = 0) const uint LANES = 1;  // a power of two
layout(constant_id = 1) const bool VECTORIZED = false;

INPUT(0, projected)   // (timesteps, batch, directions, 4, units): x @ weights.T + bias
INPUT(1, recurrence)  // (directions, 4, units, units)
INPUT(2, hidden)      // (directions, batch, units), as are the next three
INPUT(3, cell)
OUTPUT(4, next_hidden)
OUTPUT(5, next_cell)
OUTPUT(6, sequence)  // (timesteps, directions, batch, units)

layout(push_constant) uniform Arguments { uint timestep, timesteps, directions, batch, units; };

shared value4 partial[THREADS];

value activate(uint function, value x) { return call(function, projected_DTYPE, x, x, x); }

value4 recurrent_sums(uint direction, uint row, uint unit, uint lane) {
    uint state = row * units, weights = (direction * 4 * units + unit) * units;
    uint width = VECTORIZED ? 4 : 1;
    value4 sums = value4(0);
    for (uint k = lane * width; k < units; k += LANES * width) {
        value4 h = VECTORIZED ? load4_hidden(state + k) : value4(load_hidden(state + k));
        [[unroll]] for (uint gate = 0; gate < 4; ++gate) {
            uint at = weights + gate * units * units + k;
            sums[gate] += VECTORIZED ? dot(h, load4_recurrence(at)) : h.x * load_recurrence(at);
        }
    }
    return sums;
}

void main() {
    uint index = thread_index() / LANES, lane = thread_index() % LANES;
    uint row = index / units, unit = index % units, direction = row / batch;
    bool active_unit = direction < directions;
    value4 gates = active_unit ? recurrent_sums(direction, row, unit, lane) : value4(0);

    uint thread = gl_LocalInvocationID.x;
    for (uint stride = LANES / 2; stride > 0; stride /= 2) {
        if (lane >= stride && lane < 2 * stride) partial[thread] = gates;
        barrier();
        if (lane < stride) gates += partial[thread + stride];
    }
    if (!active_unit || lane != 0) return;

    uint time = direction == 0 ? timestep : timesteps - 1 - timestep;
    uint first = ((time * batch + row % batch) * directions + direction) * 4 * units + unit;
    [[unroll]] for (uint gate = 0; gate < 4; ++gate) {
        value sum = gates[gate] + load_projected(first + gate * units);
        gates[gate] = activate(gate == 3 ? FN_TANH : FN_SIGMOID, sum);
    }
    value input_gate = gates[0], output_gate = gates[1], forget_gate = gates[2];
    value candidate = gates[3];
    value new_cell = forget_gate * load_cell(index) + input_gate * candidate;
    value new_hidden = output_gate * activate(FN_TANH, new_cell);
    store_next_cell(index, new_cell);
    store_next_hidden(index, new_hidden);
    store_sequence(time * directions * batch * units + index, new_hidden);
}
