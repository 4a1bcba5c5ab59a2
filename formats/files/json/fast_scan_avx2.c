/* The fast on AVX2. */
#include "formats/files/json/fast_scan.h"

#ifdef __x86_64__
#include "engine/base/simd.h"

#include <immintrin.h>

#define SIMD_TARGET AVX2_TARGET
#define BYTES(byte) _mm256_set1_epi8(byte)

ALWAYS_INLINE SIMD_TARGET __m256i load(const char *from)
{
    return _mm256_loadu_si256((const void *)from);
}

ALWAYS_INLINE SIMD_TARGET uint32_t bits_of(__m256i lanes)
{
    return (uint32_t)_mm256_movemask_epi8(lanes);
}

ALWAYS_INLINE SIMD_TARGET bool lead_matches(const struct lead *lead, const char *at)
{
    return !((~bits_of(_mm256_cmpeq_epi8(load(at), load(lead->bytes))) & lead->mask) | lead->doubt);
}

/* To the next quote, backslash or control character, or byte past ASCII if that is to stop it. */
ALWAYS_INLINE SIMD_TARGET const char *skip_plain(const char *at, bool stops_at_high)
{
    for (;; at += 32) {
        __m256i bytes = load(at);
        /* Flipping one bit puts the quote just above the control characters. */
        __m256i low = _mm256_cmpgt_epi8(BYTES(' ' + 1), _mm256_xor_si256(bytes, BYTES(2)));
        uint32_t stops = bits_of(_mm256_or_si256(low, _mm256_cmpeq_epi8(bytes, BYTES('\\'))));
        if (!stops_at_high)
            stops &= ~bits_of(bytes);
        if (LIKELY(stops))
            return at + _tzcnt_u32(stops);
    }
}

/* With no branch on the number's length, its sign or its point. */
ALWAYS_INLINE SIMD_TARGET const char *skip_number(const char *at)
{
    __m256i bytes = load(at);
    /* The run of "-./0123456789" ends the number; it is found first, as the next key waits for it.
     */
    uint32_t others = bits_of(
        _mm256_cmpgt_epi8(_mm256_add_epi8(bytes, BYTES(128 - '-')), BYTES(-128 + '9' - '-')));
    uint32_t size = _tzcnt_u32(others), within = (others - 1) & ~others;
    uint32_t digits = bits_of(_mm256_cmpgt_epi8(bytes, BYTES('0' - 1))) & within;
    uint32_t points = bits_of(_mm256_cmpeq_epi8(bytes, BYTES('.'))) & within;
    uint32_t minus = *at == '-', first = minus + 1, last = within ^ within >> 1;
    uint32_t zeros = bits_of(_mm256_cmpeq_epi8(bytes, BYTES('0')));
    uint32_t wrong = (within ^ (digits | points | minus)) | (points & (points - 1)) |
                     ((first | last) & ~digits) | (zeros & first & digits >> 1);
    if (UNLIKELY(wrong || !others || (at[size] | 0x20) == 'e'))
        return fast_scan_any_number(at);
    return at + size;
}

#include "formats/files/json/fast_scan_loop.h"

const struct fast_scan_ops fast_scan_avx2 = {.take_records = take_records,
                                             .skip_value = skip_any_value};
#endif
