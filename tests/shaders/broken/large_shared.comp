#version 450
// A vec3 takes 16 bytes in an array, so this is 1 MiB.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
shared vec3 tile[65536];  // fault

void main() {
    tile[gl_LocalInvocationIndex] = vec3(1);
    barrier();
    data[0] = tile[0].x;
}
