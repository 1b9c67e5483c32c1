// Finds where in memory each element of some rows of a tensor lies, whatever its strides. The tensor
// is seen as (outer, rows, inner), and the result is (outer, count, inner).
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint RANK = 1;

INPUT(0, indices)
BLOCK(1, writeonly, int, places)

// The shape and the strides are the tensor's own, innermost first. Its element 0 is at `origin`.
layout(push_constant) uniform Arguments {
    uint elements, count, rows, inner, origin;
    uint indices_offset, places_offset;
    uint shape[8];
    int strides[8];
};

const int OUT_OF_RANGE = 0x7FFFFFFF;  // which the kernel that uses the places reports

void main() {
    uint n = thread_index();
    if (n >= elements) return;

    uvec4 position = coordinates_of(n, uvec4(inner, count, 1, 1), 3);
    int index = index_from_bits(indices_DTYPE, load_bits_indices(indices_offset + position.y));
    uint row = index < 0 ? index + rows : index;
    uint element = (position.z * rows + row) * inner + position.x, place = origin;
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        place += element % shape[axis] * strides[axis];
        element /= shape[axis];
    }
    places[places_offset + n] = row < rows ? int(place) : OUT_OF_RANGE;
}
