// The statistics of softmax and the norms, for a row or for a part of one.

// With SOFTMAX, softmax or its logarithm. Without it, layer norm, or RMS norm if not CENTRED.
layout(constant_id = 0) const bool SOFTMAX = false;
layout(constant_id = 1) const bool LOGARITHMIC = false;
layout(constant_id = 2) const bool CENTRED = false;
// The result is one number for each row: its variance, or the root of that.
layout(constant_id = 14) const bool SUMMARIZES = false;
layout(constant_id = 15) const bool TAKES_ROOT = false;

struct Statistics {
    value shift;       // the maximum, or the mean
    value correction;  // the mean's rounding error, which matters far from 0
    value sum;         // of the shifted elements' exponentials, or of their squares
    // A norm counts its elements. Log-softmax counts the largest, and keeps their terms out of the
    // sum, since a term of 1 would swamp small ones.
    value count;
};

#if VALUE == F64
const uint FAMILIES = 0;
#include "functions.glsl"

value exp_of(value x) { return exponential(value2(x, 0)); }
value log_of_one_plus(value x) { return logarithm_family(FN_LOG1P, x); }
value inverse_root(value x) { return 1 / square_root(x); }
#else
value exp_of(value x) { return exp(x); }

// For x >= 0. Near 1, log() is accurate only in absolute terms.
value log_of_one_plus(value x) {
    value s = x / (2 + x), s2 = s * s;
    value series = 2 * s * (1 + s2 * (1.0 / 3 + s2 * (1.0 / 5 + s2 * (1.0 / 7 + s2 / 9))));
    return x < 0.5 ? series : log(1 + x);
}

value inverse_root(value x) { return inversesqrt(x); }
#endif
