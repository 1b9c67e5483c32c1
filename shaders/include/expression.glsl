// Evaluates an expression of element-wise functions. Its steps are specialization constants, so the
// driver compiles exactly that expression. The shader declares INPUT(n, literals) before this file.
//
// A step is four bytes: a function and three arguments. An argument is an input, the result of an
// earlier step (after the inputs), or a literal (from FIRST_LITERAL on).

const uint MAX_INPUTS = 4;
const uint MAX_STEPS = 12;
const uint FIRST_LITERAL = 16;
const uint ZERO = 255;  // the commonest literal needs no load

layout(constant_id = 50) const uint EXPRESSION_DTYPE = 0;
layout(constant_id = 51) const uint STEPS = 0;
layout(constant_id = 52) const uint STEP_0 = 0;
layout(constant_id = 53) const uint STEP_1 = 0;
layout(constant_id = 54) const uint STEP_2 = 0;
layout(constant_id = 55) const uint STEP_3 = 0;
layout(constant_id = 56) const uint STEP_4 = 0;
layout(constant_id = 57) const uint STEP_5 = 0;
layout(constant_id = 58) const uint STEP_6 = 0;
layout(constant_id = 59) const uint STEP_7 = 0;
layout(constant_id = 60) const uint STEP_8 = 0;
layout(constant_id = 61) const uint STEP_9 = 0;
layout(constant_id = 62) const uint STEP_10 = 0;
layout(constant_id = 63) const uint STEP_11 = 0;

// The families of functions that the steps call.
#define family_bit(step) (1u << (step & 255u) / 8)
const uint FAMILIES = family_bit(STEP_0) | family_bit(STEP_1) | family_bit(STEP_2) |
                      family_bit(STEP_3) | family_bit(STEP_4) | family_bit(STEP_5) |
                      family_bit(STEP_6) | family_bit(STEP_7) | family_bit(STEP_8) |
                      family_bit(STEP_9) | family_bit(STEP_10) | family_bit(STEP_11);
#include "functions.glsl"

value evaluate(value4 inputs) {
    uint expression[MAX_STEPS] = {STEP_0, STEP_1, STEP_2, STEP_3, STEP_4,  STEP_5,
                               STEP_6, STEP_7, STEP_8, STEP_9, STEP_10, STEP_11};
    value registers[MAX_INPUTS + MAX_STEPS];
    [[unroll]] for (uint n = 0; n < MAX_INPUTS; ++n) registers[n] = inputs[n];

    value result = inputs[0];
    [[unroll]] for (uint step = 0; step < STEPS; ++step) {
        uvec4 fields = split_bytes(expression[step]);
        value arguments[3];
        [[unroll]] for (uint n = 0; n < 3; ++n) {
            uint source = fields[n + 1];
            arguments[n] = source == ZERO           ? value(0)
                           : source < FIRST_LITERAL ? registers[source % FIRST_LITERAL]
                                                    : load_literals(source - FIRST_LITERAL);
        }
        result = call(fields.x, EXPRESSION_DTYPE, arguments[0], arguments[1], arguments[2]);
        registers[MAX_INPUTS + step] = result;
    }
    return result;
}
