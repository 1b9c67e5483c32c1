#version 450
// 2,048 invocations.
layout(local_size_x = 64, local_size_y = 32) in;  // fault
layout(binding = 0) buffer Data { float data[]; };

void main() { data[0] = 1; }
