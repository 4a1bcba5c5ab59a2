/* One object on each line, with every key: alone for JSON Lines, inside an array for JSON. */
#include "engine/values/nested.h"
#include "formats/files/json/json.h"

#include <math.h>
#include <stdlib.h>

struct json_column {
    size_t key_at, key_size; /* in `keys`: a comma, the key and a colon */
    bool narrows;            /* all of its untyped text spells numbers or truth values */
};

struct json_writer {
    struct buffer keys;
    bool has_rows;
    struct json_column columns[];
};

static int begin(struct sink *sink, struct error *err)
{
    struct json_writer *writer = sink->state =
        calloc(1, sizeof *writer + sink->width * sizeof *writer->columns);
    if (!writer)
        return error_no_memory(err);
    for (uint32_t column = 0; column < sink->width; column++) {
        enum column_type type = summary_type(&sink->summaries[column]);
        size_t at = writer->keys.size;
        buffer_fill(&writer->keys, ',', column > 0);
        nested_append_string(&writer->keys, text_of(sink->names[column]));
        buffer_append_byte(&writer->keys, ':');
        writer->columns[column] = (struct json_column){
            at, writer->keys.size - at, type >= COLUMN_BOOL && type <= COLUMN_DOUBLE};
    }
    return buffer_check(&writer->keys, err);
}

/* A value that holds no bytes. */
static char *put_plain(char *to, struct value value)
{
    if (value.type == VALUE_MISSING)
        return mempcpy(to, "null", 4);
    if (!value_is_time(value))
        return value_format(to, value);
    *to++ = '"';
    to = value_format(to, value);
    *to++ = '"';
    return to;
}

static void append_member(struct buffer *part, struct text key, struct value value)
{
    char *to = buffer_reserve(part, key.size + VALUE_FORMAT_BYTES + 2);
    if (!to)
        return;
    to = copy_with_slack(to, key.data, key.size);
    buffer_commit(part, value_has_bytes(value) ? to : put_plain(to, value));
    if (value.type == VALUE_WIDE || value.type == VALUE_NESTED)
        buffer_append_text(part, value_bytes(value));
    else if (value_has_bytes(value))
        nested_append_string(part, value_bytes(value));
}

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    const struct json_writer *writer = sink->state;
    bool in_array = sink->type == &json_sink;
    SCOPED_ARENA arena = {0};
    for (uint32_t row = 0; row < cells->rows; row++) {
        buffer_append_text(part, text_of(in_array ? ",\n{" : "{"));
        for (uint32_t column = 0; column < cells->columns; column++) {
            const struct json_column *form = &writer->columns[column];
            struct value value = cells_column(cells, column)[row];
            value = form->narrows ? value_narrow(value, &arena) : value;
            if (UNLIKELY(value.type == VALUE_DOUBLE && !isfinite(value.real)))
                return error_set(err, EINVAL,
                                 "column \"%s\" holds %s, which JSON has no number for; concat() "
                                 "makes text of it",
                                 excerpt_of(text_of(sink->names[column])).text,
                                 isnan(value.real) ? "NaN" : "an infinity");
            append_member(part, (struct text){writer->keys.data + form->key_at, form->key_size},
                          value);
        }
        buffer_append_text(part, text_of(in_array ? "}" : "}\n"));
    }
    return arena.failed ? error_no_memory(err) : buffer_check(part, err);
}

/* Every row was encoded with a comma in front, which for the first becomes the bracket. */
static int append_to_array(struct sink *sink, struct text part, struct error *err)
{
    struct json_writer *writer = sink->state;
    if (!writer->has_rows && part.size) {
        writer->has_rows = true;
        part = (struct text){part.data + 1, part.size - 1};
        if (sink->output->write(sink->output, text_of("["), err) < 0)
            return error_status(err);
    }
    return sink->output->write(sink->output, part, err);
}

static int close_array(struct sink *sink, struct error *err)
{
    const struct json_writer *writer = sink->state;
    return sink->output->write(sink->output, text_of(writer->has_rows ? "\n]\n" : "[]\n"), err);
}

static void release(struct sink *sink)
{
    struct json_writer *writer = sink->state;
    if (writer)
        buffer_free(&writer->keys);
    free(writer);
}

const struct sink_type json_sink = {.extension = "json",
                                    .is_text = true,
                                    .needs_summaries = true,
                                    .begin = begin,
                                    .encode = encode,
                                    .append = append_to_array,
                                    .commit = close_array,
                                    .release = release};

const struct sink_type jsonl_sink = {.extension = "jsonl",
                                     .is_text = true,
                                     .needs_summaries = true,
                                     .begin = begin,
                                     .encode = encode,
                                     .release = release};
