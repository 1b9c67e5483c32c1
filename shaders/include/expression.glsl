// Evaluates a fused element-wise expression, given as a list of instructions in SSA form. They are
// specialization constants, so the driver compiles exactly that expression. The shader declares
// INPUT(n, literals) before it includes this file.
//
// An instruction's code is four bytes: a function and three operands. An operand is an input, the
// result of an earlier instruction (numbered after the inputs), or a literal.

const uint MAX_INPUTS = 4;
const uint MAX_INSTRUCTIONS = 12;
const uint FIRST_LITERAL = 16;
const uint ZERO = 255;  // the commonest literal needs no load

layout(constant_id = 50) const uint EXPRESSION_DTYPE = 0;
layout(constant_id = 51) const uint INSTRUCTIONS = 0;
layout(constant_id = 52) const uint CODE_0 = 0;
layout(constant_id = 53) const uint CODE_1 = 0;
layout(constant_id = 54) const uint CODE_2 = 0;
layout(constant_id = 55) const uint CODE_3 = 0;
layout(constant_id = 56) const uint CODE_4 = 0;
layout(constant_id = 57) const uint CODE_5 = 0;
layout(constant_id = 58) const uint CODE_6 = 0;
layout(constant_id = 59) const uint CODE_7 = 0;
layout(constant_id = 60) const uint CODE_8 = 0;
layout(constant_id = 61) const uint CODE_9 = 0;
layout(constant_id = 62) const uint CODE_10 = 0;
layout(constant_id = 63) const uint CODE_11 = 0;
// Two bits for each instruction, 1 for float16 and 2 for bfloat16: the dtype of its operands, and
// the one that its result is rounded to.
layout(constant_id = 64) const uint HALF_OPERANDS = 0;
layout(constant_id = 65) const uint HALF_RESULTS = 0;
// Whether the module declares SignedZeroInfNanPreserve.
layout(constant_id = 66) const bool PRESERVES_NAN = false;

// The families of functions that the instructions call.
#define family_bit(code) (1u << (code & 255u) / 8)
const uint FAMILIES = family_bit(CODE_0) | family_bit(CODE_1) | family_bit(CODE_2) |
                      family_bit(CODE_3) | family_bit(CODE_4) | family_bit(CODE_5) |
                      family_bit(CODE_6) | family_bit(CODE_7) | family_bit(CODE_8) |
                      family_bit(CODE_9) | family_bit(CODE_10) | family_bit(CODE_11);
#include "functions.glsl"

// Without that mode, a compiler may assume that no float is NaN or infinite, and so turn x * 0 and
// x - x into 0. It can't if it doesn't know where an operand comes from. The grid is always one
// workgroup deep, so this XORs with zero, but only the host knows it.
value opaque(value x, uint operand) {
#if VALUE_IS_FLOAT
    return with_top_word(x, top_word(x) ^ ((gl_NumWorkGroups.z - 1) << operand));
#else
    return x;
#endif
}

// The XOR costs a CNN up to 3% of its time on an H200, so it is left out where the mode will do.
// Zero stays opaque, since lavapipe folds x / 0 to infinity even then.
value variable(value x, uint operand) { return PRESERVES_NAN ? x : opaque(x, operand); }

uvec4 instruction(uint i) {
    uint codes[MAX_INSTRUCTIONS] = {CODE_0, CODE_1, CODE_2, CODE_3, CODE_4,  CODE_5,
                                    CODE_6, CODE_7, CODE_8, CODE_9, CODE_10, CODE_11};
    return split_bytes(codes[i]);
}

value evaluate(value4 inputs) {
    value registers[MAX_INPUTS + MAX_INSTRUCTIONS];
    [[unroll]] for (uint n = 0; n < MAX_INPUTS; ++n) registers[n] = inputs[n];

    value result = inputs[0];
    [[unroll]] for (uint i = 0; i < INSTRUCTIONS; ++i) {
        uvec4 fields = instruction(i);
        value operands[3];
        [[unroll]] for (uint n = 0; n < 3; ++n) {
            uint source = fields[n + 1];
            operands[n] = source == ZERO           ? opaque(from_int(0), n)
                          : source < FIRST_LITERAL ? variable(registers[source % FIRST_LITERAL], n)
                                                   : load_literals(source - FIRST_LITERAL);
        }
        uvec2 halves = uvec2(HALF_OPERANDS, HALF_RESULTS) >> 2 * i & 3u;
        uint dtype = halves.x == 0   ? EXPRESSION_DTYPE
                     : halves.x == 1 ? FLOAT16_DTYPE
                                     : BFLOAT16_DTYPE;
        result = call(fields.x, dtype, operands[0], operands[1], operands[2]);
#if VALUE == F32
        if (halves.y == 1) result = unpackHalf2x16(half_bits(result)).x;
        if (halves.y == 2) result = uintBitsToFloat(bfloat_bits(result) << 16);
#endif
        registers[MAX_INPUTS + i] = result;
    }
    return result;
}
