// A count of workgroups past 65,535 is folded into rows. The last row may overshoot the count, so a
// shader checks these against its own bound.

uint group_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

// A macro, since gl_WorkGroupSize exists only after the shader's own layout line.
#define thread_index() (group_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x)

uint ceil_div(uint count, uint step) { return (count + step - 1) / step; }

uint offset_of(uvec4 position, ivec4 strides) {
    uvec4 terms = position * uvec4(strides);
    return terms.x + terms.y + terms.z + terms.w;
}
