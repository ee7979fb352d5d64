// The weighted sum of rows, which is the inner loop of resizes, filters and direct convolution.
#pragma once

#include "vectors.h"

// Tap k is the row that starts at `source + index[k] * step`.
typedef struct {
    const char *source;
    whole step;
    const whole *index;
    const real *weight;
    whole count;
} Taps;

// So many sums fit the registers, and hide each other's latency.
enum { MOST_VECTORS = 32 / sizeof(real) };

// Sum `vectors` vectors of each row, from value x on.
INLINE void sum_vectors(real *out, Taps taps, Type type, whole x, int vectors) {
    reals sums[MOST_VECTORS] = {0};
    for (whole k = 0; k < taps.count; k++) {
        const char *row = taps.source + (taps.index[k] * taps.step + x * size_of(type));
        for (int v = 0; v < vectors; v++) {
            reals values = load_reals(row + v * LANES * size_of(type), type);
            sums[v] = MULTIPLY_ADD((reals)taps.weight[k], values, sums[v]);
        }
    }
    for (int v = 0; v < vectors; v++) STORE(out + x + v * LANES, sums[v]);
}

// Sum the one value that lies `offset` bytes along each row.
INLINE real sum_values(Taps taps, Type type, whole offset) {
    real sum = 0;
    for (whole k = 0; k < taps.count; k++)
        sum = MULTIPLY_ADD(taps.weight[k],
                           load_real(taps.source + (taps.index[k] * taps.step + offset), type), sum);
    return sum;
}

// Rows of any width. A last, partial block overlaps the one before it.
INLINE void sum_rows(real *out, Taps taps, Type type, whole width) {
    const whole wide = MOST_VECTORS * LANES, narrow = 2 * LANES;
    whole x = 0;
    for (; width >= wide && width - x > narrow; x += wide)
        sum_vectors(out, taps, type, MIN(x, width - wide), MOST_VECTORS);
    for (; width >= narrow && x < width; x += narrow) sum_vectors(out, taps, type, MIN(x, width - narrow), 2);
    for (; x < width; x++) out[x] = sum_values(taps, type, x * size_of(type));
}

// Write values as another type, and say whether all of them fitted it.
bool store_row(char *out, Type type, const real *values, whole width);
