/* Copies regular records straight to delimited output, rewriting just those that must change. */
#include "engine/base/simd.h"
#include "formats/files/csv/fields.h"
#include "formats/files/csv/quoting.h"

/* A field loses quotes that it does not need, and a marker is blanked. */
static struct text field_as_written(const struct fields *fields, const uint32_t *ends,
                                    uint32_t column)
{
    const struct syntax *syntax = fields->syntax;
    struct text text = raw_field(fields->block, ends + column, column + 1 == syntax->usual_fields);
    bool quoted = text.size && text.data[0] == '"';
    struct text inner = quoted ? (struct text){text.data + 1, text.size - 2} : text;
    if (field_value(inner, fields->dialects[column]).type == VALUE_MISSING)
        return (struct text){text.data, 0};
    return quoted && !needs_quotes(inner, syntax->separator) ? inner : text;
}

static char *rewrite_row(const struct fields *fields, const uint32_t *ends, char *to)
{
    for (uint32_t column = 0; column < fields->syntax->width; column++) {
        struct text text = field_as_written(fields, ends, column);
        to = copy_with_slack(to, text.data, text.size);
        *to++ = fields->syntax->separator;
    }
    return to - 1;
}

/* Whether a row may differ from how it would be written. Branches on nothing in it. */
static bool may_differ(const struct fields *fields, const uint32_t *ends)
{
    bool differs = false;
    ends--;
    for (uint32_t column = 0; column < fields->syntax->width; column++) {
        char first = fields->block[(uint32_t)(ends[column] + 1)];
        differs |=
            (first == '"') | (!is_digit(first) & !!(fields->dialects[column] & DIALECT_MEASURES));
    }
    return differs;
}

ALWAYS_INLINE struct text row_text(const struct fields *fields, const uint32_t *ends)
{
    const struct syntax *syntax = fields->syntax;
    struct text last =
        raw_field(fields->block, ends + syntax->width - 1, syntax->width == syntax->usual_fields);
    return text_between(fields->block + (uint32_t)(ends[-1] + 1), last.data + last.size);
}

static char *copy_row(const struct fields *fields, const uint32_t *ends, char *to)
{
    struct text row = row_text(fields, ends);
    return may_differ(fields, ends) ? rewrite_row(fields, ends, to)
                                    : mempcpy(to, row.data, row.size);
}

#ifdef __x86_64__
#include <immintrin.h>

enum { MOST_PICKED_FIELDS = 16, MOST_PICKED_BYTES = 128 };

static bool stay_as_they_are(const struct fields *fields, const uint32_t *ends, unsigned columns)
{
    for (; columns; columns &= columns - 1) {
        uint32_t column = (uint32_t)__builtin_ctz(columns);
        if (field_as_written(fields, ends, column).size !=
            raw_field(fields->block, ends + column, column + 1 == fields->syntax->usual_fields)
                .size)
            return false;
    }
    return true;
}

/* A short row fits two registers, from which one shuffle picks the first byte of every field. */
AVX512_TARGET static char *copy_short_rows(const struct fields *shared, struct selection rows,
                                           char *to)
{
    const struct syntax syntax = *shared->syntax;
    const char *block = shared->block;
    const uint32_t *all_ends = shared->index->ends;
    __mmask16 all = (__mmask16)((1U << syntax.width) - 1);
    __mmask16 measures = _mm_test_epi8_mask(_mm_maskz_loadu_epi8(all, shared->dialects),
                                            _mm_set1_epi8(DIALECT_MEASURES));
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint32_t *ends = all_ends + shared->firsts[rows.rows[i]];
        const char *begin = block + (uint32_t)(ends[-1] + 1), *end = block + ends[syntax.width - 1];
        size_t size = (size_t)(end - begin) - (end[-1] == '\r');
        /* A row is read in whole registers, and slack follows only its end. */
        __m512i low = _mm512_loadu_si512(begin),
                high = _mm512_loadu_si512(begin + (size > 63 ? 64 : 0));
        __m512i starts = _mm512_sub_epi32(_mm512_maskz_loadu_epi32(all, ends - 1),
                                          _mm512_set1_epi32((int)ends[-1]));
        __m128i firsts = _mm512_castsi512_si128(_mm512_permutex2var_epi8(
            low, _mm512_castsi128_si512(_mm512_cvtepi32_epi8(starts)), high));
        unsigned doubtful =
            _mm_mask_cmpeq_epi8_mask(all, firsts, _mm_set1_epi8('"')) |
            _mm_mask_cmpgt_epu8_mask(measures, _mm_sub_epi8(firsts, _mm_set1_epi8('0')),
                                     _mm_set1_epi8(9));
        if (LIKELY(size < MOST_PICKED_BYTES) &&
            (!doubtful || stay_as_they_are(shared, ends, doubtful))) {
            _mm512_storeu_si512(to + (size > 63 ? 64 : 0), high);
            _mm512_storeu_si512(to, low);
            to += size;
        } else {
            to = copy_row(shared, ends, to);
        }
        *to++ = '\n';
    }
    return to;
}
#endif

static char *copy_rows(const struct fields *fields, struct selection rows, char *to)
{
#ifdef __x86_64__
    if (simd_has_avx512 && fields->syntax->width <= MOST_PICKED_FIELDS)
        return copy_short_rows(fields, rows, to);
#endif
    for (uint32_t i = 0; i < rows.count; i++) {
        to = copy_row(fields, fields->index->ends + fields->firsts[rows.rows[i]], to);
        *to++ = '\n';
    }
    return to;
}

bool fields_write(struct batch *batch, struct selection rows, char separator, struct buffer *out)
{
    const struct fields *fields = (struct fields *)batch;
    if (separator != fields->syntax->separator || fields->syntax->padded)
        return false;
    if (!rows.count)
        return true;
    struct text first = row_text(fields, fields->index->ends + fields->firsts[rows.rows[0]]);
    struct text last =
        row_text(fields, fields->index->ends + fields->firsts[rows.rows[rows.count - 1]]);
    char *to = buffer_reserve(out, (size_t)(last.data - first.data) + last.size + 1);
    if (to)
        buffer_commit(out, copy_rows(fields, rows, to));
    return true;
}
