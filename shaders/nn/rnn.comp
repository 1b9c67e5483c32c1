// The Elman RNN cell.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"

const uint GATES = 1;
#include "recurrent.glsl"

void load_unit() {}

void update_unit(value4 inputs) {
    uint slot = timestep % 2;
    finish_timestep(1 - slot, activate_gate(0, (recurrent_sums(slot, ALL_GATES) + inputs)[0]));
}

void store_unit() {}
