/* number_read_short() for a whole vector. */
#include "engine/base/simd.h"
#include "engine/rows/number.h"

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
                   offsetof(struct value, style) == 14,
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

    /* Only a point is taken as the mark here, and only where the style has it so. */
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
#endif

bool numbers_read_short(struct value *values, uint32_t count)
{
#ifdef __x86_64__
    if (simd_level == SIMD_AVX2)
        return read_by_fours(values, count);
#endif
    return read_in_turn(values, count);
}
