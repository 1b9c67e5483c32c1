// The spectrum of a real signal from that of its packed form, where no one workgroup holds that.
// A thread computes two bins.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 128) in;
#include "signals.glsl"

void main() {
    if (thread_index() >= rows) return;
    Row row = locate(thread_index());
    uint k = row.column;
    value2 z = load_element(row, k), mirror = load_element(row, k == 0 ? 0 : points - k);
    store_unpacked(row, k, z, mirror, root_of_unity(k, 2 * points), load_element(row, 0).y);
}
