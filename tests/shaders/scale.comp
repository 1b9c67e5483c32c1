#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) writeonly buffer Target { float target[]; };
layout(push_constant) uniform Arguments { uint count; float factor; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) target[i] = source[i] * factor;
}
