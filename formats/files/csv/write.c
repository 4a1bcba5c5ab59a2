/* RFC 4180 with LF, a header, and no more quotes than are needed. */
#include "engine/vectors/rows.h"
#include "formats/files/csv/csv.h"
#include "formats/files/csv/quoting.h"

static char *put_quoted(char *to, struct text text)
{
    *to++ = '"';
    for (const char *quote; (quote = memchr(text.data, '"', text.size));) {
        size_t size = (size_t)(quote + 1 - text.data);
        to = mempcpy(to, text.data, size);
        *to++ = '"';
        text = (struct text){text.data + size, text.size - size};
    }
    to = mempcpy(to, text.data, text.size);
    *to++ = '"';
    return to;
}

/* One column, or several that still lie side by side as they were read. */
struct field_run {
    const struct vector *vector;
    const uint32_t *sizes; /* if its text can be copied as it is */
};

KERNEL bool are_adjacent(const char *const *firsts, const uint32_t *sizes,
                         const char *const *seconds, const uint32_t *second_sizes, size_t count,
                         uint32_t *restrict joined)
{
    uint64_t gaps = 0;
    for (size_t i = 0; i < count; i++) {
        gaps |= (uintptr_t)firsts[i] + sizes[i] + 1 - (uintptr_t)seconds[i];
        joined[i] = sizes[i] + 1 + second_sizes[i];
    }
    return !gaps;
}

/* Returns how many runs there are. */
static uint32_t find_runs(const struct columns *columns, char separator, struct field_run *runs,
                          struct arena *arena)
{
    uint32_t count = 0;
    for (uint32_t column = 0; column < columns->count; column++) {
        const struct vector *own = columns->items[column];
        bool is_bare = own->bare_among == separator && !own->cells;
        struct field_run *last =
            count && is_bare && runs[count - 1].sizes ? &runs[count - 1] : NULL;
        uint32_t *joined = last && last->vector->texts[0] + last->sizes[0] + 1 == own->texts[0]
                               ? arena_alloc(arena, columns->rows * sizeof *joined)
                               : NULL;
        if (joined && are_adjacent(last->vector->texts, last->sizes, own->texts, own->sizes,
                                   columns->rows, joined))
            last->sizes = joined;
        else
            runs[count++] = (struct field_run){own, is_bare ? own->sizes : NULL};
    }
    return count;
}

ALWAYS_INLINE char *put_text(char *to, struct text text, char separator)
{
    return UNLIKELY(needs_quotes(text, separator)) ? put_quoted(to, text)
                                                   : copy_with_slack(to, text.data, text.size);
}

static char *put_any(char *to, const struct vector *vector, size_t row, char separator)
{
    struct value value = vector_cell(vector, row);
    return value_has_bytes(value) ? put_text(to, value_bytes(value), separator)
                                  : value_format(to, value);
}

/* Whether a glance shows that the column has something besides spaces in every row. */
static bool fills_every_row(const struct vector *vector, size_t rows)
{
    if (vector->flags || !vector_has_bytes(vector))
        return !vector->flags && vector->type != VALUE_MISSING;
        /* Empty text is written with quotes, so what its slack holds does not matter. */
#pragma GCC unroll 8
    for (size_t row = 0; row < rows; row++)
        if ((uint8_t)*vector->texts[row] <= ' ')
            return false;
    return true;
}

static bool may_have_blank_row(const struct columns *columns)
{
    for (uint32_t column = 0; column < columns->count; column++)
        if (fills_every_row(columns->items[column], columns->rows))
            return false;
    return true;
}

ALWAYS_INLINE char *put_lines(char *to, const struct field_run *runs, size_t count, size_t rows,
                              char separator, bool may_be_blank)
{
    for (size_t row = 0; row < rows; row++) {
        char *line = to;
        for (const struct field_run *run = runs; run < runs + count; run++) {
            const struct vector *vector = run->vector;
            if (run->sizes) {
                const char *from = vector->texts[row];
                size_t size = run->sizes[row];
                memcpy(to, from, SLACK_BYTES);
                if (UNLIKELY(size > SLACK_BYTES))
                    memcpy(to, from, size);
                to += size;
            } else if (vector_has_bytes(vector) && LIKELY(!vector_flag(vector, row))) {
                to = put_text(to, vector_text(vector, row), separator);
            } else {
                to = put_any(to, vector, row, separator);
            }
            *to++ = separator;
        }
        if (may_be_blank && may_start_blank(*line))
            to = quote_if_blank(line, to - 1, separator) + 1;
        to[-1] = '\n';
    }
    return to;
}

KERNEL char *put_rows(char *to, const struct field_run *runs, size_t count, size_t rows,
                      char separator, bool may_be_blank)
{
    return may_be_blank ? put_lines(to, runs, count, rows, separator, true)
                        : put_lines(to, runs, count, rows, separator, false);
}

static int encode_columns(const struct sink *sink, const struct columns *columns,
                          struct buffer *part, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct field_run *runs = arena_alloc(&arena, columns->count * sizeof *runs);
    char *to = buffer_reserve(part, 2 * rows_total_bound(columns) +
                                        (size_t)columns->rows * columns->count *
                                            (VALUE_FORMAT_BYTES - 2 * ENCODED_OVERHEAD));
    if (!runs || !to)
        return error_no_memory(err);
    char separator = sink->type->separator;
    if (columns->count && columns->rows)
        buffer_commit(part, put_rows(to, runs, find_runs(columns, separator, runs, &arena),
                                     columns->rows, separator, may_have_blank_row(columns)));
    return 0;
}

/* A header must not pass for a comment. */
static int begin(struct sink *sink, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER header = {0};
    if (sink->continues)
        return 0;
    struct value *names = ARENA_NEW(&arena, struct value, sink->width);
    for (uint32_t column = 0; names && column < sink->width; column++)
        names[column] =
            value_copy(value_of_bytes(VALUE_STRING, text_of(sink->names[column]), 0), &arena);
    if (!names || arena.failed)
        return error_no_memory(err);
    if (sink_encode_cells(sink, &(struct cells){names, 1, sink->width, 1}, &header, &arena, err) <
        0)
        return error_status(err);
    if (buffer_reserve(&header, 2) && header.size > 2 && header.data[0] == '#' &&
        is_one_of(header.data[1], " #"))
        buffer_commit(&header, stpcpy(quote_first_field(header.data, header.data + header.size - 1,
                                                        sink->type->separator),
                                      "\n"));
    return output_write_buffer(sink->output, &header, err);
}

const struct sink_type csv_sink = {.extension = "csv",
                                   .is_text = true,
                                   .separator = ',',
                                   .begin = begin,
                                   .encode_columns = encode_columns};
const struct sink_type tsv_sink = {.extension = "tsv",
                                   .is_text = true,
                                   .separator = '\t',
                                   .begin = begin,
                                   .encode_columns = encode_columns};
