// A vote among the eight corners around a point, which are numbered in C order. Labels travel as their bits.
#pragma once

#include "arrays.h"

// As in `taps.py`, labels whose weights differ by less than this are tied.
#define TIED_WEIGHT 1e-9

// For each axis, the weights of the two corners.
typedef struct {
    const double *z, *y, *x;
} Shares;

INLINE double weight_of(Shares shares, int corner) {
    return shares.z[corner >> 2] * shares.y[corner >> 1 & 1] * shares.x[corner & 1];
}

bool is_lower(uint64_t a, uint64_t b, Type type);
uint64_t heaviest_label(const uint64_t labels[8], Shares shares, Type type);
