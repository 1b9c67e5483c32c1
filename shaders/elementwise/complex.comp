// Fused element-wise kernel for complex numbers. It takes the instructions of expression.glsl.
// A real input has an imaginary part of zero, and a real result is the real part.
// Without ALL_FUNCTIONS it has only arithmetic, and builds in a fraction of the time.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64 F32_OF_I64
#pragma variants NARROW NONE NATIVE PACKED
#pragma variants ALL_FUNCTIONS 0 1
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint INPUTS = 1;
layout(constant_id = 1) const uint RANK = 1;
layout(constant_id = 2) const uint ITEMS = 1;  // elements for each thread

INPUT(0, a)
INPUT(1, b)
INPUT(2, c)
INPUT(3, d)
INPUT(4, literals)
OUTPUT(5, result)
#include "expression.glsl"
#include "math/complex.glsl"

// Axes run from the innermost outwards.
layout(push_constant) uniform Arguments {
    uvec4 shape;
    ivec4 a_strides, b_strides, c_strides, d_strides, result_strides;
    uint a_offset, b_offset, c_offset, d_offset, result_offset, elements;
};

// A driver inlines every call before it drops a branch, so each long function has one call.
value2 transcendental(uint function, value2 z, value2 w) {
    // Swapping the parts turns an odd hyperbolic function into its circular one, and back.
    bool swaps =
        function == FN_SIN || function == FN_TAN || function == FN_ASINH || function == FN_ATAN;
    z = swaps ? z.yx : function == FN_COS ? times_i(z) : z;

    value2 y = z;
    switch (function) {
        case FN_LOG:
        case FN_LOG1P:
        case FN_LOG2:
        case FN_LOG10:
        case FN_POW: y = complex_logarithm(z, function == FN_LOG1P); break;
        case FN_ASIN:
        case FN_ASINH:
        case FN_ACOS:
        case FN_ACOSH: y = complex_asin_or_acos(function == FN_ASIN || swaps, z); break;
        case FN_ATAN:
        case FN_ATANH: y = complex_atanh(z); break;
    }
    if (function == FN_POW) y = rounded_product(y, w);

    value2 circular = cosine_and_sine(y.y);
    switch (function) {
        case FN_EXP:
        case FN_EXPM1:
        case FN_POW: y = complex_exponential(y, circular); break;
        case FN_SIN:
        case FN_SINH:
        case FN_COS:
        case FN_COSH: y = complex_sinh_or_cosh(function == FN_SINH || swaps, z, circular); break;
        case FN_TAN:
        case FN_TANH: y = complex_tanh(z, circular); break;
        case FN_LOG2: y *= LOG2_E.x; break;
        case FN_LOG10: y *= LOG10_E.x; break;
        case FN_ACOSH: y = value2(abs(y.y), copysign(y.x, z.y)); break;
    }
    if (function == FN_EXPM1) y.x = real_part_of_expm1(z, circular, y.x);
    if (function == FN_POW) y = complex_power(z, w, y);
    return swaps ? y.yx : y;
}

value2 call(uint function, value2 z, value2 w, value2 other) {
    precise value2 sum = function == FN_ADD ? z + w : z - w;
    switch (function) {
        case FN_IDENTITY: return z;
        case FN_ADD:
        case FN_SUBTRACT: return sum;
        case FN_MULTIPLY: return rounded_product(z, w);
        case FN_DIVIDE: return complex_quotient(z, w);
        case FN_NEGATIVE: return -z;
        case FN_CONJ: return conjugate(z);
        case FN_ABS: return value2(hypotenuse(z.x, z.y), 0);
        case FN_ROUND: return value2(round_to_even(z.x), round_to_even(z.y));
        case FN_MAXIMUM: return max(z, w);  // of truth values
        case FN_MINIMUM: return min(z, w);
        case FN_EQUAL: return value2(z.x == w.x && z.y == w.y, 0);
        case FN_NOT_EQUAL: return value2(!(z.x == w.x && z.y == w.y), 0);
        case FN_WHERE: return is_zero(z) ? other : w;
        case FN_ISNAN: return value2(has_nan(z), 0);
        case FN_ISINF: return value2(has_infinity(z), 0);
    }
#if ALL_FUNCTIONS
    if (function == FN_SIGN) return complex_sign(z);
    return function == FN_SQRT ? complex_root(z) : transcendental(function, z, w);
#else
    return z;
#endif
}

value2 evaluate(value2 inputs[MAX_INPUTS]) {
    value2 registers[MAX_INPUTS + MAX_INSTRUCTIONS];
    [[unroll]] for (uint n = 0; n < MAX_INPUTS; ++n) registers[n] = inputs[n];
    value2 z = inputs[0];
    [[unroll]] for (uint i = 0; i < INSTRUCTIONS; ++i) {
        uvec4 fields = instruction(i);
        value2 operands[3];
        [[unroll]] for (uint n = 0; n < 3; ++n) {
            uint source = fields[n + 1];
            value2 x = source == ZERO           ? value2(0)
                       : source < FIRST_LITERAL ? registers[source % FIRST_LITERAL]
                                                : value2(load_literals(source - FIRST_LITERAL), 0);
            operands[n] = value2(opaque(x.x, n), opaque(x.y, n + 3));
        }
        registers[MAX_INPUTS + i] = z = call(fields.x, operands[0], operands[1], operands[2]);
    }
    return z;
}

#define FETCH(operand, x)                                                                   \
    PAIR_LOADS(x)                                                                           \
    value2 fetch_##x(uvec4 position) {                                                      \
        uint at = x##_offset + offset_of(position, x##_strides);                            \
        if (operand >= INPUTS) return value2(0);                                            \
        if (kind_of(x##_DTYPE) != KIND_COMPLEX) return value2(load_##x(at), 0);             \
        return size_of(x##_DTYPE) == 4 ? uintBitsToFloat(x##_by8[at]) : load_pair_##x(at);  \
    }
FETCH(0, a)
FETCH(1, b)
FETCH(2, c)
FETCH(3, d)

PAIR_STORES(result)

void store(uvec4 position, value2 z) {
    uint at = result_offset + offset_of(position, result_strides);
    if (kind_of(result_DTYPE) != KIND_COMPLEX) {
        store_result(at, kind_of(result_DTYPE) == KIND_BOOL ? value(!is_zero(z)) : z.x);
    } else if (size_of(result_DTYPE) == 4) {
        result_by8[at] = floatBitsToUint(vec2(z));
    } else {
        store_pair_result(at, z);
    }
}

void main() {
    uint first = group_index() * gl_WorkGroupSize.x * ITEMS + gl_LocalInvocationID.x;
    if (first >= elements) return;

    // All loads are issued before the first store, so that their latencies overlap. A thread loads
    // only where it stores, so the result may replace an input.
    value2 results[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint index = first + item * gl_WorkGroupSize.x;
        uvec4 at = coordinates_of(index < elements ? index : first, shape, RANK);
        value2 inputs[MAX_INPUTS] = {fetch_a(at), fetch_b(at), fetch_c(at), fetch_d(at)};
        results[item] = evaluate(inputs);
    }
    [[unroll]] for (uint item = 0; item < ITEMS; ++item) {
        uint index = first + item * gl_WorkGroupSize.x;
        if (index < elements) store(coordinates_of(index, shape, RANK), results[item]);
    }
}
