// Mixed-radix Stockham FFT. A workgroup transforms ROWS rows of POINTS, in up to four stages: its
// threads compute butterflies in registers, and exchange the results through shared memory.
//
// A longer transform is the same algorithm again, with one dispatch for each stage. A row is then
// a butterfly of radix POINTS.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 1;
layout(constant_id = 1) const uint ROWS = 1;
layout(constant_id = 2) const uint STAGES = 1;
// A stage of radix 1 computes nothing. It lets neighbouring threads load or store a short row.
layout(constant_id = 3) const uint RADIX_0 = 1;
layout(constant_id = 4) const uint RADIX_1 = 1;
layout(constant_id = 5) const uint RADIX_2 = 1;
layout(constant_id = 6) const uint RADIX_3 = 1;
layout(constant_id = 7) const uint MAX_RADIX = 1;
layout(constant_id = 8) const uint REGISTERS = 1;  // the most points that a thread holds
layout(constant_id = 9) const uint PITCH = 1;      // of a row in shared memory, or 0 if unused
// Real and imaginary parts take turns in shared memory, so that twice as many points fit.
layout(constant_id = 10) const bool SPLIT = false;
// Whether neighbouring threads take neighbouring rows, since those are adjacent in memory.
layout(constant_id = 11) const bool STRIDED_INPUT = false;
layout(constant_id = 12) const bool STRIDED_RESULT = false;
layout(constant_id = 13) const bool LATER_PASS = false;
layout(constant_id = 14) const bool UNPACKS = false;    // the points are FORM_PACKED_REAL
layout(constant_id = 15) const bool CONVOLVES = false;  // with `kernel`, by a second transform

#include "signals.glsl"

// The stage that combines transforms of length n has the factor of leg i of butterfly k at
// i * n + k. Then come the roots of unity of each stage's radix, and those that unpacking needs.
INPUT(5, twiddles)
INPUT(6, kernel)
PAIR_LOADS(twiddles)
PAIR_LOADS(kernel)

const uint POINTS = RADIX_0 * RADIX_1 * RADIX_2 * RADIX_3;
const uint RADIX_ROOTS = POINTS, UNPACKING_ROOTS = RADIX_ROOTS + STAGES * MAX_RADIX;
const uint LAST_STAGE = STAGES - 1;
const uint LAST_RADIX =
    STAGES == 1 ? RADIX_0 : STAGES == 2 ? RADIX_1 : STAGES == 3 ? RADIX_2 : RADIX_3;
const uint PARTS = SPLIT ? 2 : 1;
const uint BANK_POINTS = 16;  // a gap follows this many, against bank conflicts

shared value2 shared_points[SPLIT ? 1 : PITCH == 0 ? 1 : ROWS * PITCH];
shared value shared_parts[SPLIT ? ROWS * PITCH : 1];
value2 held[REGISTERS];

#include "butterflies.glsl"

uint slot(uint row, uint n) { return row * PITCH + n + n / BANK_POINTS; }

// One of the `per_row` equal pieces of work in each row. The threads take them in turns.
struct Task {
    uint row, index;
    bool exists;  // if not, it repeats the last one and stores nothing
};

uint turns(uint per_row) { return ceil_div(ROWS * per_row, THREADS); }

Task task_at(uint turn, uint per_row, bool strided) {
    uint number = turn * THREADS + gl_LocalInvocationID.x;
    bool exists = (turn + 1) * THREADS <= ROWS * per_row || number < ROWS * per_row;
    if (!exists) number = ROWS * per_row - 1;
    return strided ? Task(number % ROWS, number / ROWS, exists)
                   : Task(number / per_row, number % per_row, exists);
}

bool is_strided(uint stage) {
    return stage == 0 ? STRIDED_INPUT : stage == LAST_STAGE && STRIDED_RESULT;
}

uint row_index(Task task) { return group_index() * ROWS + task.row; }

uint column_count() { return COLUMN_AXIS < 4 ? columns : 1; }

void load_points() {
    const uint butterflies = POINTS / RADIX_0;
    [[unroll]] for (uint turn = 0; turn < turns(butterflies); ++turn) {
        Task task = task_at(turn, butterflies, is_strided(0));
        Row row = locate(min(row_index(task), rows - 1));
        [[unroll]] for (uint leg = 0; leg < RADIX_0; ++leg) {
            uint n = task.index + leg * butterflies;
            value2 z = load_point(row, row.column + n * column_count());
            if (LATER_PASS) {
                z = complex_product(z, root_of_unity(row.column % combined * n, combined * POINTS));
            }
            held[turn * RADIX_0 + leg] = z;
        }
    }
}

// Shares the results of a stage that has combined transforms of `length`.
void share(uint stage, uint radix, uint length, uint part) {
    if (stage > 0 || part > 0 || CONVOLVES) barrier();
    [[unroll]] for (uint turn = 0; turn < turns(POINTS / radix); ++turn) {
        Task task = task_at(turn, POINTS / radix, is_strided(stage));
        uint first = task.index / length * length * radix + task.index % length;
        if (task.exists) {
            [[unroll]] for (uint leg = 0; leg < radix; ++leg) {
                uint at = slot(task.row, first + leg * length);
                if (SPLIT) shared_parts[at] = bin_of(radix, turn * radix, leg)[part];
                if (!SPLIT) shared_points[at] = bin_of(radix, turn * radix, leg);
            }
        }
    }
    barrier();
}

