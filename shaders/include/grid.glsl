// Linear workgroup and thread indices. More than 65,535 workgroups are dispatched as a 2-D grid,
// whose last row may overshoot, so every shader checks these indices against its own count.

// Declares the workgroup of a shader that works at any size. The plan may make it smaller.
#define WORKGROUP_UP_TO(threads) layout(local_size_x = threads, local_size_x_id = 98) in;

// The width of the grid in which a piece of a divided dispatch has its base, or 0 for a whole one.
layout(constant_id = 97) const uint DIVIDED_WIDTH = 0;

uint group_index() {
    uint width = DIVIDED_WIDTH != 0 ? DIVIDED_WIDTH : gl_NumWorkGroups.x;
    return gl_WorkGroupID.y * width + gl_WorkGroupID.x;
}

// A macro, since gl_WorkGroupSize exists only after the shader's own layout line.
#define thread_index() (group_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x)

// Numbers the workgroup's threads so that each subgroup has consecutive ones. The pipeline of a
// SUBGROUPS variant requires full subgroups, without which this would leave gaps.
uint local_index() {
#if SUBGROUPS
    return gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
#else
    return gl_LocalInvocationID.x;
#endif
}

uint ceil_div(uint count, uint divisor) { return (count + divisor - 1) / divisor; }

uint offset_of(uvec4 position, ivec4 strides) {
    uvec4 terms = position * uvec4(strides);
    return terms.x + terms.y + terms.z + terms.w;
}

// The coordinates of an element. Axes run from the innermost outwards, and `rank` is a constant.
uvec4 coordinates_of(uint index, uvec4 shape, uint rank) {
    uvec4 position = uvec4(0);
    [[unroll]] for (uint axis = 0; axis < rank; ++axis) {
        uint outer = axis == rank - 1 ? 0 : index / shape[axis];
        position[axis] = index - outer * shape[axis];
        index = outer;
    }
    return position;
}
