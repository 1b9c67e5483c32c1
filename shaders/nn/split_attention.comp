// Attention for few queries, with the keys split across workgroups.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SUBGROUPS 0 1
#include "common.glsl"
#include "attention.glsl"
#include "split_attention.glsl"

vec4 query_vector(uint start, uint vector) { return load4_q(start + vector * 4); }

void main() {
    if (!find_rows()) return;
    [[unroll]] for (uint j = 0; j < THREAD_KEY_VECTORS; ++j) last_key[j] = uvec4(0);
    [[unroll]] for (uint j = 0; j < THREAD_VECTORS; ++j) last_value[j] = uvec4(0);
    attend(0);
}
