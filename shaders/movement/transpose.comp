// Copies where the target is contiguous along axis 0 and the source along axis 1. Each workgroup
// turns one tile in shared memory, so that both sides are accessed in rows.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x = 256) in;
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
const uint PITCH = TILE + 1;  // puts a column's elements in different banks
shared uint tile[WORDS * TILE * PITCH];

void main() {
    uint rest = group_index();
    uvec2 corner, base = uvec2(source_offset, target_offset);
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        uint step = axis < 2 ? TILE : 1, steps = ceil_div(shape[axis], step);
        uint coordinate = rest % steps * step;
        rest /= steps;
        if (axis < 2) corner[axis] = coordinate;
        base += coordinate * uvec2(source_strides[axis], target_strides[axis]);
    }
    if (rest > 0) return;

    const uint sweep = gl_WorkGroupSize.x / TILE;
    uvec2 room = uvec2(shape[0], shape[1]) - corner;
    uint lane = gl_LocalInvocationID.x % TILE, first = gl_LocalInvocationID.x / TILE;
    [[unroll]] for (uint n = 0; n < TILE / sweep; ++n) {
        uint line = first + n * sweep;
        uint at = min(line, room.x - 1) * source_strides[0] + min(lane, room.y - 1);
        uvec2 bits = load_bits_source(base.x + at);
        [[unroll]] for (uint word = 0; word < WORDS; ++word) {
            tile[(word * TILE + line) * PITCH + lane] = bits[word];
        }
    }
    barrier();
    [[unroll]] for (uint n = 0; n < TILE / sweep; ++n) {
        uint line = first + n * sweep;
        uvec2 bits = uvec2(0);
        [[unroll]] for (uint word = 0; word < WORDS; ++word) {
            bits[word] = tile[(word * TILE + lane) * PITCH + line];
        }
        if (lane < room.x && line < room.y) {
            store_bits_target(base.y + line * target_strides[1] + lane, bits);
        }
    }
}
