#version 450
// Reads a neighbour's element with no barrier().
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
shared float tile[64];

void main() {
    uint i = gl_LocalInvocationIndex;
    tile[i] = data[i];
    data[i] = tile[i ^ 1];  // fault
}
