#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Counter { uint counter; };

void main() { atomicAdd(counter, 1); }
