// The gated recurrent unit (GRU), for one timestep. Where the reset gate comes before the
// candidate's recurrence, that product needs the reset gates of all units. A timestep is then two
// passes: one for the gates, and one for the candidate.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

const uint UPDATE_GATE = 0, RESET_GATE = 1, CANDIDATE = 2, GATES = 3;
#include "recurrent.glsl"

// What this pass computes.
layout(constant_id = 6) const bool WITH_GATES = true;
layout(constant_id = 7) const bool WITH_CANDIDATE = true;

INPUT(6, recurrent_bias)  // (directions, GATES, units)

// What the first of two passes leaves for the second.
const uint UPDATE_PLANE = 2, RESET_HIDDEN_PLANE = 3;

value biased(uint gate, value4 sums) {
    return sums[gate] + load_recurrent_bias((direction * GATES + gate) * units + unit);
}

value open_gate(uint gate, value4 sums) {
    return activate_gate(0, projected_input(gate) + biased(gate, sums));
}

void main() {
    locate_unit();
    value4 sums = recurrent_sums(WITH_GATES ? hidden_plane() : RESET_HIDDEN_PLANE,
                                 WITH_GATES ? 0 : CANDIDATE, WITH_CANDIDATE ? GATES : CANDIDATE);
    if (!updates_unit()) return;

    value hidden = previous_hidden();
    value update = WITH_GATES ? open_gate(UPDATE_GATE, sums) : load_state(in_plane(UPDATE_PLANE));
    value reset = WITH_GATES ? open_gate(RESET_GATE, sums) : 1;
    if (WITH_CANDIDATE) {
        value sum = projected_input(CANDIDATE) + reset * biased(CANDIDATE, sums);
        store_hidden((1 - update) * activate_gate(1, sum) + update * hidden);
    } else {
        store_state(in_plane(UPDATE_PLANE), update);
        store_state(in_plane(RESET_HIDDEN_PLANE), reset * hidden);
    }
}
