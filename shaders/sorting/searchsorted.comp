// Binary search: each thread counts the elements of the sorted vector `x` that come before its
// needle. Every thread takes the same number of steps, with no branch on the data.
//
// In a long vector each step would miss the cache. So the search goes down LEVELS of samples, as in
// a static B-tree: level n has every FANOUT-th element of level n - 1, and level 0 is x.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const bool RIGHT = false;  // elements equal to the needle come before it
layout(constant_id = 1) const uint LEVELS = 0;
const uint FANOUT_BITS = 3, FANOUT = 1 << FANOUT_BITS;

INPUT(0, x)
INPUT(1, needles)  // of the same dtype
INPUT(2, samples)  // likewise
OUTPUT(3, positions)

layout(push_constant) uniform Arguments {
    uint x_offset, needles_offset, samples_offset, positions_offset;
    uint x_size, count;
    uint level_starts[8];  // in samples, from level 1 on
};

const uint flip = 0, nan_key = ~0u;  // keys ascend with the elements, and NaN is last
#include "keys.glsl"

uint length_of(uint level) { return x_size >> FANOUT_BITS * level; }

bool comes_before(uint level, uint position, uvec2 needle) {
    uvec2 key = key_of(
        level == 0 ? load_bits_x(x_offset + position)
                   : load_bits_samples(samples_offset + level_starts[max(level, 1) - 1] + position));
    return RIGHT ? !exceeds(key, needle) : exceeds(needle, key);
}

// The answer on a level, given that it is `first` or one of the `candidates - 1` numbers after it.
uint search(uint level, uint first, uint candidates, uvec2 needle) {
    for (; candidates > 1; candidates -= candidates / 2) {
        first += comes_before(level, first + candidates / 2 - 1, needle) ? candidates / 2 : 0;
    }
    return first;
}

void main() {
    uint n = thread_index();
    if (n >= count) return;
    uvec2 needle = key_of(load_bits_needles(needles_offset + n));

    uint position = search(LEVELS, 0, length_of(LEVELS) + 1, needle);
    [[unroll]] for (int level = int(LEVELS) - 1; level >= 0; --level) {
        uint first = min(position * FANOUT, length_of(level) + 1 - FANOUT);
        position = search(level, first, FANOUT, needle);
    }
    store_bits_positions(positions_offset + n, uvec2(position, 0));
}
