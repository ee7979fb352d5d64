// From reals to the result's type, in one pass.
#include "rows.h"

enum { DIGITS = sizeof(real) == 4 ? 24 : 53 };

// A tie goes to the even neighbour.
INLINE VECTOR(uint16_t, LANES) as_bfloat16(reals values) {
    words bits = (words)CONVERT(values, floats), rounded = bits + 0x7FFF + (bits >> 16 & 1);
    return CONVERT((CONVERT(values != values, ints) ? bits | 0x400000 : rounded) >> 16,
                   VECTOR(uint16_t, LANES));
}

// Store eight values, and say which of them fitted.
INLINE mask store_vector(char *out, Type type, reals values) {
    if (type >= FLOAT16) {
        if (type == FLOAT16) STORE(out, CONVERT(values, VECTOR(_Float16, LANES)));
        if (type == BFLOAT16) STORE(out, as_bfloat16(values));
        if (type == FLOAT32) STORE(out, CONVERT(values, floats));
        if (type == FLOAT64) STORE(out, CONVERT(values, VECTOR(double, LANES)));
        return -1;
    }
    bool is_signed = type == INT8 || type == INT16 || type == INT32 || type == INT64;
    uint64_t highest = UINT64_MAX >> (64 - 8 * size_of(type) + is_signed);
    // The limit of a wide type loses its low digits, or it would round up to a real that does not fit.
    reals low = is_signed ? -(real)(highest + 1) : 0;
    reals high = (real)(highest - (highest >> DIGITS));
    reals rounded = ROUND(values), held = MIN(MAX(rounded, low), high);
    switch (type) {
        AS_UNSIGNED(STORE(out, CONVERT(held, VECTOR(stored, LANES))))
        AS_SIGNED(STORE(out, CONVERT(held, VECTOR(stored, LANES))))
        default: __builtin_unreachable();
    }
    return held == rounded;
}

INLINE bool store_row_of(char *out, Type type, const real *values, whole width) {
    mask fitted = -1;
    for (whole x = 0; x < width; x += LANES) {
        whole first = MIN(x, width - LANES);
        fitted &= store_vector(out + first * size_of(type), type, LOAD(reals, values + first));
    }
    return ALL(fitted);
}

bool store_row(char *out, Type type, const real *values, whole width) {
    if (width >= LANES) WITH_TYPE(type, return store_row_of(out, TYPE, values, width))
    real padded[LANES] = {0};
    char written[LANES * sizeof(double)];
    __builtin_memcpy(padded, values, width * sizeof(real));
    bool fitted = store_row(written, type, padded, LANES);
    __builtin_memcpy(out, written, width * size_of(type));
    return fitted;
}

// Both arrays are (items, d, h, w), with contiguous rows. Returns whether every value fitted.
typedef struct {
    View values, out;
} Storing;

EXPORT int store(const Storing *job) {
    const View *out = &job->out;
    for (whole item = 0; item < out->shape[0]; item++)
        for (whole z = 0; z < out->shape[1]; z++)
            for (whole y = 0; y < out->shape[2]; y++) {
                const real *values = (real *)address(&job->values, item, z, y, 0);
                if (!store_row(address(out, item, z, y, 0), out->type, values, out->shape[3])) return false;
            }
    return true;
}
