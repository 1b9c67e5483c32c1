// Tiled transpose: the target is contiguous along axis 0 and the source along axis 1. A workgroup
// stages one tile in shared memory, so that both its loads and its stores are coalesced.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint RANK = 2;
// A tile's extents along axes 0 and 1. They are powers of two.
layout(constant_id = 1) const uint TILE_0 = 32;
layout(constant_id = 2) const uint TILE_1 = 32;

INPUT(0, source)
OUTPUT(1, target)

layout(push_constant) uniform Arguments {
    uint source_offset, target_offset;
    uint shape[8];
    int source_strides[8], target_strides[8];
};

const uint WORDS = size_of(source_DTYPE) == 8 ? 2 : 1;
const uint PITCH = TILE_1 + (TILE_0 < 32 ? 32 / TILE_0 : 1);  // avoids bank conflicts in a column
shared uint tile[WORDS * TILE_0 * PITCH];

void main() {
    uint rest = group_index();
    uvec2 corner = uvec2(0), base = uvec2(source_offset, target_offset);
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        uint size = axis == 0 ? TILE_0 : axis == 1 ? TILE_1 : 1;
        uint tiles = ceil_div(shape[axis], size), coordinate = rest % tiles * size;
        rest /= tiles;
        if (axis < 2) corner[axis] = coordinate;
        base += coordinate * uvec2(source_strides[axis], target_strides[axis]);
    }
    if (rest > 0) return;

    const uint threads = gl_WorkGroupSize.x;
    uvec2 remaining = uvec2(shape[0], shape[1]) - corner;
    [[unroll]] for (uint first = 0; first < TILE_0 * TILE_1; first += threads) {
        uint n = first + gl_LocalInvocationID.x;
        uvec2 at = uvec2(n / TILE_1, n % TILE_1), inside = min(at, remaining - 1);
        uvec2 bits = load_bits_source(base.x + inside.x * source_strides[0] + inside.y);
        [[unroll]] for (uint word = 0; word < WORDS; ++word) {
            tile[(word * TILE_0 + at.x) * PITCH + at.y] = bits[word];
        }
    }
    barrier();
    [[unroll]] for (uint first = 0; first < TILE_0 * TILE_1; first += threads) {
        uint n = first + gl_LocalInvocationID.x;
        uvec2 at = uvec2(n % TILE_0, n / TILE_0), bits = uvec2(0);
        [[unroll]] for (uint word = 0; word < WORDS; ++word) {
            bits[word] = tile[(word * TILE_0 + at.x) * PITCH + at.y];
        }
        if (at.x < remaining.x && at.y < remaining.y) {
            store_bits_target(base.y + at.y * target_strides[1] + at.x, bits);
        }
    }
}
