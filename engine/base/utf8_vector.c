/*
 * Checks UTF-8 32 bytes at a time, after Keiser and Lemire's "Validating UTF-8 in less than one
 * instruction per byte". Three tables, of a byte's high half and of both halves of the byte before
 * it, each give the faults that the pair could have. Those that all three give, it has.
 */
#include "engine/base/simd.h"
#include "engine/base/utf8.h"

#ifdef __x86_64__
#include <immintrin.h>

enum {
    SHORT = 1,      /* a lead, then no continuation */
    LONG = 2,       /* ASCII, then a continuation */
    OVER_2 = 4,     /* C0 or C1 */
    OVER_3 = 8,     /* E0, then 80 to 9F */
    SURROGATE = 16, /* ED, then A0 to BF */
    HUGE_9 = 32,    /* F4 or more, then 90 to BF */
    EDGE_8 = 64,    /* F0, or F5 or more, then 80 to 8F */
    TWO = 128,      /* two continuations: right just where a longer lead calls for it */
    ANY = SHORT | LONG | TWO,
    PAST = ANY | HUGE_9 | EDGE_8,
    TAIL = LONG | OVER_2 | TWO,
};

static const uint8_t BY_HIGH_BEFORE[16] = {LONG,
                                           LONG,
                                           LONG,
                                           LONG,
                                           LONG,
                                           LONG,
                                           LONG,
                                           LONG,
                                           TWO,
                                           TWO,
                                           TWO,
                                           TWO,
                                           SHORT | OVER_2,
                                           SHORT,
                                           SHORT | OVER_3 | SURROGATE,
                                           SHORT | HUGE_9 | EDGE_8};
static const uint8_t BY_LOW_BEFORE[16] = {ANY | OVER_2 | OVER_3 | EDGE_8,
                                          ANY | OVER_2,
                                          ANY,
                                          ANY,
                                          ANY | HUGE_9,
                                          PAST,
                                          PAST,
                                          PAST,
                                          PAST,
                                          PAST,
                                          PAST,
                                          PAST,
                                          PAST,
                                          PAST | SURROGATE,
                                          PAST,
                                          PAST};
static const uint8_t BY_HIGH[16] = {SHORT,
                                    SHORT,
                                    SHORT,
                                    SHORT,
                                    SHORT,
                                    SHORT,
                                    SHORT,
                                    SHORT,
                                    TAIL | OVER_3 | EDGE_8,
                                    TAIL | OVER_3 | HUGE_9,
                                    TAIL | SURROGATE | HUGE_9,
                                    TAIL | SURROGATE | HUGE_9,
                                    SHORT,
                                    SHORT,
                                    SHORT,
                                    SHORT};

ALWAYS_INLINE AVX2_TARGET __m256i look_up(const uint8_t *table, __m256i bytes, int shift)
{
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
                               _mm256_srli_epi16(bytes, shift) & _mm256_set1_epi8(15));
}

/* Reads the three bytes before `at` too. */
ALWAYS_INLINE AVX2_TARGET bool is_sound(const char *at)
{
    __m256i back[4];
    for (int i = 0; i < 4; i++)
        back[i] = _mm256_loadu_si256((const void *)(at - i));
    __m256i faults = look_up(BY_HIGH_BEFORE, back[1], 4) & look_up(BY_LOW_BEFORE, back[1], 0) &
                     look_up(BY_HIGH, back[0], 4);
    __m256i called_for = _mm256_subs_epu8(back[2], _mm256_set1_epi8(0xe0 - TWO)) |
                         _mm256_subs_epu8(back[3], _mm256_set1_epi8(0xf0 - TWO));
    faults ^= called_for & _mm256_set1_epi8((char)TWO);
    return _mm256_testz_si256(faults, faults);
}

AVX2_TARGET static size_t fast_scan_avx2(struct text text)
{
    char start[3 + 32] = {0};
    if (text.size < 32 || !is_sound(memcpy(start + 3, text.data, 32)))
        return 0;
    size_t at = 32;
    while (at + 32 <= text.size && is_sound(text.data + at))
        at += 32;
    /* The last character may be cut short. */
    while ((text.data[--at] & 0xc0) == 0x80) {
    }
    return at;
}
#endif

size_t utf8_fast_scan(struct text text)
{
#ifdef __x86_64__
    if (simd_level == SIMD_AVX2)
        return fast_scan_avx2(text);
#endif
    return 0;
}
