// RoI align (Mask R-CNN): pools bilinear samples over each bin of each box. One thread for each
// bin and channel.
#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants VALUE F32 F64
#pragma variants NARROW NONE NATIVE PACKED
#include "common.glsl"

WORKGROUP_UP_TO(256)
layout(constant_id = 0) const bool TAKE_MAX = false;
layout(constant_id = 1) const bool ALIGNED = true;  // pixel centres lie at half coordinates
layout(constant_id = 2) const uint MAX_SAMPLES = 1;  // along one side of a bin

INPUT(0, images)
INPUT(1, boxes)
INPUT(2, batch_indices)
OUTPUT(3, pooled)
FAULTS(4)

#if VALUE == F64
#define value2 dvec2
#else
#define value2 vec2
#endif

// Pairs are (x, y). With a `sampling_ratio` of 0, samples lie at most one pixel apart.
layout(push_constant) uniform Arguments {
    uvec2 size, bins;
    uint count, batch, channels, sampling_ratio;
    float scale;
};

// The four weighted pixels around a point. Within a pixel of the image, the edge is repeated.
value4 terms_at(uint base, value2 point) {
    if (any(lessThan(point, value2(-1))) || any(greaterThan(point, value2(size)))) return value4(0);
    point = clamp(point, value2(0), value2(size - 1));
    uvec2 low = min(uvec2(point), size - 1), high = min(low + 1, size - 1);
    value2 after = point - value2(low), before = 1 - after;
    uint upper = base + low.y * size.x, lower = base + high.y * size.x;
    return value4(before.y * before.x * load_images(upper + low.x),
                  before.y * after.x * load_images(upper + high.x),
                  after.y * before.x * load_images(lower + low.x),
                  after.y * after.x * load_images(lower + high.x));
}

value2 corner(uint n) {
    return value2(load_boxes(2 * n), load_boxes(2 * n + 1)) * scale - (ALIGNED ? 0.5 : 0);
}

void main() {
    uint n = thread_index();
    if (n >= count) return;
    uint plane = n / (bins.x * bins.y), box = plane / channels;
    uint image = index_from_bits(batch_indices_DTYPE, load_bits_batch_indices(box));

    value2 start = corner(2 * box), extent = corner(2 * box + 1) - start;
    if (!ALIGNED) extent = max(extent, 1);
    value2 bin = extent / value2(bins), wanted = value2(sampling_ratio);
    if (sampling_ratio == 0) {
        // Division is not exact, so a box of whole bins is recognised by multiplying.
        value2 whole = round(bin);
        wanted = whole + value2(lessThan(whole * value2(bins), extent));
    }
    if (image >= batch || !all(lessThanEqual(wanted, value2(MAX_SAMPLES)))) {
        report_fault();
        return;
    }

    uvec2 samples = uvec2(max(wanted, 0));
    uint base = (image * channels + plane % channels) * size.y * size.x;
    start += value2(n % bins.x, n / bins.x % bins.y) * bin;
    value result = 0;
    for (uint y = 0; y < samples.y; ++y) {
        for (uint x = 0; x < samples.x; ++x) {
            value4 terms = terms_at(base, start + (value2(x, y) + 0.5) * bin / wanted);
            value largest = max(max(terms.x, terms.y), max(terms.z, terms.w));
            if (TAKE_MAX) result = x + y == 0 ? largest : max(result, largest);
            if (!TAKE_MAX) result += terms.x + terms.y + terms.z + terms.w;
        }
    }
    store_pooled(n, TAKE_MAX ? result : result / max(samples.x * samples.y, 1));
}
