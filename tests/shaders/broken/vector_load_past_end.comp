#version 450
// The last vector hangs over the end unless the count is a multiple of 4.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { vec4 source[]; };
layout(binding = 2) buffer Target { float target[]; };
layout(push_constant) uniform Arguments { uint count; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) target[i] = dot(source[i / 4], vec4(1));  // fault
}
