// Work on lines: the runs of elements that are reduced, scanned or normalized. TEAM threads share
// a line. Where lines lie side by side in memory, COLUMNS teams are interleaved, so that
// neighbouring threads still read neighbouring elements. All three sizes are powers of two.
#include "combine.glsl"

layout(local_size_x_id = 90) in;
layout(constant_id = 90) const uint THREADS = 1;
layout(constant_id = 91) const uint TEAM = 1;
layout(constant_id = 92) const uint COLUMNS = 1;

uint local_thread() {
#if SUBGROUPS
    return gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
#else
    return gl_LocalInvocationID.x;
#endif
}

uint team_member() { return local_thread() / COLUMNS % TEAM; }

uint team_index() {
    uint in_group = local_thread() / (COLUMNS * TEAM) * COLUMNS + local_thread() % COLUMNS;
    return group_index() * (THREADS / TEAM) + in_group;
}

// Two mailboxes in turn need one barrier for each exchange, where one would need two.
shared value mailboxes[2 * THREADS];
uint mailbox = 0;

// The `x` of the member whose number differs from this one's in `bit`. The whole workgroup calls it.
value exchange(value x, uint bit) {
    uint distance = bit * COLUMNS;
#if SUBGROUPS && VALUE_IS_64_BIT
    if (distance < gl_SubgroupSize) {
        return from_bits(VALUE_DTYPE, subgroupShuffleXor(to_bits(VALUE_DTYPE, x), distance));
    }
#elif SUBGROUPS
    if (distance < gl_SubgroupSize) return subgroupShuffleXor(x, distance);
#endif
    mailbox ^= THREADS;
    mailboxes[mailbox + local_thread()] = x;
    barrier();
    return mailboxes[mailbox + (local_thread() ^ distance)];
}

// Every member gets the combination of all members' `x`.
value combine_team(uint how, value x) {
    [[unroll]] for (uint bit = 1; bit < TEAM; bit *= 2) x = combine(how, x, exchange(x, bit));
    return x;
}

// The coordinates of the `index`-th element of `shape`, whose axes run from the innermost outwards.
uvec4 coordinates(uint index, uvec4 shape, uint rank) {
    uvec4 position = uvec4(0);
    [[unroll]] for (uint axis = 0; axis < rank; ++axis) {
        uint outer = axis == rank - 1 ? 0 : index / shape[axis];
        position[axis] = index - outer * shape[axis];
        index = outer;
    }
    return position;
}
