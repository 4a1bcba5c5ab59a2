/* Copies regular records straight to delimited output, rewriting just those that must change. */
#include "engine/base/simd.h"
#include "formats/files/csv/fields.h"
#include "formats/files/csv/quoting.h"

/* A field loses quotes that it does not need, and \N its characters. */
static char *rewrite_row(const struct fields *fields, const uint32_t *ends, char *to)
{
    const struct syntax *syntax = fields->syntax;
    char *line = to;
    for (uint32_t column = 0; column < syntax->layout.width; column++) {
        struct text text =
            raw_field(fields->block, ends + column, column + 1 == syntax->usual_fields);
        struct text inner = {text.data + 1, text.size - 2};
        if (text_is_null_mark(text))
            text.size = 0;
        else if (text.size && text.data[0] == '"' && !needs_quotes(inner, syntax->separator))
            text = inner;
        to = copy_with_slack(to, text.data, text.size);
        *to++ = syntax->separator;
    }
    return may_start_blank(*line) ? quote_if_blank(line, to - 1, syntax->separator) : to - 1;
}

ALWAYS_INLINE struct text row_text(const struct fields *fields, const uint32_t *ends)
{
    const struct syntax *syntax = fields->syntax;
    struct text last = raw_field(fields->block, ends + syntax->layout.width - 1,
                                 syntax->layout.width == syntax->usual_fields);
    return text_between(fields->block + (uint32_t)(ends[-1] + 1), last.data + last.size);
}

/* Returns whether the text holds a quote. */
ALWAYS_INLINE bool copy_text(char *to, struct text text)
{
    typedef char bytes __attribute__((vector_size(16)));
    static const bytes places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    bytes part, quotes = {0};
    size_t at = 0;
    for (; at + sizeof part < text.size; at += sizeof part) {
        memcpy(&part, text.data + at, sizeof part);
        memcpy(to + at, &part, sizeof part);
        quotes |= (bytes)(part == '"');
    }
    memcpy(&part, text.data + at, sizeof part);
    memcpy(to + at, &part, sizeof part);
    quotes |= (bytes)((part == '"') & (places < (char)(text.size - at)));
    return load_u64(&quotes) | load_u64((const char *)&quotes + 8);
}

KERNEL char *copy_rows(const struct fields *fields, struct selection rows, char *to)
{
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint32_t *ends = fields->index->ends + fields->firsts[rows.rows[i]];
        struct text row = row_text(fields, ends);
        bool may_change = copy_text(to, row) ||
                          (UNLIKELY(fields->may_have_nulls) && memchr(row.data, '\\', row.size));
        to = may_change ? rewrite_row(fields, ends, to) : to + row.size;
        *to++ = '\n';
    }
    return to;
}

bool fields_write(struct batch *batch, struct selection rows, char separator, struct buffer *out)
{
    const struct fields *fields = (struct fields *)batch;
    if (separator != fields->syntax->separator || fields->syntax->padded ||
        !fields->syntax->has_quotes || fields->options->nulls)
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
