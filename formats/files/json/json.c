#include "formats/files/json/json.h"

#include "formats/files/json/envelope.h"
#include "formats/files/json/record.h"

static int probe_json(struct input *input, const struct read_options *options,
                      struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    return json_probe(input, options, true, file_schema, offset, err);
}

/* A log of one line is one record, as it will be when it has two. */
static int probe_lines(struct input *input, const struct read_options *options,
                       struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    return json_probe(input, options, false, file_schema, offset, err);
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    struct text path = json_syntax_path(file_schema);
    if (path.size)
        buffer_printf(out, "json, the array at \"%s\"", envelope_path_name(path).text);
    else
        buffer_printf(out, "json, %s",
                      json_syntax_of(file_schema)->in_array ? "an array"
                                                            : "objects one after another");
    buffer_printf(
        out, "%s, %u columns%s", json_syntax_of(file_schema)->has_array_rows ? " of arrays" : "",
        names_count(&file_schema->columns), file_schema->open_ended ? " in its head" : "");
}

static void agree(const struct file_schema *file_schema, struct buffer *agreed)
{
    if (json_syntax_of(file_schema)->is_inferred && !agreed->size)
        buffer_append_text(agreed, json_syntax_path(file_schema));
}

/* An array at the top of a file, or an empty file, can be read in no other way. */
static bool is_as_agreed(const struct file_schema *file_schema, struct text agreed)
{
    const struct json_syntax *syntax = json_syntax_of(file_schema);
    if (!agreed.size)
        return !syntax->may_be_empty_page;
    return syntax->is_inferred ? text_equal(json_syntax_path(file_schema), agreed)
                               : syntax->in_array || !names_count(&file_schema->columns);
}

static int quote(struct input *input, const struct file_schema *file_schema, uint64_t offset,
                 struct buffer *out, struct error *err)
{
    SCOPED_WINDOW window = {.input = input, .offset = offset};
    struct json_record record;
    if (json_record_find(&window, json_syntax_of(file_schema), &record, err) < 0)
        return error_status(err);
    buffer_append_text(out, record.text);
    return 0;
}

#define JSON_SETTINGS                                                                              \
    (SETTING(ENCODING) | SETTING(SKIP) | SETTING(RECORD) | SETTING(HEADER) | SETTING(SHORT))

const struct format json_format = {.name = "json",
                                   .settings = JSON_SETTINGS,
                                   .caches_columns = true,
                                   .starts_at_any_record = true,
                                   .extensions = {"json"},
                                   .probe = probe_json,
                                   .agree = agree,
                                   .is_as_agreed = is_as_agreed,
                                   .describe = describe,
                                   .scan = json_scan,
                                   .quote = quote};

const struct format jsonl_format = {.name = "jsonl",
                                    .may_grow = true,
                                    .settings = JSON_SETTINGS,
                                    .caches_columns = true,
                                    .starts_at_any_record = true,
                                    .extensions = {"jsonl", "ndjson"},
                                    .probe = probe_lines,
                                    .describe = describe,
                                    .scan = json_scan,
                                    .quote = quote};
