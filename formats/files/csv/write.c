/* RFC 4180 with LF, a header, and no more quotes than are needed. */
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

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    char separator = sink->type->separator;
    for (uint32_t row = 0; row < cells->rows && cells->columns; row++) {
        for (uint32_t column = 0; column < cells->columns; column++) {
            struct value value = cells_column(cells, column)[row];
            char *to = buffer_reserve(
                part, VALUE_FORMAT_BYTES + (value_has_bytes(value) ? 2 * (size_t)value.size : 0));
            if (!to)
                return error_no_memory(err);
            if (!value_has_bytes(value))
                to = value_format(to, value);
            else if (needs_quotes(value_bytes(value), separator))
                to = put_quoted(to, value_bytes(value));
            else
                to = copy_with_slack(to, value.data, value.size);
            *to++ = separator;
            buffer_commit(part, to);
        }
        part->data[part->size - 1] = '\n';
    }
    return 0;
}

static int begin(struct sink *sink, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER header = {0};
    struct value *names = ARENA_NEW(&arena, struct value, sink->width);
    for (uint32_t column = 0; names && column < sink->width; column++)
        names[column] =
            value_copy(value_of_bytes(VALUE_STRING, text_of(sink->names[column]), 0), &arena);
    if (!names || arena.failed)
        return error_no_memory(err);
    if (encode(sink, &(struct cells){names, 1, sink->width, 1}, &header, err) < 0)
        return error_status(err);
    return output_write_buffer(sink->output, &header, err);
}

const struct sink_type csv_sink = {
    .extension = "csv", .is_text = true, .separator = ',', .begin = begin, .encode = encode};
const struct sink_type tsv_sink = {
    .extension = "tsv", .is_text = true, .separator = '\t', .begin = begin, .encode = encode};
