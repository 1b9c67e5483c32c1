#version 450
// Far more than the 128 bytes that Vulkan guarantees.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
layout(push_constant) uniform Arguments { float weights[2048]; };  // fault

void main() { data[0] = weights[1]; }
