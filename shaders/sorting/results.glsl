// The two outputs of a search. A shader declares the push constants values_offset, indices_offset
// and first_index, which is added to every index that is stored.

layout(constant_id = 10) const bool HAS_VALUES = true;
layout(constant_id = 11) const bool HAS_INDICES = true;

OUTPUT(0, values)
OUTPUT(1, indices)

// An index in the dtype of `indices`. A float64 is put together by hand, to need no device feature.
uvec2 index_bits(uint index) {
    if (kind_of(indices_DTYPE) != KIND_FLOAT || index == 0) return uvec2(index, 0);
    if (size_of(indices_DTYPE) < 8) return to_bits(indices_DTYPE, float(index));
    uint exponent = findMSB(index), fraction = index << (31 - exponent) << 1;
    return uvec2(fraction << 20, (1023 + exponent) << 20 | fraction >> 12);
}

void store_result(uint at, uvec2 bits, uint index) {
    if (HAS_VALUES) store_bits_values(values_offset + at, bits);
    if (HAS_INDICES) store_bits_indices(indices_offset + at, index_bits(first_index + index));
}
