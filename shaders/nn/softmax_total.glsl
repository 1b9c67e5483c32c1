// What the attention kernels and the merge of their parts share of an online softmax.

// Whether a query whose softmax is NaN gives zeros.
layout(constant_id = 19) const bool SAFE_SOFTMAX = false;

const float LOWEST = -3.4028235e38;

// A compiler that scaled both terms for exp2 before it subtracted them would overflow at LOWEST.
float weight_of(float score, float maximum) {
    precise float difference = score - maximum;
    return exp(difference);
}

float normalized(float sum, float total) {
    // By its bits, since a compiler may assume that no float is NaN.
    bool is_positive = floatBitsToUint(total) - 1 < 0x7F800000u;
    return SAFE_SOFTMAX && !is_positive ? 0 : sum / total;
}

vec4 normalized(vec4 sum, float total) {
    [[unroll]] for (uint n = 0; n < 4; ++n) sum[n] = normalized(sum[n], total);
    return sum;
}
