// The sliding window of a convolution or a pool. A tap is one position in its kernel.
// Vectors are (x, y, z), and an absent axis has extent 1.

layout(constant_id = 30) const uint SPATIAL_AXES = 0;
layout(constant_id = 31) const uint KERNEL_X = 1;
layout(constant_id = 32) const uint KERNEL_Y = 1;
layout(constant_id = 33) const uint KERNEL_Z = 1;
layout(constant_id = 34) const uint STRIDE_X = 1;
layout(constant_id = 35) const uint STRIDE_Y = 1;
layout(constant_id = 36) const uint STRIDE_Z = 1;
layout(constant_id = 37) const uint DILATION_X = 1;
layout(constant_id = 38) const uint DILATION_Y = 1;
layout(constant_id = 39) const uint DILATION_Z = 1;
layout(constant_id = 40) const int PAD_X = 0;
layout(constant_id = 41) const int PAD_Y = 0;
layout(constant_id = 42) const int PAD_Z = 0;
// If not 0, the padding is "same" padding, and is computed from the extents.
layout(constant_id = 43) const uint SAME_PADS = 0;
const uint SAME_LOWER = 2;  // an odd pixel goes to the start, and not to the end

const uint TAPS = KERNEL_X * KERNEL_Y * KERNEL_Z;

uvec3 window_strides() { return uvec3(STRIDE_X, STRIDE_Y, STRIDE_Z); }

// The padding at the start of each axis.
uvec3 window_pads(uvec3 input_size, uvec3 output_size) {
    if (SAME_PADS == 0) return uvec3(PAD_X, PAD_Y, PAD_Z);
    // Axis by axis: spirv-opt folds arithmetic on vectors of specialization constants wrongly.
    uvec3 last_tap = uvec3((KERNEL_X - 1) * DILATION_X, (KERNEL_Y - 1) * DILATION_Y,
                           (KERNEL_Z - 1) * DILATION_Z);
    uvec3 covered = (output_size - 1) * window_strides() + last_tap + 1;
    return (max(covered, input_size) - input_size + uint(SAME_PADS == SAME_LOWER)) / 2;
}

// Positions wrap below zero, so one unsigned comparison finds the padding on both sides.
uvec3 window_corner(uvec3 output_position, uvec3 pads) {
    return output_position * window_strides() - pads;
}

// A tap's offset from the window's corner.
uvec3 tap_shift(uint tap) {
    uint row = tap / KERNEL_X;
    uvec3 position = uvec3(tap % KERNEL_X, SPATIAL_AXES > 1 ? row % KERNEL_Y : 0,
                           SPATIAL_AXES > 2 ? row / KERNEL_Y : 0);
    return position * uvec3(DILATION_X, DILATION_Y, DILATION_Z);
}

bool is_inside(uvec3 position, uvec3 size) {
    return position.x < size.x && (SPATIAL_AXES < 2 || position.y < size.y) &&
           (SPATIAL_AXES < 3 || position.z < size.z);
}

uint pixel_number(uvec3 position, uvec3 size) {
    return (position.z * size.y + position.y) * size.x + position.x;
}

// Splits a pixel's flat index in a batch of images into its position (xyz) and its image (w).
uvec4 pixel_position(uint pixel, uvec3 size) {
    uvec4 position = uvec4(0);
    [[unroll]] for (uint axis = 0; axis < SPATIAL_AXES; ++axis) {
        position[axis] = pixel % size[axis];
        pixel /= size[axis];
    }
    return uvec4(position.xyz, pixel);
}
