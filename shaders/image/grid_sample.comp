// Grid sample: nearest, linear or cubic interpolation of an image of RANK axes at the points of a
// grid. One thread for each output element.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const uint RANK = 2;
layout(constant_id = 1) const uint TAPS_LOG2 = 1;  // nearest, linear, cubic
layout(constant_id = 2) const uint PADDING = 0;
layout(constant_id = 3) const bool ALIGN_CORNERS = false;

const uint ZEROS = 0, BORDER = 1, REFLECTION = 2;
const uint TAPS = 1 << TAPS_LOG2;
const value FARTHEST = 1 << 30;

INPUT(0, image)
INPUT(1, grid)
OUTPUT(2, samples)

// Extents run from the innermost axis outwards, as a point's coordinates do.
layout(push_constant) uniform Arguments {
    uint count, channels, points, pixels;
    uint extents[6];
};

// The pixel that stands in for one that may lie outside, or -1 for a zero.
int padded(int pixel, int extent) {
    if (PADDING == ZEROS) return pixel >= 0 && pixel < extent ? pixel : -1;
    if (PADDING == BORDER || extent == 1) return clamp(pixel, 0, extent - 1);
    // The mirror stands on the outermost pixel's centre, or else on its edge.
    int gap = ALIGN_CORNERS ? 0 : 1, period = 2 * (extent - 1 + gap);
    int phase = (pixel < 0 ? -pixel - gap : pixel) % period;
    return phase < extent ? phase : period - gap - phase;
}

value weight(value distance) {
    if (TAPS == 1) return 1;
    if (TAPS == 2) return 1 - distance;
    const value a = -0.75;
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return a * (distance - 1) * (distance - 2) * (distance - 2);
}

void main() {
    uint n = thread_index();
    if (n >= count) return;
    uint plane = n / points, point = plane / channels * points + n % points;

    int places[RANK * TAPS];
    value weights[RANK * TAPS];
    [[unroll]] for (uint axis = 0; axis < RANK; ++axis) {
        int extent = int(extents[axis]);
        // Fused arithmetic would move the points that lie just between two pixels.
        precise value position = load_grid(point * RANK + axis) + 1;
        position = (ALIGN_CORNERS ? position * (extent - 1) : position * extent - 1) * 0.5;
        if (abs(position) > FARTHEST) position = sign(position) * FARTHEST;
        value anchor = TAPS == 1 ? roundEven(position) : floor(position);
        precise value fraction = position - anchor;
        [[unroll]] for (int tap = 0; tap < TAPS; ++tap) {
            int offset = tap - int(TAPS / 4);
            places[axis * TAPS + tap] = padded((isnan(anchor) ? 0 : int(anchor)) + offset, extent);
            weights[axis * TAPS + tap] = weight(abs(fraction - offset));
        }
    }

    value total = 0;
    for (uint corner = 0; corner < 1 << (TAPS_LOG2 * RANK); ++corner) {
        uint pixel = 0;
        value product = 1;
        bool inside = true;
        [[unroll]] for (int axis = int(RANK) - 1; axis >= 0; --axis) {
            uint tap = axis * TAPS + (corner >> (TAPS_LOG2 * axis)) % TAPS;
            pixel = pixel * extents[axis] + places[tap];
            product *= weights[tap];
            inside = inside && places[tap] >= 0;
        }
        if (inside) total += product * load_image(plane * pixels + pixel);
    }
    store_samples(n, total);
}
