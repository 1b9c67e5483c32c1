// For x >= 0. sqrt() may be a few units in the last place off, so one Newton iteration follows it.
value root_of(value x) {
    precise value estimate = sqrt(x), correction = fma(-estimate, estimate, x) / (2 * estimate);
    return abs(correction) < estimate ? estimate + correction : estimate;
}
