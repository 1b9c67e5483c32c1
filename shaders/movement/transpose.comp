// Tiled transpose: the target is contiguous along axis 0 and the source along axis 1. A workgroup
// stages one tile in shared memory, so that both its loads and its stores are coalesced.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint RANK = 2;
layout(constant_id = 1) const uint TILE = 32;

INPUT(0, source)
OUTPUT(1, target)

layout(push_constant) uniform Arguments {
    uint source_offset, target_offset;
    uint shape[8];
    int source_strides[8], target_strides[8];
};

const uint WORDS = size_of(source_DTYPE) == 8 ? 2 : 1;
const uint PITCH = TILE + 1;  // avoids bank conflicts when a column is read
shared uint tile[WORDS * TILE * PITCH];

void main() {
    uint rest = group_index();
    uvec2 corner, base = uvec2(source_offset, target_offset);
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        uint size = axis < 2 ? TILE : 1, tiles = ceil_div(shape[axis], size);
        uint coordinate = rest % tiles * size;
        rest /= tiles;
        if (axis < 2) corner[axis] = coordinate;
        base += coordinate * uvec2(source_strides[axis], target_strides[axis]);
    }
    if (rest > 0) return;

    const uint rows_at_once = gl_WorkGroupSize.x / TILE;
    uvec2 remaining = uvec2(shape[0], shape[1]) - corner;
    uint lane = gl_LocalInvocationID.x % TILE, first = gl_LocalInvocationID.x / TILE;
    [[unroll]] for (uint n = 0; n < TILE / rows_at_once; ++n) {
        uint row = first + n * rows_at_once;
        uint at = min(row, remaining.x - 1) * source_strides[0] + min(lane, remaining.y - 1);
        uvec2 bits = load_bits_source(base.x + at);
        [[unroll]] for (uint word = 0; word < WORDS; ++word) {
            tile[(word * TILE + row) * PITCH + lane] = bits[word];
        }
    }
    barrier();
    [[unroll]] for (uint n = 0; n < TILE / rows_at_once; ++n) {
        uint row = first + n * rows_at_once;
        uvec2 bits = uvec2(0);
        [[unroll]] for (uint word = 0; word < WORDS; ++word) {
            bits[word] = tile[(word * TILE + lane) * PITCH + row];
        }
        if (lane < remaining.x && row < remaining.y) {
            store_bits_target(base.y + row * target_strides[1] + lane, bits);
        }
    }
}