// Takes the points of a stage's butterflies from shared memory.
void collect(uint stage, uint radix, uint part) {
    uint butterflies = POINTS / radix;
    [[unroll]] for (uint turn = 0; turn < turns(butterflies); ++turn) {
        Task task = task_at(turn, butterflies, is_strided(stage));
        [[unroll]] for (uint leg = 0; leg < radix; ++leg) {
            uint at = slot(task.row, task.index + leg * butterflies);
            if (SPLIT) held[turn * radix + leg][part] = shared_parts[at];
            if (!SPLIT) held[turn * radix + leg] = shared_points[at];
        }
    }
}

// Most factors are the product of two others, which saves loads and the registers that they fill.
// In float64 a GPU is short of arithmetic instead.
value2 twiddle(uint leg, uint length, uint k) {
    uint low = VALUE == F32 ? leg % 4 : 0, high = leg - low;
    if (low == 0 || high == 0) return load_pair_twiddles(leg * length + k);
    return complex_product(load_pair_twiddles(low * length + k),
                           load_pair_twiddles(high * length + k));
}

void later_stage(uint stage, uint previous_radix, uint radix, uint length) {
    [[unroll]] for (uint part = 0; part < PARTS; ++part) {
        share(stage - 1, previous_radix, length / previous_radix, part);
        collect(stage, radix, part);
    }
    [[unroll]] for (uint turn = 0; turn < turns(POINTS / radix); ++turn) {
        uint k = task_at(turn, POINTS / radix, is_strided(stage)).index % length;
        [[unroll]] for (uint leg = 1; leg < (length > 1 ? radix : 1); ++leg) {
            uint at = turn * radix + leg;
            held[at] = complex_product(held[at], twiddle(leg, length, k));
        }
        butterfly(stage, radix, turn * radix);
    }
}

// The points of the second transform of a convolution: the bins' conjugates, times the kernel.
void multiply_bins() {
    [[unroll]] for (uint part = 0; part < PARTS; ++part) {
        share(LAST_STAGE, LAST_RADIX, POINTS / LAST_RADIX, part);
        collect(0, RADIX_0, part);
    }
    const uint butterflies = POINTS / RADIX_0;
    [[unroll]] for (uint turn = 0; turn < turns(butterflies); ++turn) {
        uint first = task_at(turn, butterflies, is_strided(0)).index;
        [[unroll]] for (uint leg = 0; leg < RADIX_0; ++leg) {
            uint at = turn * RADIX_0 + leg, k = first + leg * butterflies;
            held[at] = complex_product(conjugate(held[at]), load_pair_kernel(k));
        }
    }
}

void store_bins() {
    const uint butterflies = POINTS / LAST_RADIX;
    uint length = LATER_PASS ? combined : 1;
    [[unroll]] for (uint turn = 0; turn < turns(butterflies); ++turn) {
        Task task = task_at(turn, butterflies, is_strided(LAST_STAGE));
        if (task.exists && row_index(task) < rows) {
            Row row = locate(row_index(task));
            uint first = row.column / length * length * POINTS + row.column % length;
            [[unroll]] for (uint leg = 0; leg < LAST_RADIX; ++leg) {
                uint k = first + (task.index + leg * butterflies) * length;
                store_bin(row, k, bin_of(LAST_RADIX, turn * LAST_RADIX, leg));
            }
        }
    }
}

const uint PAIRS = POINTS / 2 + 1;  // of bins that are unpacked together

uvec2 pair_slots(Task task) {
    uint mirror = task.index == 0 ? 0 : POINTS - task.index;
    return uvec2(slot(task.row, task.index), slot(task.row, mirror));
}

void unpack_bins() {
    share(LAST_STAGE, LAST_RADIX, POINTS / LAST_RADIX, 0);
    value2 real_parts[SPLIT ? (ROWS * PAIRS + THREADS - 1) / THREADS : 1];
    if (SPLIT) {
        [[unroll]] for (uint turn = 0; turn < turns(PAIRS); ++turn) {
            uvec2 at = pair_slots(task_at(turn, PAIRS, STRIDED_RESULT));
            real_parts[turn] = value2(shared_parts[at[0]], shared_parts[at[1]]);
        }
        share(LAST_STAGE, LAST_RADIX, POINTS / LAST_RADIX, 1);
    }
    [[unroll]] for (uint turn = 0; turn < turns(PAIRS); ++turn) {
        Task task = task_at(turn, PAIRS, STRIDED_RESULT);
        uvec2 at = pair_slots(task);
        value2 pair[2], root = load_pair_twiddles(UNPACKING_ROOTS + task.index);
        [[unroll]] for (uint n = 0; n < 2; ++n) {
            if (SPLIT) pair[n] = value2(real_parts[turn][n], shared_parts[at[n]]);
            if (!SPLIT) pair[n] = shared_points[at[n]];
        }
        uint first = slot(task.row, 0);
        value odd_sum = SPLIT ? shared_parts[first] : shared_points[first].y;
        if (task.exists && row_index(task) < rows) {
            store_unpacked(locate(row_index(task)), task.index, pair[0], pair[1], root, odd_sum);
        }
    }
}

void main() {
    if (group_index() * ROWS >= rows) return;
    load_points();
    [[unroll]] for (uint transform = 0; transform < (CONVOLVES ? 2 : 1); ++transform) {
        if (transform > 0) multiply_bins();
        [[unroll]] for (uint turn = 0; turn < turns(POINTS / RADIX_0); ++turn) {
            butterfly(0, RADIX_0, turn * RADIX_0);
        }
        if (STAGES > 1) later_stage(1, RADIX_0, RADIX_1, RADIX_0);
        if (STAGES > 2) later_stage(2, RADIX_1, RADIX_2, RADIX_0 * RADIX_1);
        if (STAGES > 3) later_stage(3, RADIX_2, RADIX_3, RADIX_0 * RADIX_1 * RADIX_2);
    }
    if (UNPACKS) {
        unpack_bins();
    } else {
        store_bins();
    }
}
