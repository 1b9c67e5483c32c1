#version 450
// An array that data indexes, and that is too long for registers, goes to memory whole.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { int data[]; };

void main() {
    uint me = gl_GlobalInvocationID.x;
    int own[600];  // fault
    for (int i = 0; i < own.length(); ++i) own[i] = data[me + i];
    for (int i = 0; i < data[0]; ++i) own[data[i]] += own[data[me + i]];
    data[me] = own[data[me]];
}
