// Increments the 64-bit draw counter in the state of philox.comp.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 1) in;

INOUT(0, state)

void main() {
    if (++state[2] == 0) ++state[3];
}
