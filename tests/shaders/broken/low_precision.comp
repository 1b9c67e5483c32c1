#version 310 es
// Overflows at 65,504 on a phone, and not on a desktop.
precision mediump float;  // fault
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };

void main() { data[gl_GlobalInvocationID.x] *= 1000.0; }
