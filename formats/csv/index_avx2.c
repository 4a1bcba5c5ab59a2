/* The indexer on AVX2. */
#include "formats/csv/index.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,bmi,bmi2,pclmul,popcnt")))
#define SIMD_FUNCTION ALWAYS_INLINE TARGET

struct chunk {
    __m256i low, high;
};

SIMD_FUNCTION struct chunk chunk_load(const char *from)
{
    return (struct chunk){_mm256_loadu_si256((const void *)from),
                          _mm256_loadu_si256((const void *)(from + 32))};
}

SIMD_FUNCTION uint64_t chunk_equal(struct chunk chunk, char byte)
{
    __m256i wanted = _mm256_set1_epi8(byte);
    uint64_t low = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(chunk.low, wanted));
    uint64_t high = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(chunk.high, wanted));
    return high << 32 | low;
}

SIMD_FUNCTION struct chunk chunk_or(struct chunk seen, struct chunk chunk)
{
    seen.low = _mm256_or_si256(seen.low, _mm256_or_si256(chunk.low, chunk.high));
    return seen;
}

SIMD_FUNCTION bool chunk_has_high_bit(struct chunk seen)
{
    return _mm256_movemask_epi8(seen.low);
}

SIMD_FUNCTION uint64_t prefix_xor(uint64_t bits)
{
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
}

SIMD_FUNCTION uint32_t lowest_bit(uint64_t bits)
{
    return (uint32_t)_tzcnt_u64(bits);
}

#include "formats/csv/index_loop.h"

TARGET void index_avx2(struct text block, char separator, char line_end, struct index *index)
{
    index_block(block, separator, line_end, index);
}
#endif
