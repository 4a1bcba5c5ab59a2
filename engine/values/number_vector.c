/* number_read_short() for a whole vector. */
#include "engine/base/simd.h"
#include "engine/values/number.h"

static bool read_in_turn(struct value *values, uint32_t count)
{
    bool all = true;
    for (struct value *value = values; value < values + count; value++)
        all &= value->type == VALUE_TEXT ? number_read_short(*value, value)
                                         : value->type == VALUE_DECIMAL;
    return all;
}

#ifdef __x86_64__
#include <immintrin.h>

#define LANES(word) _mm256_set1_epi64x((int64_t)(word))
#define BYTES(byte) _mm256_set1_epi8(byte)

_Static_assert(offsetof(struct value, size) == 8 && offsetof(struct value, type) == 12 &&
                   offsetof(struct value, dialect) == 14,
               "a value's second word is its size, type and style");

/* Four values at once, or none. The unpacking puts them in the order 0, 2, 1, 3, and back. */
ALWAYS_INLINE AVX2_TARGET bool read_four(struct value *values)
{
    const __m256i zero = _mm256_setzero_si256(), one = LANES(1);
    __m256i tags = _mm256_unpackhi_epi64(_mm256_loadu_si256((const void *)values),
                                         _mm256_loadu_si256((const void *)(values + 2)));
    /* Untyped text of 1 to 8 bytes. */
    __m256i last = _mm256_sub_epi64(tags, LANES((uint64_t)VALUE_TEXT << 32 | 1));
    if (!_mm256_testz_si256(last, LANES(0xfffffffffff8)))
        return false;
    __m256i text =
        _mm256_set_epi64x((int64_t)load_u64(values[3].data), (int64_t)load_u64(values[1].data),
                          (int64_t)load_u64(values[2].data), (int64_t)load_u64(values[0].data));
    __m256i spare_bits = _mm256_slli_epi64(_mm256_andnot_si256(last, LANES(7)), 3);
    __m256i negative = _mm256_cmpeq_epi64(_mm256_and_si256(text, LANES(0xff)), LANES('-'));
    __m256i digits = _mm256_xor_si256(text, BYTES('0'));
    digits =
        _mm256_sllv_epi64(_mm256_andnot_si256(_mm256_srli_epi64(negative, 56), digits), spare_bits);

    /* Only a point is taken as the mark here, and only where the dialect has it so. */
    __m256i takes_point = _mm256_cmpgt_epi64(zero, _mm256_slli_epi64(tags, 15));
    __m256i mark = _mm256_and_si256(_mm256_cmpeq_epi8(digits, BYTES('.' ^ '0')), takes_point);
    __m256i unmarked = _mm256_cmpeq_epi64(mark, zero);
    __m256i before =
        _mm256_andnot_si256(_mm256_or_si256(mark, unmarked), _mm256_sub_epi64(mark, one));
    __m256i after = _mm256_andnot_si256(_mm256_or_si256(mark, before), BYTES(-1));
    digits = _mm256_or_si256(_mm256_slli_epi64(_mm256_and_si256(digits, before), 8),
                             _mm256_and_si256(digits, after));
    __m256i marks = _mm256_sad_epu8(_mm256_and_si256(mark, BYTES(1)), zero);
    __m256i wrong =
        _mm256_or_si256(_mm256_subs_epu8(digits, BYTES(9)), _mm256_srli_epi64(marks, 1));
    wrong = _mm256_or_si256(wrong, _mm256_srli_epi64(mark, 56));
    wrong = _mm256_or_si256(wrong,
                            _mm256_and_si256(negative, _mm256_cmpeq_epi64(spare_bits, LANES(56))));
    if (!_mm256_testz_si256(wrong, wrong))
        return false;

    __m256i scale =
        _mm256_andnot_si256(unmarked, _mm256_sad_epu8(_mm256_and_si256(after, BYTES(1)), zero));
    __m256i halves = _mm256_madd_epi16(_mm256_maddubs_epi16(digits, _mm256_set1_epi16(0x010a)),
                                       _mm256_set1_epi32(0x00010064));
    __m256i units =
        _mm256_add_epi64(_mm256_mul_epu32(halves, LANES(10000)), _mm256_srli_epi64(halves, 32));
    units = _mm256_sub_epi64(_mm256_xor_si256(units, negative), negative);
    tags = _mm256_or_si256(scale, LANES((uint64_t)VALUE_DECIMAL << 32));
    _mm256_storeu_si256((void *)values, _mm256_unpacklo_epi64(units, tags));
    _mm256_storeu_si256((void *)(values + 2), _mm256_unpackhi_epi64(units, tags));
    return true;
}

