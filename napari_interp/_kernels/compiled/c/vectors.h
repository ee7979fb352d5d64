// Eight values at a time, in the compiler's portable vectors.
#pragma once

#include "arrays.h"

enum { LANES = 8 };

#define VECTOR(c_type, lanes) __typeof__(c_type __attribute__((ext_vector_type(lanes))))
typedef VECTOR(real, LANES) reals;
typedef VECTOR(real, 4) four_reals;
typedef VECTOR(float, LANES) floats;
typedef VECTOR(int32_t, LANES) ints;
typedef VECTOR(uint32_t, LANES) words;
// A comparison of reals gives a mask, which chooses between reals in `mask ? a : b`.
typedef __typeof__((reals){} < (reals){}) mask;

#define CONVERT __builtin_convertvector
#define ALL(lanes) __builtin_reduce_and(CONVERT(lanes, VECTOR(bool, LANES)))
#define IS_FINITE(value) (__builtin_elementwise_abs(value) < (real)__builtin_inf())

// The compiler fuses nothing by itself. So a vector and a single value round alike, and a result does not
// depend on its place in a box.
#if defined(__FMA__) || defined(__aarch64__)
#define MULTIPLY_ADD(a, b, c) __builtin_elementwise_fma(a, b, c)
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif

// A tie goes to the even neighbour. The oldest processors have no instruction for it, so there a sum rounds.
#if defined(__SSE4_1__) || defined(__aarch64__)
#define ROUND __builtin_elementwise_rint
#else
#define ROUND(values) \
    ({ \
        __auto_type given = values, size = __builtin_elementwise_abs(given); \
        __typeof__(given) large = sizeof given[0] == 4 ? 0x1p23f : 0x1p52f; \
        __builtin_elementwise_copysign(size < large ? (size + large) - large : size, given); \
    })
#endif

#define JOIN_2(a, b) __builtin_shufflevector(a, b, 0, 1, 2, 3)
#define JOIN_4(a, b) __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7)
#define JOIN_8(a, b) __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

// Eight stored values as reals, inside WITH_TYPE.
#define AS_REALS(values) \
    (TYPE == BFLOAT16 ? CONVERT((floats)(CONVERT(values, words) << 16), reals) : CONVERT(values, reals))

INLINE reals load_reals(const void *at, Type type) {
    WITH_TYPE(type, return AS_REALS(LOAD(VECTOR(stored, LANES), at)))
}
