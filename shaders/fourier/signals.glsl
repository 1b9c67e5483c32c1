// How the FFT's kernels find a signal, read its points and write its bins. A "row" is the work of
// one small transform: a signal, or in a transform of several passes, one column of it.
#include "math/exact.glsl"
#include "math/constants.glsl"
#include "math/pairs.glsl"

// What a tensor holds. A transform of an even number of reals works on half as many complex
// points, each made of two samples.
const uint FORM_PLAIN = 0;
const uint FORM_PACKED_REAL = 1;
const uint FORM_HERMITIAN = 2;         // the first half of a real signal's spectrum
const uint FORM_PACKED_HERMITIAN = 3;  // likewise, to be transformed into FORM_PACKED_REAL

layout(constant_id = 20) const uint INPUT_FORM = FORM_PLAIN;
layout(constant_id = 21) const bool REAL_INPUT = false;   // imaginary parts are zero
layout(constant_id = 22) const bool REAL_RESULT = false;  // imaginary parts are dropped
layout(constant_id = 23) const bool MIRRORED = false;     // unpacking writes the upper half too
layout(constant_id = 24) const bool PADDED = false;       // x ends before the last point
layout(constant_id = 25) const bool CROPPED = false;      // the result ends before the last bin
layout(constant_id = 26) const bool WINDOWED = false;
layout(constant_id = 27) const bool SCALED = false;
layout(constant_id = 28) const bool HAS_INPUT_FACTORS = false;
layout(constant_id = 29) const bool HAS_RESULT_FACTORS = false;
// Whether a point is two adjacent, aligned `value`s.
layout(constant_id = 30) const bool VECTORIZED_INPUT = false;
layout(constant_id = 31) const bool VECTORIZED_RESULT = false;
layout(constant_id = 32) const uint RANK = 1;         // of the rows
layout(constant_id = 33) const uint COLUMN_AXIS = 4;  // the one that numbers a signal's columns
// Unpacking leaves a rounding error of float64 in a bin that cancels, as a direct sum would.
layout(constant_id = 34) const bool AVOIDS_ZERO = false;

INPUT(0, x)
INPUT(1, window)
INPUT(2, input_factors)
INPUT(3, result_factors)
OUTPUT(4, result)
PAIR_LOADS(x)
PAIR_LOADS(window)
PAIR_LOADS(input_factors)
PAIR_LOADS(result_factors)
PAIR_STORES(result)

// Axes run from the innermost outwards.
layout(push_constant) uniform Arguments {
    uvec4 shape;
    ivec4 x_strides, result_strides;
    ivec2 x_steps, result_steps;  // from point to point, and from a real to an imaginary part
    uvec2 scale;                  // the bits of a `value`
    uint x_offset, result_offset, rows;
    uint points;         // of the signal, before Bluestein's algorithm pads it
    uint samples, bins;  // that x and the result have
    uint columns;        // of each signal in this pass
    uint combined;       // the length of the transforms that earlier passes have made
    uint input_sign, result_sign;  // SIGN_BIT conjugates, which gives the inverse transform
};

struct Row {
    uint source, target, column;
};

Row locate(uint index) {
    uvec4 position = coordinates_of(index, shape, RANK);
    return Row(x_offset + offset_of(position, x_strides),
               result_offset + offset_of(position, result_strides),
               COLUMN_AXIS < 4 ? position[COLUMN_AXIS % 4] : 0);
}

// exp(-2 pi i k / n). The range reduction is in integers, and so exact.
value2 root_of_unity(uint k, uint n) {
    uint quadrant = uint(float(k) * (4.0 / float(n)) + 0.5);
    value angle = value(int(4 * k - quadrant * n)) * quotient(PI / 2, value(n));
    value square = angle * angle;
    value2 root = value2(1 + square * cos_polynomial(square),
                         angle + angle * square * sin_polynomial(square));
    if ((quadrant & 1) != 0) root = times_i(root);
    return conjugate((quadrant & 2) != 0 ? -root : root);
}

value2 conjugated_by(uint sign, value2 z) {
    return value2(z.x, with_top_word(z.y, top_word(z.y) ^ sign));
}

// Loads past an end read element 0. A branch around each would make them wait for one another.
value2 load_element(Row row, uint n) {
    const bool packed = INPUT_FORM == FORM_PACKED_REAL;
    bool exists = !PADDED || (packed ? 2 * n : n) < samples;
    if (!exists) n = 0;
    uint at = row.source + n * x_steps.x;
    value2 z = value2(0);
    if (VECTORIZED_INPUT) {
        z = load_pair_x(at / 2);
    } else {
        z.x = load_x(at);
        bool is_single = packed ? PADDED && 2 * n + 1 == samples : REAL_INPUT;
        z.y = load_x(is_single ? at : at + x_steps.y);
        if (is_single) z.y = 0;
    }
    if (WINDOWED) z *= packed ? load_pair_window(n) : value2(load_window(n));
    return !exists ? value2(0) : packed ? z : conjugated_by(input_sign, z);
}

value2 load_point(Row row, uint n) {
    bool exists = !HAS_INPUT_FACTORS || n < points;
    if (!exists) n = 0;
    bool is_mirrored = INPUT_FORM == FORM_HERMITIAN && 2 * n > points;
    value2 z = load_element(row, is_mirrored ? points - n : n);
    if (is_mirrored) z = conjugate(z);
    if (INPUT_FORM == FORM_HERMITIAN && n == 0) z.y = 0;
    if (INPUT_FORM == FORM_PACKED_HERMITIAN) {
        value2 mirror = conjugate(load_element(row, points - n));
        if (n == 0) z.y = mirror.y = 0;
        z = z + mirror + times_i(complex_product(z - mirror, root_of_unity(n, 2 * points)));
    }
    if (HAS_INPUT_FACTORS) z = complex_product(z, load_pair_input_factors(n));
    return exists ? z : value2(0);
}

void store_bin(Row row, uint k, value2 z) {
    if (HAS_RESULT_FACTORS) z = complex_product(z, load_pair_result_factors(min(k, bins - 1)));
    if (CROPPED && k >= bins) return;
    if (SCALED) z *= from_bits(KIND_FLOAT << 8 | (VALUE == F32 ? 4 : 8), scale);
    z = conjugated_by(result_sign, z);
    uint at = row.target + k * result_steps.x;
    if (VECTORIZED_RESULT) {
        store_pair_result(at / 2, z);
    } else {
        store_result(at, z.x);
        if (!REAL_RESULT) store_result(at + result_steps.y, z.y);
    }
}

// Bins k and points - k of a real signal, from those of its packed form. Their sum and difference
// are the spectra of the even and of the odd samples. `root` is root_of_unity(k, 2 * points), and
// `odd_sum` the sum of the odd samples.
void store_unpacked(Row row, uint k, value2 z, value2 mirror, value2 root, value odd_sum) {
    value2 even = 0.5 * (z + conjugate(mirror));
    value2 odd = 0.5 * times_i(conjugate(mirror) - z);
    value2 turned = complex_product(odd, root);
    value2 low = even + turned, high = conjugate(even - turned);
    if (k == 0) low.y = high.y = 0;
    if (AVOIDS_ZERO && k > 0 && low == value2(0)) low.y = -1e-16 * odd_sum;
    if (AVOIDS_ZERO && high == value2(0)) high.y = -1e-16 * odd_sum;
    store_bin(row, k, low);
    if (2 * k != points) store_bin(row, points - k, high);
    if (MIRRORED && k > 0) {
        store_bin(row, 2 * points - k, conjugate(low));
        if (2 * k != points) store_bin(row, points + k, conjugate(high));
    }
}
