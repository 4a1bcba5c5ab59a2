#include "formats/files/xml/marks.h"

#ifdef __x86_64__
#include "engine/base/simd.h"

#include <immintrin.h>

#define SIMD_FUNCTION ALWAYS_INLINE AVX2_TARGET

typedef signed char lane __attribute__((vector_size(32)));

SIMD_FUNCTION uint64_t lane_bits(lane truths)
{
    return (uint32_t)_mm256_movemask_epi8((__m256i)truths);
}

#include "formats/files/xml/marks_loop.h"

AVX2_TARGET uint32_t marks_find_avx2(struct text block, char quote, uint32_t *marks)
{
    return marks_find(block, quote, marks);
}
#endif
