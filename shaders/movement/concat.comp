// Batched strided copy: writes up to SOURCES tensors to their pieces of one target, with vector
// loads and stores of WIDTH elements. Neighbouring workgroups take different pieces, so that narrow
// pieces, which interleave in the target, meet in the cache.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants SOURCES 4 28 124
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint RANK = 1;
layout(constant_id = 1) const uint WIDTH = 1;
layout(constant_id = 2) const uint ITEMS = 1;  // vectors for each thread

// An array of bindings would need a device feature to be indexed by a variable.
// clang-format off
#define FIRST_4(F) F(0) F(1) F(2) F(3)
#define FIRST_28(F) FIRST_4(F) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) \
    F(16) F(17) F(18) F(19) F(20) F(21) F(22) F(23) F(24) F(25) F(26) F(27)
#define FIRST_124(F) FIRST_28(F) F(28) F(29) F(30) F(31) F(32) F(33) F(34) F(35) F(36) F(37) F(38) \
    F(39) F(40) F(41) F(42) F(43) F(44) F(45) F(46) F(47) F(48) F(49) F(50) F(51) F(52) F(53) \
    F(54) F(55) F(56) F(57) F(58) F(59) F(60) F(61) F(62) F(63) F(64) F(65) F(66) F(67) F(68) \
    F(69) F(70) F(71) F(72) F(73) F(74) F(75) F(76) F(77) F(78) F(79) F(80) F(81) F(82) F(83) \
    F(84) F(85) F(86) F(87) F(88) F(89) F(90) F(91) F(92) F(93) F(94) F(95) F(96) F(97) F(98) \
    F(99) F(100) F(101) F(102) F(103) F(104) F(105) F(106) F(107) F(108) F(109) F(110) F(111) \
    F(112) F(113) F(114) F(115) F(116) F(117) F(118) F(119) F(120) F(121) F(122) F(123)
// clang-format on
#if SOURCES == 4
#define EACH_SOURCE(F) FIRST_4(F)
#elif SOURCES == 28
#define EACH_SOURCE(F) FIRST_28(F)
#else
#define EACH_SOURCE(F) FIRST_124(F)
#endif

// Axes run from the innermost outwards, and everything counts vectors.
struct Piece {
    uvec4 shape;
    ivec4 source_strides, target_strides;
    uint vectors, source_start, target_start;
};

#define DECLARE(n) INPUT(n, source##n)
EACH_SOURCE(DECLARE)
BLOCK(SOURCES, readonly, Piece, pieces)
OUTPUT(SOURCES + 1, target)

layout(push_constant) uniform Arguments {
    uint count;  // of the pieces
};

#define EACH_ITEM [[unroll]] for (uint item = 0; item < ITEMS; ++item)
#define LOAD(n)                                                          \
    case n:                                                              \
        EACH_ITEM data[item] = load_vector_source##n(bytes, from[item]); \
        break;

void main() {
    const uint bytes = WIDTH * size_of(target_DTYPE), threads = gl_WorkGroupSize.x;
    uint source = group_index() % count;
    uint first = group_index() / count * threads * ITEMS + gl_LocalInvocationID.x;
    Piece piece = pieces[source];
    if (first >= piece.vectors) return;

    uint from[ITEMS], to[ITEMS];
    uvec4 data[ITEMS];
    EACH_ITEM {
        uint index = min(first + item * threads, piece.vectors - 1);
        uvec4 position = coordinates_of(index, piece.shape, RANK);
        from[item] = piece.source_start + offset_of(position, piece.source_strides);
        to[item] = piece.target_start + offset_of(position, piece.target_strides);
        data[item] = uvec4(0);
    }
    switch (source) { EACH_SOURCE(LOAD) }
    EACH_ITEM {
        if (first + item * threads >= piece.vectors) return;
        store_vector_target(bytes, to[item], data[item]);
    }
}
