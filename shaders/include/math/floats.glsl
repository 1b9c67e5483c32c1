// The functions of floats.

float error_function(float x) {
    float t = 1 / (1 + 0.3275911 * abs(x));
    float p = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (1.061405429 * t - 1.453152027)));
    return sign(x) * (1 - t * p * exp(-x * x));
}

value call_for_kind(uint function, uint dtype, value a, value b) {
    float x = float(a), y = float(b);
    switch (function) {
        case FN_DIVIDE: return a / b;
        case FN_FLOOR_DIVIDE: return floor(a / b);
        case FN_REMAINDER: return mod(a, b);
        case FN_FMOD: return a - trunc(a / b) * b;
        case FN_POW: return pow(abs(x), y) * (x < 0 && mod(y, 2) == 1 ? -1 : 1);
        case FN_ABS: return abs(a);
        case FN_ISINF: return value(isinf(a));
        case FN_FLOOR: return floor(a);
        case FN_CEIL: return ceil(a);
        case FN_TRUNC: return trunc(a);
        case FN_ROUND: return roundEven(a);
        case FN_COPYSIGN: return floatBitsToInt(y) < 0 ? -abs(a) : abs(a);
        case FN_SQRT: return sqrt(a);
        case FN_HYPOT: return sqrt(a * a + b * b);
        case FN_EXP: return exp(x);
        case FN_EXPM1: return exp(x) - 1;
        case FN_SIGMOID: return 1 / (1 + exp(-x));
        case FN_TANH: return tanh(clamp(x, -20, 20));
        case FN_ERF: return error_function(x);
        case FN_GELU: return a / 2 * (1 + error_function(x * sqrt(0.5)));
        case FN_LOG: return log(x);
        case FN_LOG1P: return log(1 + x);
        case FN_LOG2: return log2(x);
        case FN_LOG10: return log(x) / log(10.0);
        case FN_ASINH: return asinh(x);
        case FN_ACOSH: return acosh(x);
        case FN_SIN: return sin(x);
        case FN_COS: return cos(x);
        case FN_TAN: return tan(x);
        case FN_ATAN2: return atan(x, y);
    }
    return a;
}
