// The gated recurrent unit (GRU). Where the reset gate comes before the candidate's recurrence,
// that product needs the reset gates of all units. A timestep is then two passes: one for the
// gates, and one for the candidate.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

const uint UPDATE_GATE = 0, RESET_GATE = 1, CANDIDATE = 2, GATES = 3;
#include "recurrent.glsl"

layout(constant_id = 8) const bool LINEAR_BEFORE_RESET = true;
// The passes of this dispatch, if there are two.
layout(constant_id = 9) const bool WITH_GATES = true;
layout(constant_id = 10) const bool WITH_CANDIDATE = true;

INPUT(6, recurrent_bias)  // (directions, GATES, units)
INOUT(7, update_gates)    // (directions, batch, units), between two dispatches of a timestep

value4 bias = value4(0);
value update = 0;

void load_unit() {
    bias = LOAD_GATES(recurrent_bias, direction * GATES * units + unit, units);
    if (!WITH_GATES) update = load_update_gates(index);
}

void update_unit(value4 inputs) {
    uint slot = LINEAR_BEFORE_RESET ? timestep % 2 : 0;
    value4 sums = value4(0);
    value reset = 0;
    if (WITH_GATES) {
        sums = recurrent_sums(slot, bvec4(true, true, LINEAR_BEFORE_RESET, false)) + bias;
        update = activate_gate(0, inputs[UPDATE_GATE] + sums[UPDATE_GATE]);
        reset = activate_gate(0, inputs[RESET_GATE] + sums[RESET_GATE]);
        if (!LINEAR_BEFORE_RESET) publish(1, reset * hidden);
    }
    if (WITH_CANDIDATE) {
        value recurrent = LINEAR_BEFORE_RESET
                              ? reset * sums[CANDIDATE]
                              : (recurrent_sums(1, bvec4(0, 0, 1, 0)) + bias)[CANDIDATE];
        value candidate = activate_gate(1, inputs[CANDIDATE] + recurrent);
        finish_timestep(LINEAR_BEFORE_RESET ? 1 - slot : 0,
                        (1 - update) * candidate + update * hidden);
    }
}

void store_unit() {
    if (!WITH_CANDIDATE) store_update_gates(index, update);
}
