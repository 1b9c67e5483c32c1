// The long short-term memory (LSTM) cell, for one timestep.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

const uint INPUT_GATE = 0, OUTPUT_GATE = 1, FORGET_GATE = 2, CANDIDATE = 3, GATES = 4;
#include "recurrent.glsl"

layout(constant_id = 6) const bool HAS_PEEPHOLES = false;
layout(constant_id = 7) const bool INPUT_FORGET = false;  // the forget gate is 1 - the input gate

INPUT(6, peepholes)   // (directions, 3, units)
OUTPUT(7, last_cell)  // (directions, batch, units)

const uint CELL_PLANE = 2;

value open_gate(uint gate, value4 sums, value cell) {
    value sum = sums[gate] + projected_input(gate);
    if (HAS_PEEPHOLES) sum += load_peepholes((direction * 3 + gate) * units + unit) * cell;
    return activate_gate(0, sum);
}

void main() {
    locate_unit();
    value4 sums = recurrent_sums(hidden_plane(), 0, GATES);
    if (!updates_unit()) return;

    value cell = load_state(in_plane(CELL_PLANE));
    value input_gate = open_gate(INPUT_GATE, sums, cell);
    value forget_gate = INPUT_FORGET ? 1 - input_gate : open_gate(FORGET_GATE, sums, cell);
    value candidate = activate_gate(1, sums[CANDIDATE] + projected_input(CANDIDATE));
    if (!is_padding()) cell = forget_gate * cell + input_gate * candidate;
    store_hidden(open_gate(OUTPUT_GATE, sums, cell) * activate(2, cell));
    store_state(in_plane(CELL_PLANE), cell);
    if (is_last_timestep()) store_last_cell(index, cell);
}
