// The Elman RNN cell, for one timestep.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

const uint GATES = 1;
#include "recurrent.glsl"

void main() {
    locate_unit();
    value4 sums = recurrent_sums(hidden_plane(), 0, GATES);
    if (updates_unit()) store_hidden(activate_gate(0, sums[0] + projected_input(0)));
}
