#version 450
// A copy that writes one element too far.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 2) buffer Target { float target[]; };
layout(push_constant) uniform Arguments { uint count; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) target[i + 1] = source[i];  // fault
}
