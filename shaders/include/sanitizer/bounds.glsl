// Bounds checks. Each returns whether the access may go ahead.

bool check_index(const uint site, const uint index, const uint length) {
    find_if(index >= length, OUT_OF_BOUNDS, site, uvec4(index, length, 0, 0));
    return index < length;
}

// For an access that stops before `end`, in something that has `size` of the same units.
bool check_extent(const uint site, const uint end, const uint size) {
    return check_index(site, end - 1, size);
}

bool check_bytes(const uint site, const uint binding, const uint end) {
    return check_extent(site, end, binding_at(binding).bytes);
}

// It counts a last element that is only partly bound, whose bound part may be used.
uint runtime_length(const uint binding, const uint start, const uint stride) {
    return (max(binding_at(binding).bytes, start) - start + stride - 1) / stride;
}
