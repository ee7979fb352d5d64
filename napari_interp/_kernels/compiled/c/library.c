// What the loader asks before it trusts a library.
#include "arrays.h"

// The checksum of the C that this was built from.
EXPORT uint32_t sources(void) { return SOURCES; }

#ifdef _WIN32
// These stand in for the C runtime, which the loops do not need, and which would take minutes to build.
int _fltused;
int DllMainCRTStartup(void *, unsigned long, void *) { return true; }
#endif

#ifdef __x86_64__
#include <cpuid.h>

// Whether the processor has every instruction that the AVX2 build may use, and the system saves its
// registers.
EXPORT int has_avx2(void) {
    const unsigned features = bit_AVX | bit_F16C | bit_FMA | bit_OSXSAVE, saved = 6;
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & features) != features) return false;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & saved) == saved && __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_AVX2);
}
#endif
