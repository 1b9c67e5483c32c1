// The activation functions of a recurrent layer. Python finds a function's number by its name here.
#define FAMILIES 0u
#include "functions.glsl"

const uint ACTIVATION_SIGMOID = 0;
const uint ACTIVATION_TANH = 1;
const uint ACTIVATION_RELU = 2;
const uint ACTIVATION_AFFINE = 3;
const uint ACTIVATION_LEAKYRELU = 4;
const uint ACTIVATION_THRESHOLDEDRELU = 5;
const uint ACTIVATION_SCALEDTANH = 6;
const uint ACTIVATION_HARDSIGMOID = 7;
const uint ACTIVATION_ELU = 8;
const uint ACTIVATION_SOFTSIGN = 9;
const uint ACTIVATION_SOFTPLUS = 10;

// These keep a NaN. Without is_nan(), a driver may turn the comparisons into min, max or saturate
// instructions, which drop it.
value at_least(value x, value low) { return x > low || is_nan(x) ? x : low; }
value at_most(value x, value high) { return x < high || is_nan(x) ? x : high; }
value clamped(value x, value low, value high) { return at_most(at_least(x, low), high); }

// The functions share one call of the exponential, since a driver inlines only so many calls.
value activation(uint function, value x, value alpha, value beta) {
    uint kind = function == ACTIVATION_SIGMOID    ? FN_SIGMOID
                : function == ACTIVATION_ELU      ? FN_EXPM1
                : function == ACTIVATION_SOFTPLUS ? FN_EXP
                                                  : FN_TANH;
    value argument = function == ACTIVATION_SCALEDTANH ? beta * x
                     : function == ACTIVATION_SOFTPLUS ? -abs(x)
                                                       : x;
    value curve = exponential_family(kind, argument), positive_part = at_least(x, 0);
    switch (function) {
        case ACTIVATION_RELU: return positive_part;
        case ACTIVATION_AFFINE: return alpha * x + beta;
        case ACTIVATION_LEAKYRELU: return x < 0 ? alpha * x : x;
        case ACTIVATION_THRESHOLDEDRELU: return x > alpha ? x : 0;
        case ACTIVATION_SCALEDTANH: return alpha * curve;
        case ACTIVATION_HARDSIGMOID: return clamped(alpha * x + beta, 0, 1);
        case ACTIVATION_ELU: return x < 0 ? alpha * curve : x;
        case ACTIVATION_SOFTSIGN: return quotient(x, abs(x) + 1);
        case ACTIVATION_SOFTPLUS: return positive_part + logarithm_family(FN_LOG1P, curve);
    }
    return curve;
}
