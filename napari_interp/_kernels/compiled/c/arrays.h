// How NumPy's arrays reach the loops, and how one loop serves every type.
//
// Each exported function takes one struct of views and whole numbers, which `library.py` fills in order.
// The loops allocate nothing. All files are built twice, with `real` as float and as double.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define INLINE static inline __attribute__((always_inline))

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

typedef ptrdiff_t whole;
typedef REAL real;

// These are in the order of `_TYPES` in `library.py`.
typedef enum : whole {
    UINT8,
    INT8,
    UINT16,
    INT16,
    UINT32,
    INT32,
    UINT64,
    INT64,
    FLOAT16,
    BFLOAT16,
    FLOAT32,
    FLOAT64
} Type;
#define REAL_TYPE (sizeof(real) == 4 ? FLOAT32 : FLOAT64)

// An array of up to five axes. Its steps are in bytes, and may be negative or leave values unaligned.
typedef struct {
    char *data;
    Type type;
    whole shape[5], step[5];
} View;

INLINE char *address(const View *view, whole a, whole b, whole c, whole d) {
    return view->data + (a * view->step[0] + b * view->step[1] + c * view->step[2] + d * view->step[3]);
}

// A row of a table that Python has made, which is contiguous and aligned.
#define ROW(c_type, view, row) ((c_type *)address(&(view), row, 0, 0, 0))

// WITH_TYPE compiles a statement once for each type, and runs the copy for `type`. In that copy `stored`
// is the C type and `TYPE` is a constant, so the functions that it inlines keep no test of the type.
#define AS_TYPE(name, c_type, ...) \
    case name: { \
        typedef c_type stored __attribute__((unused)); \
        const Type TYPE __attribute__((unused)) = name; \
        __VA_ARGS__; \
        break; \
    }
#define AS_UNSIGNED(...) \
    AS_TYPE(UINT8, uint8_t, __VA_ARGS__) \
    AS_TYPE(UINT16, uint16_t, __VA_ARGS__) \
    AS_TYPE(UINT32, uint32_t, __VA_ARGS__) \
    AS_TYPE(UINT64, uint64_t, __VA_ARGS__)
#define AS_SIGNED(...) \
    AS_TYPE(INT8, int8_t, __VA_ARGS__) \
    AS_TYPE(INT16, int16_t, __VA_ARGS__) \
    AS_TYPE(INT32, int32_t, __VA_ARGS__) \
    AS_TYPE(INT64, int64_t, __VA_ARGS__)
#define AS_FLOATS(...) \
    AS_TYPE(FLOAT16, _Float16, __VA_ARGS__) \
    AS_TYPE(BFLOAT16, uint16_t, __VA_ARGS__) \
    AS_TYPE(FLOAT32, float, __VA_ARGS__) \
    AS_TYPE(FLOAT64, double, __VA_ARGS__)
#define WITH_TYPE(type, ...) \
    switch (type) { \
        AS_UNSIGNED(__VA_ARGS__) \
        AS_SIGNED(__VA_ARGS__) \
        AS_FLOATS(__VA_ARGS__) \
        default: __builtin_unreachable(); \
    }

INLINE whole size_of(Type type) { WITH_TYPE(type, return sizeof(stored)) }

// A loop that only moves or compares bits needs just one copy for each size, in which `SIZE` is a constant.
#define AS_SIZE(size, ...) \
    case size: { \
        const whole SIZE = size; \
        __VA_ARGS__; \
        break; \
    }
#define WITH_SIZE(type, ...) \
    switch (size_of(type)) { \
        AS_SIZE(1, __VA_ARGS__) \
        AS_SIZE(2, __VA_ARGS__) \
        AS_SIZE(4, __VA_ARGS__) \
        AS_SIZE(8, __VA_ARGS__) \
    }

#define LOAD(c_type, at) \
    ({ \
        c_type loaded; \
        __builtin_memcpy(&loaded, at, sizeof loaded); \
        loaded; \
    })
#define STORE(at, value) \
    ({ \
        __auto_type copied = value; \
        __builtin_memcpy(at, &copied, sizeof copied); \
    })

// A bfloat16 is the upper half of a float.
INLINE real load_real(const void *at, Type type) {
    if (type == BFLOAT16) return __builtin_bit_cast(float, (uint32_t)LOAD(uint16_t, at) << 16);
    WITH_TYPE(type, return (real)LOAD(stored, at))
}

// Every processor that the library is built for keeps the low byte first.
INLINE uint64_t load_bits(const char *at, whole size) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, at, size);
    return bits;
}

INLINE void store_bits(char *at, uint64_t bits, whole size) { __builtin_memcpy(at, &bits, size); }

// A prefetch is only a hint, so its address may lie outside the array.
INLINE void prefetch(const char *at, whole ahead) { __builtin_prefetch((void *)((uintptr_t)at + ahead)); }
