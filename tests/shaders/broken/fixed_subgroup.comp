#version 450
// Right only where a subgroup has 32 lanes.
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    data[i] += subgroupShuffleXor(data[i], 16);  // fault
}
