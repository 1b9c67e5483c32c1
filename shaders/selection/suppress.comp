// One step of greedy non-maximum suppression. Each class's candidates come best first, in tiles of
// one workgroup. The survivors of the tile before `first_tile` strike out all later candidates that
// they overlap, and `first_tile`, which then has nothing more to fear from them, settles itself.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW 0 1
#include "common.glsl"

const uint TILE = 256;
layout(local_size_x = TILE) in;

INPUT(0, boxes)  // (batches, count, 4): two opposite corners
INPUT(1, order)  // (batches, classes, count): each candidate's box
INPUT(2, limit)  // the largest intersection over union that two survivors may have
INOUT(3, alive)  // as `order`

layout(push_constant) uniform Arguments {
    uint rows, classes, count, first_tile;
};

shared vec4 rivals[TILE];
shared bool rival_alive[TILE];
shared bool any_rival_alive;

// The lower corner, then the upper.
vec4 box_of(uint row, uint rank) {
    uint box = min(load_bits_order(row * count + rank).x, count - 1);
    vec4 corners = load4_boxes(4 * (row / classes * count + box));
    return vec4(min(corners.xy, corners.zw), max(corners.xy, corners.zw));
}

float area(vec2 lower, vec2 upper) {
    precise vec2 sides = max(upper - lower, 0.0);
    precise float product = sides.x * sides.y;
    return product;
}

// A GPU's division is inexact, so this multiplies, and lets a ratio that rounds to `most` pass.
bool overlaps(vec4 a, vec4 b, float most) {
    const float ROUNDING = 1.0 + 1.0 / (1 << 23);
    float both = area(max(a.xy, b.xy), min(a.zw, b.zw));
    precise float allowed = (area(a.xy, a.zw) + area(b.xy, b.zw) - both) * most * ROUNDING;
    return both > 0 && both > allowed;
}

// Makes a tile the rivals, and tells whether any of them is alive.
bool share(vec4 box, bool is_alive) {
    barrier();
    if (gl_LocalInvocationID.x == 0) any_rival_alive = false;
    barrier();
    rivals[gl_LocalInvocationID.x] = box;
    rival_alive[gl_LocalInvocationID.x] = is_alive;
    if (is_alive) any_rival_alive = true;
    barrier();
    return any_rival_alive;
}

void main() {
    uint tiles = ceil_div(count, TILE) - first_tile, thread = gl_LocalInvocationID.x;
    uint row = group_index() / tiles, tile = first_tile + group_index() % tiles;
    if (row >= rows) return;
    uint rank = tile * TILE + thread;
    float most = load_limit(0);
    vec4 box = box_of(row, min(rank, count - 1));
    bool is_alive = rank < count && load_bits_alive(row * count + rank).x != 0;

    if (first_tile > 0) {
        uint rival = (first_tile - 1) * TILE + thread;
        bool threatened = share(box_of(row, rival), load_bits_alive(row * count + rival).x != 0);
        for (uint n = 0; n < TILE && threatened && is_alive; ++n) {
            is_alive = !(rival_alive[n] && overlaps(rivals[n], box, most));
        }
    }
    if (tile == first_tile && share(box, is_alive)) {
        for (uint n = 0; n < TILE; ++n) {
            // Only earlier threads strike one out, so this is final, and the same for all.
            if (!rival_alive[n]) continue;
            if (thread > n && overlaps(rivals[n], box, most)) rival_alive[thread] = false;
            barrier();
        }
        is_alive = rival_alive[thread];
    }
    if (rank < count) store_bits_alive(row * count + rank, uvec2(is_alive, 0));
}
