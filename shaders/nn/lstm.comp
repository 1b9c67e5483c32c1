// The long short-term memory (LSTM) cell.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

const uint INPUT_GATE = 0, OUTPUT_GATE = 1, FORGET_GATE = 2, CANDIDATE = 3, GATES = 4;
#include "recurrent.glsl"

layout(constant_id = 8) const bool HAS_PEEPHOLES = false;
layout(constant_id = 9) const bool INPUT_FORGET = false;  // the forget gate is 1 - the input gate

INPUT(6, peepholes)   // (directions, 3, units)
INOUT(7, cell_state)  // (directions, batch, units)

value cell = 0;
value4 peephole = value4(0);

void load_unit() {
    cell = load_cell_state(index);
    [[unroll]] for (uint gate = 0; HAS_PEEPHOLES && gate < CANDIDATE; ++gate) {
        peephole[gate] = load_peepholes((direction * CANDIDATE + gate) * units + unit);
    }
}

value open_gate(uint gate, value4 sums) {
    return activate_gate(0, HAS_PEEPHOLES ? sums[gate] + peephole[gate] * cell : sums[gate]);
}

void update_unit(value4 inputs) {
    uint slot = timestep % 2;
    value4 sums = recurrent_sums(slot, ALL_GATES) + inputs;
    value input_gate = open_gate(INPUT_GATE, sums);
    value forget_gate = INPUT_FORGET ? 1 - input_gate : open_gate(FORGET_GATE, sums);
    value candidate = activate_gate(1, sums[CANDIDATE]);
    if (!is_padding()) cell = forget_gate * cell + input_gate * candidate;
    finish_timestep(1 - slot, open_gate(OUTPUT_GATE, sums) * activate(2, cell));
}

void store_unit() { store_cell_state(index, cell); }
