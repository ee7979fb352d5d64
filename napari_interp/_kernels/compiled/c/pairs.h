// The two taps of a linear sample along one axis, for eight points.
#pragma once

#include "vectors.h"

typedef struct {
    reals low, high;
} Pair;

// For each lane, a voxel and the next one in memory. The two are one load.
INLINE Pair load_neighbours(const char *row, const whole at[LANES], Type type) {
#define TWO(lane) LOAD(VECTOR(stored, 2), row + at[lane])
#define FOUR(lane) JOIN_2(TWO(lane), TWO(lane + 1))
    if (type == INT16 || type == UINT16) {
        // Shifts part a scan's 16-bit values faster than shuffles do.
        words both;
        for (int lane = 0; lane < LANES; lane++) both[lane] = LOAD(uint32_t, row + at[lane]);
        if (type == UINT16)
            return (Pair){CONVERT((ints)(both & 0xFFFF), reals), CONVERT((ints)(both >> 16), reals)};
        return (Pair){CONVERT((ints)(both << 16) >> 16, reals), CONVERT((ints)both >> 16, reals)};
    }
    WITH_TYPE(type, {
        __auto_type both = JOIN_8(JOIN_4(FOUR(0), FOUR(2)), JOIN_4(FOUR(4), FOUR(6)));
        return (Pair){AS_REALS(both.even), AS_REALS(both.odd)};
    })
}
