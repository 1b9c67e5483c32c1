// One pass of a Stockham FFT, of any radix. A thread computes one complex output.
//
// After the pass, a signal holds the DFTs of its `stride` interleaved subsequences: frequency k of
// subsequence m lies at k * stride + m. Each combines `radix` shorter DFTs of the pass before.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const bool REAL = false;  // x has no imaginary parts

INPUT(0, x)
INPUT(1, twiddles)  // all the `points`-th roots of unity, in order
OUTPUT(2, result)

layout(push_constant) uniform Arguments {
    uint points, radix, stride;
    uint bins;  // outputs for each signal: the last pass may leave out the upper half
    uint divisor, threads;
};

void main() {
    uint thread = thread_index();
    if (thread >= threads) return;
    uint signal = thread / bins, position = thread % bins, subsequence = position % stride;
    uint twiddle_stride = position - subsequence;  // k * stride
    uint source_bin = position / stride % (points / stride / radix);
    uint first = signal * points + source_bin * stride * radix + subsequence;

    value real = 0, imaginary = 0;
    uint term = 0, twiddle = 0;
    do {
        uint at = first + term * stride;
        value a = load_x(REAL ? at : 2 * at), b = REAL ? value(0) : load_x(2 * at + 1);
        value c = load_twiddles(2 * twiddle), d = load_twiddles(2 * twiddle + 1);
        real += a * c - b * d;
        imaginary += a * d + b * c;
        twiddle += twiddle_stride;
        if (twiddle >= points) twiddle -= points;
    } while (++term < radix);
    store_result(2 * thread, real / value(divisor));
    store_result(2 * thread + 1, imaginary / value(divisor));
}
