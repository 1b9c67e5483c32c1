// The associative operations that reductions, scans and pools apply.

const uint COMBINE_SUM = 0;
const uint COMBINE_PROD = 1;
const uint COMBINE_MAX = 2;
const uint COMBINE_MIN = 3;

// Whether `a` replaces `b` as the maximum or the minimum. NaN replaces any number; a tie keeps `b`.
#if VALUE_IS_FLOAT
bool is_above(value a, value b) { return (a > b || isnan(a)) && !isnan(b); }
bool is_below(value a, value b) { return (a < b || isnan(a)) && !isnan(b); }
#else
bool is_above(value a, value b) { return is_less(b, a); }
bool is_below(value a, value b) { return is_less(a, b); }
#endif

value combine(uint how, value a, value b) {
    switch (how) {
        case COMBINE_PROD: return times(a, b);
        case COMBINE_MAX: return is_above(b, a) ? b : a;
        case COMBINE_MIN: return is_below(b, a) ? b : a;
    }
    return plus(a, b);
}

value4 combine(uint how, value4 a, value4 b) {
    return value4(combine(how, a[0], b[0]), combine(how, a[1], b[1]), combine(how, a[2], b[2]),
                  combine(how, a[3], b[3]));
}

value combine_components(uint how, value4 v) {
    return combine(how, combine(how, v[0], v[1]), combine(how, v[2], v[3]));
}

// The dtype code of `value`. Push constants and partial results have this dtype.
const uint VALUE_KIND = VALUE_IS_FLOAT ? KIND_FLOAT : VALUE_IS_SIGNED ? KIND_SIGNED : KIND_UNSIGNED;
const uint VALUE_DTYPE = VALUE_KIND << 8 | (VALUE_IS_64_BIT ? 8 : 4);
