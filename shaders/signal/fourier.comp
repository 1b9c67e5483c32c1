// One pass of a Stockham FFT, of any radix. A thread makes one complex number.
//
// After it, a signal holds the transforms of its `residues` interleaved subsequences: frequency k of
// subsequence m lies at k * residues + m. Each is made from `radix` shorter ones of the pass before.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW 0 1
#include "common.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const bool REAL = false;  // x has no imaginary parts

INPUT(0, x)
INPUT(1, roots)  // all the `points`-th roots of unity, in order
OUTPUT(2, result)

layout(push_constant) uniform Arguments {
    uint points, radix, residues;
    uint kept;  // of each signal's results: the last pass may leave out the upper half
    uint divisor, threads;
};

void main() {
    uint thread = thread_index();
    if (thread >= threads) return;
    uint signal = thread / kept, position = thread % kept, residue = position % residues;
    uint rotation = position - residue;  // k * residues: the step from one term's root to the next
    uint shorter = position / residues % (points / residues / radix);
    uint first = signal * points + shorter * residues * radix + residue;

    value real = 0, imaginary = 0;
    uint term = 0, root = 0;
    do {
        uint at = first + term * residues;
        value a = load_x(REAL ? at : 2 * at), b = REAL ? value(0) : load_x(2 * at + 1);
        value c = load_roots(2 * root), d = load_roots(2 * root + 1);
        real += a * c - b * d;
        imaginary += a * d + b * c;
        root += rotation;
        if (root >= points) root -= points;
    } while (++term < radix);
    store_result(2 * thread, real / value(divisor));
    store_result(2 * thread + 1, imaginary / value(divisor));
}
