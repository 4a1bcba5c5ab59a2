#include "engine/base/simd.h"

#include <stdlib.h>
#include <string.h>

enum simd_level simd_level;
bool simd_has_avx512;

__attribute__((constructor)) static void choose_level(void)
{
    const char *setting = getenv("SIFTFS_SIMD");
    if (setting && !strcmp(setting, "off"))
        return;
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        simd_level = SIMD_AVX2;
    simd_has_avx512 = simd_level == SIMD_AVX2 && !(setting && !strcmp(setting, "avx2")) &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
                      __builtin_cpu_supports("avx512vbmi2");
#elif defined(__aarch64__)
    simd_level = SIMD_NEON;
#endif
}
