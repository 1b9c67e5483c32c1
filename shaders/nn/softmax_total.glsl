// The last step of an online softmax, for the attention kernels and for the merge of their parts.

// Whether a query whose softmax is NaN gives zeros.
layout(constant_id = 19) const bool SAFE_SOFTMAX = false;

float normalized(float sum, float total) {
    // By its bits, since a compiler may assume that no float is NaN.
    bool is_positive = floatBitsToUint(total) - 1 < 0x7F800000u;
    return SAFE_SOFTMAX && !is_positive ? 0 : sum / total;
}

vec4 normalized(vec4 sum, float total) {
    [[unroll]] for (uint n = 0; n < 4; ++n) sum[n] = normalized(sum[n], total);
    return sum;
}
