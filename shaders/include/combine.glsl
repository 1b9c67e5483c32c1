// The associative operations that reductions, scans and pools apply.

const uint COMBINE_SUM = 0;
const uint COMBINE_PROD = 1;
const uint COMBINE_MAX = 2;
const uint COMBINE_MIN = 3;

// Whether `a` wins over `b` as the largest or the smallest. NaN wins over all, and `b` on a tie.
#if VALUE_IS_FLOAT
bool is_above(value a, value b) { return (a > b || isnan(a)) && !isnan(b); }
bool is_below(value a, value b) { return (a < b || isnan(a)) && !isnan(b); }
#else
bool is_above(value a, value b) { return a > b; }
bool is_below(value a, value b) { return a < b; }
#endif

value combine(uint how, value a, value b) {
    switch (how) {
        case COMBINE_PROD: return a * b;
        case COMBINE_MAX: return is_above(b, a) ? b : a;
        case COMBINE_MIN: return is_below(b, a) ? b : a;
    }
    return a + b;
}

value4 combine(uint how, value4 a, value4 b) {
    return value4(combine(how, a.x, b.x), combine(how, a.y, b.y), combine(how, a.z, b.z),
                  combine(how, a.w, b.w));
}

value combine_lanes(uint how, value4 quad) {
    return combine(how, combine(how, quad.x, quad.y), combine(how, quad.z, quad.w));
}

// The dtype of `value` itself, in which push constants and partial results come.
const uint VALUE_KIND = VALUE_IS_FLOAT ? KIND_FLOAT : VALUE_IS_SIGNED ? KIND_SIGNED : KIND_UNSIGNED;
const uint VALUE_DTYPE = VALUE_KIND << 8 | (VALUE_IS_64_BIT ? 8 : 4);
