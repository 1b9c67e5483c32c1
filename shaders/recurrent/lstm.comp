// One time step of an LSTM, in both directions. LANES threads share a hidden unit's four dot
// products with the hidden state, and the first of them then updates the unit.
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
layout(constant_id = 1) const bool WIDE = false;

INPUT(0, projected)   // (steps, batch, directions, 4, units): what the input gives each gate
INPUT(1, recurrence)  // (directions, 4, units, units)
INPUT(2, hidden)      // (directions, batch, units), as are the next three
INPUT(3, cell)
OUTPUT(4, next_hidden)
OUTPUT(5, next_cell)
OUTPUT(6, sequence)  // (steps, directions, batch, units)

layout(push_constant) uniform Arguments { uint now, steps, directions, batch, units; };

shared value4 partial[THREADS];

value activate(uint function, value x) { return call(function, projected_DTYPE, x, x, x); }

value4 recurrent_sums(uint direction, uint row, uint unit, uint lane) {
    uint state = row * units, weights = (direction * 4 * units + unit) * units;
    uint width = WIDE ? 4 : 1;
    value4 sums = value4(0);
    for (uint k = lane * width; k < units; k += LANES * width) {
        value4 four = WIDE ? load4_hidden(state + k) : value4(load_hidden(state + k));
        [[unroll]] for (uint gate = 0; gate < 4; ++gate) {
            uint at = weights + gate * units * units + k;
            sums[gate] += WIDE ? dot(four, load4_recurrence(at)) : four.x * load_recurrence(at);
        }
    }
    return sums;
}

void main() {
    uint place = thread_index() / LANES, lane = thread_index() % LANES;
    uint row = place / units, unit = place % units, direction = row / batch;
    bool active_unit = direction < directions;
    value4 gates = active_unit ? recurrent_sums(direction, row, unit, lane) : value4(0);

    uint own = gl_LocalInvocationID.x;
    for (uint gap = LANES / 2; gap > 0; gap /= 2) {
        if (lane >= gap && lane < 2 * gap) partial[own] = gates;
        barrier();
        if (lane < gap) gates += partial[own + gap];
    }
    if (!active_unit || lane != 0) return;

    uint time = direction == 0 ? now : steps - 1 - now;
    uint first = ((time * batch + row % batch) * directions + direction) * 4 * units + unit;
    [[unroll]] for (uint gate = 0; gate < 4; ++gate) {
        value sum = gates[gate] + load_projected(first + gate * units);
        gates[gate] = activate(gate == 3 ? FN_TANH : FN_SIGMOID, sum);
    }
    value admitted = gates[0], shown = gates[1], kept = gates[2], candidate = gates[3];
    value memory = kept * load_cell(place) + admitted * candidate;
    value result = shown * activate(FN_TANH, memory);
    store_next_cell(place, memory);
    store_next_hidden(place, result);
    store_sequence(time * directions * batch * units + place, result);
}
