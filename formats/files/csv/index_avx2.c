/* The indexer on AVX2. */
#include "formats/files/csv/index.h"

#ifdef __x86_64__
#include "engine/base/simd.h"

#include <immintrin.h>

#define SIMD_FUNCTION ALWAYS_INLINE AVX2_TARGET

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

SIMD_FUNCTION struct chunk chunk_note(struct chunk seen, struct chunk chunk, bool also_return)
{
    const __m256i returns = _mm256_set1_epi8('\r');
    const __m256i backslashes = _mm256_set1_epi8('\\');
    seen.low |= chunk.low | chunk.high | _mm256_cmpeq_epi8(chunk.low, backslashes) |
                _mm256_cmpeq_epi8(chunk.high, backslashes);
    if (also_return)
        seen.low |= _mm256_cmpeq_epi8(chunk.low, returns) | _mm256_cmpeq_epi8(chunk.high, returns);
    return seen;
}

SIMD_FUNCTION bool chunk_has_high_bit(struct chunk seen)
{
    return _mm256_movemask_epi8(seen.low);
}

/* Builds eight offsets at once, one binary digit of all of them at a time. */
SIMD_FUNCTION void write_offsets_by_digit(uint32_t *to, uint64_t bits, uint32_t base)
{
    static const uint64_t places_with_digit[] = {0xaaaaaaaaaaaaaaaa, 0xcccccccccccccccc,
                                                 0xf0f0f0f0f0f0f0f0, 0xff00ff00ff00ff00,
                                                 0xffff0000ffff0000, 0xffffffff00000000};
    for (;; to += 8) {
        uint64_t offsets = 0;
#pragma GCC unroll 6
        for (int digit = 6; digit-- > 0;)
            offsets = offsets * 2 +
                      _pdep_u64(_pext_u64(places_with_digit[digit], bits), 0x0101010101010101);
        __m256i wide = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)offsets));
        _mm256_storeu_si256((void *)to, _mm256_add_epi32(wide, _mm256_set1_epi32((int)base)));
        if (__builtin_popcountll(bits) <= 8)
            return;
        bits = _pdep_u64(~(uint64_t)0xff, bits);
    }
}

#include "formats/files/csv/index_loop.h"

AVX2_TARGET void index_avx2(struct text block, char separator, char line_end, struct index *index)
{
    index_block(write_offsets_in_turn, block, separator, line_end, index);
}

AVX2_TARGET void index_avx2_pext(struct text block, char separator, char line_end,
                                 struct index *index)
{
    index_block(write_offsets_by_digit, block, separator, line_end, index);
}
#endif
