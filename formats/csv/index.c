#include "formats/csv/index.h"

#include <stdlib.h>

indexer *index_choose(void)
{
    const char *setting = getenv("SIFTFS_SIMD");
    if (setting && !strcmp(setting, "off"))
        return index_portable;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
        __builtin_cpu_supports("pclmul"))
        return index_avx2;
#elif defined(__aarch64__)
    return index_neon;
#endif
    return index_portable;
}
