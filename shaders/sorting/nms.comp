// One pass of tiled greedy non-maximum suppression. Each class's candidates are sorted by score,
// and a workgroup takes one tile. The survivors of the tile before `first_tile` suppress the
// later candidates that they overlap. Then `first_tile` is resolved within itself, and is final.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint TILE = 256;

INPUT(0, boxes)  // (batches, count, 4): two opposite corners
INPUT(1, order)  // (batches, classes, count): each candidate's box
INPUT(2, limit)  // the largest intersection over union that two survivors may have
INOUT(3, alive)  // as `order`

layout(push_constant) uniform Arguments {
    uint rows, classes, count, first_tile;
};

shared vec4 tile_boxes[TILE];
shared bool tile_alive[TILE];
shared bool any_in_tile_alive;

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

// Whether the intersection over union exceeds `most`. It multiplies, since a GPU's division is
// inexact. A ratio that would round to `most` does not exceed it.
bool overlaps(vec4 a, vec4 b, float most) {
    const float ROUNDING = 1.0 + 1.0 / (1 << 23);
    float intersection = area(max(a.xy, b.xy), min(a.zw, b.zw));
    precise float allowed = (area(a.xy, a.zw) + area(b.xy, b.zw) - intersection) * most * ROUNDING;
    return intersection > 0 && intersection > allowed;
}

// Stages a tile's boxes in shared memory, and returns whether any of them is alive.
bool stage_tile(vec4 box, bool is_alive) {
    barrier();
    if (gl_LocalInvocationID.x == 0) any_in_tile_alive = false;
    barrier();
    tile_boxes[gl_LocalInvocationID.x] = box;
    tile_alive[gl_LocalInvocationID.x] = is_alive;
    if (is_alive) any_in_tile_alive = true;
    barrier();
    return any_in_tile_alive;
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
        uint earlier = (first_tile - 1) * TILE + thread;
        bool any_alive =
            stage_tile(box_of(row, earlier), load_bits_alive(row * count + earlier).x != 0);
        for (uint n = 0; n < TILE && any_alive && is_alive; ++n) {
            is_alive = !(tile_alive[n] && overlaps(tile_boxes[n], box, most));
        }
    }
    if (tile == first_tile && stage_tile(box, is_alive)) {
        for (uint n = 0; n < TILE; ++n) {
            // Only earlier boxes suppress box n, so its flag is final, and this branch is uniform.
            if (!tile_alive[n]) continue;
            if (thread > n && overlaps(tile_boxes[n], box, most)) tile_alive[thread] = false;
            barrier();
        }
        is_alive = tile_alive[thread];
    }
    if (rank < count) store_bits_alive(row * count + rank, uvec2(is_alive, 0));
}
