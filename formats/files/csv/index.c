#include "formats/files/csv/index.h"

#include "engine/base/simd.h"

indexer *index_choose(void)
{
#if defined(__x86_64__)
    if (simd_has_avx512)
        return index_avx512;
    /* AMD's processors before Zen 3 run pext and pdep in slow microcode. */
    if (simd_level == SIMD_AVX2)
        return __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h") ? index_avx2
                                                                              : index_avx2_pext;
#elif defined(__aarch64__)
    if (simd_level == SIMD_NEON)
        return index_neon;
#endif
    return index_portable;
}