AVX2_TARGET static bool read_by_fours(struct value *values, uint32_t count)
{
    bool all = true;
    for (; count >= 4; count -= 4, values += 4)
        if (UNLIKELY(!read_four(values)))
            all &= read_in_turn(values, 4);
    return read_in_turn(values, count) && all;
}

#define WIDE_LANES(word) _mm512_set1_epi64((int64_t)(word))
#define WIDE_BYTES(byte) _mm512_set1_epi8(byte)

/* The same for eight, given the first bytes and the tag of each. */
ALWAYS_INLINE AVX512_TARGET bool read_eight(__m512i text, __m512i tags, struct value *out)
{
    const __m512i zero = _mm512_setzero_si512();
    __m512i last = tags - WIDE_LANES((uint64_t)VALUE_TEXT << 32 | 1);
    __mmask8 negative = _mm512_cmpeq_epi64_mask(text & WIDE_LANES(0xff), WIDE_LANES('-'));
    __m512i digits = text ^ WIDE_BYTES('0');
    digits = _mm512_mask_andnot_epi64(digits, negative, WIDE_LANES(0xff), digits);
    digits = _mm512_sllv_epi64(digits, _mm512_slli_epi64(~last & WIDE_LANES(7), 3));

    __m512i mark =
        _mm512_maskz_mov_epi8(_mm512_cmpeq_epi8_mask(digits, WIDE_BYTES('.' ^ '0')), WIDE_BYTES(1));
    __mmask8 marked = _mm512_mask_test_epi64_mask(
        _mm512_test_epi64_mask(tags, WIDE_LANES((uint64_t)DIALECT_POINT << 48)), mark, mark);
    __m512i after = _mm512_maskz_sub_epi64(marked, zero, _mm512_slli_epi64(mark & -mark, 8));
    digits = _mm512_mask_mov_epi64(digits, marked,
                                   (digits & after) | (_mm512_slli_epi64(digits, 8) & ~after));
    __m512i scale = _mm512_sad_epu8(after & WIDE_BYTES(1), zero);
    __m512i wrong = _mm512_subs_epu8(digits, WIDE_BYTES(9)) | (last & WIDE_LANES(0xfffffffffff8)) |
                    _mm512_srli_epi64(mark, 56);
    if (!_kortestz_mask8_u8(_mm512_test_epi64_mask(wrong, wrong),
                            _mm512_mask_testn_epi64_mask(negative, last, WIDE_LANES(7))))
        return false;

    __m512i halves = _mm512_madd_epi16(_mm512_maddubs_epi16(digits, _mm512_set1_epi16(0x010a)),
                                       _mm512_set1_epi32(0x00010064));
    __m512i units = _mm512_mul_epu32(halves, WIDE_LANES(10000)) + _mm512_srli_epi64(halves, 32);
    units = _mm512_mask_sub_epi64(units, negative, zero, units);
    tags = scale | WIDE_LANES((uint64_t)VALUE_DECIMAL << 32);
    _mm512_storeu_si512(
        out, _mm512_permutex2var_epi64(units, _mm512_set_epi64(11, 3, 10, 2, 9, 1, 8, 0), tags));
    _mm512_storeu_si512(out + 4, _mm512_permutex2var_epi64(
                                     units, _mm512_set_epi64(15, 7, 14, 6, 13, 5, 12, 4), tags));
    return true;
}

/* Returns how many it read, before a group of eight with another shape. */
AVX512_TARGET static size_t read_words(const uint64_t *words, const uint64_t *tags, size_t count,
                                       struct value *out)
{
    size_t done = 0;
    while (done + 8 <= count && LIKELY(read_eight(_mm512_loadu_si512(words + done),
                                                  _mm512_loadu_si512(tags + done), out + done)))
        done += 8;
    return done;
}

static bool read_by_eights(struct value *values, uint32_t count)
{
    enum { AT_A_TIME = 256 };
    bool all = true;
    for (size_t some; count; count -= some, values += some) {
        uint64_t words[AT_A_TIME], tags[AT_A_TIME];
        some = MIN(count, AT_A_TIME);
#pragma GCC unroll 4
        for (size_t i = 0; i < some; i++) {
            tags[i] = values[i].tag;
            words[i] = LIKELY(values[i].type == VALUE_TEXT) ? load_u64(values[i].data) : 0;
        }
        for (size_t i = 0; i < some; i += 8) {
            i += read_words(words + i, tags + i, some - i, values + i);
            all &= read_in_turn(values + i, (uint32_t)MIN(some - i, 8));
        }
    }
    return all;
}
#endif

bool numbers_read_short(struct value *values, uint32_t count)
{
#ifdef __x86_64__
    if (simd_has_avx512)
        return read_by_eights(values, count);
    if (simd_level == SIMD_AVX2)
        return read_by_fours(values, count);
#endif
    return read_in_turn(values, count);
}
