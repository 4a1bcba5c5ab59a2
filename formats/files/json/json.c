#include "formats/files/json/json.h"

#include "formats/files/json/envelope.h"
#include "formats/files/json/record.h"

static int probe_json(struct input *input, const struct read_options *options, struct shape *shape,
                      uint64_t *offset, struct error *err)
{
    return json_probe(input, options, true, shape, offset, err);
}

/* A log of one line is one record, as it will be when it has two. */
static int probe_lines(struct input *input, const struct read_options *options, struct shape *shape,
                       uint64_t *offset, struct error *err)
{
    return json_probe(input, options, false, shape, offset, err);
}

static void describe(const struct shape *shape, struct buffer *out)
{
    struct text path = json_dialect_path(shape);
    if (path.size)
        buffer_printf(out, "json, the array at \"%s\"", envelope_path_name(path).text);
    else
        buffer_printf(out, "json, %s",
                      json_dialect_of(shape)->in_array ? "an array" : "objects one after another");
    buffer_printf(out, ", %u columns%s", names_count(&shape->columns),
                  shape->open_ended ? " in its head" : "");
}

static int quote(struct input *input, const struct shape *shape, uint64_t offset,
                 struct buffer *out, struct error *err)
{
    SCOPED_WINDOW window = {.input = input, .offset = offset};
    struct json_record record;
    if (json_record_find(&window, json_dialect_of(shape), &record, err) < 0)
        return error_status(err);
    buffer_append_text(out, record.text);
    return 0;
}

const struct format json_format = {.name = "json",
                                   .extensions = {"json"},
                                   .probe = probe_json,
                                   .describe = describe,
                                   .scan = json_scan,
                                   .quote = quote};

const struct format jsonl_format = {.name = "jsonl",
                                    .extensions = {"jsonl", "ndjson"},
                                    .probe = probe_lines,
                                    .describe = describe,
                                    .scan = json_scan,
                                    .quote = quote};
