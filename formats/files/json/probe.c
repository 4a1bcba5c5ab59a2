/* Finds where a file keeps its records, and the columns that its head shows. */
#include "formats/files/head_columns.h"
#include "formats/files/head_dialects.h"
#include "formats/files/json/array_rows.h"
#include "formats/files/json/envelope.h"

enum { PROBE_BLOCK_BYTES = 64 << 10 };

/* Passes the byte order mark, the lines to skip and white space. Notes the first line's indent. */
static int pass_preamble(struct envelope *envelope, const struct read_options *options)
{
    struct window *window = envelope->window;
    if (window_begin_text(window, envelope->err) < 0)
        return error_status(envelope->err);
    for (int line = 0; line < options->skip; line++)
        if (window_skip_line(window, envelope->err) < 0)
            return error_status(envelope->err);
    if (window_fill(window, 4 * KIB, envelope->err) < 0)
        return error_status(envelope->err);
    for (const char *at = json_window_text(window).data; json_is_space(*at); at++)
        envelope->syntax.indent = *at == ' ' || *at == '\t' ? envelope->syntax.indent + 1 : 0;
    return envelope_find_first(envelope);
}

/* If the object at the window is alone and has one array of objects, appends that array's keys. */
static int find_wrapped_array(struct envelope *envelope, struct buffer *keys)
{
    struct error *err = envelope->err;
    SCOPED_WINDOW window = {.input = envelope->window->input, .offset = envelope->window->offset};
    SCOPED_ENVELOPE survey = {.window = &window, .block_bytes = PROBE_BLOCK_BYTES, .err = err};
    int wraps =
        window_fill(&window, 4 * KIB, err) < 0 ? error_status(err) : envelope_survey(&survey);
    envelope->syntax.may_be_empty_page = survey.met_empty_array;
    if (wraps > 0)
        buffer_append_text(keys, buffer_text(&survey.candidates.first));
    return wraps < 0 ? wraps : buffer_check(keys, err);
}

/* Another file has shown where the records are. This one does not, and so must have none. */
static int find_no_records(struct envelope *envelope, struct text keys)
{
    uint64_t offset = envelope->window->offset;
    envelope->wanted = (struct text){keys.data, keys.size - 1};
    envelope->syntax = (struct json_syntax){.in_array = true, .is_inferred = true};
    int status = envelope_find_first(envelope);
    if (status < 0 || (status == 0 && !window_text(envelope->window).size)) {
        envelope->path.size = 0;
        buffer_append_text(&envelope->path, keys);
        return status;
    }
    struct excerpt name = envelope_path_name(keys);
    envelope->window->offset = offset;
    envelope->fault.code = 0;
    error_record(&envelope->fault, EINVAL,
                 "another file's records are in its one array of objects, \"%s\", but this file is "
                 "not like that; read:record=%s reads that array of each, and read:record=. the "
                 "objects themselves",
                 name.text, name.text);
    return ENVELOPE_FAULT;
}

static int find_records(struct envelope *envelope, const struct read_options *options,
                        bool may_unwrap, struct buffer *keys)
{
    char first = *json_window_text(envelope->window).data;
    const char *record =
        options->record && strcmp(options->record, ".") != 0 ? options->record : NULL;
    if (options->agreed.size)
        return find_no_records(envelope, options->agreed);
    if (!options->record && may_unwrap && first == '{' && find_wrapped_array(envelope, keys) < 0)
        return error_status(envelope->err);
    if (record)
        envelope->wanted = text_of(record);
    else if (keys->size)
        envelope->wanted = (struct text){keys->data, keys->size - 1};
    if (!envelope->wanted.data && first != '[')
        return 0;
    envelope->syntax = (struct json_syntax){.in_array = true, .is_inferred = keys->size > 0};
    int status = envelope_find_first(envelope);
    envelope->syntax.has_array_rows = !status && *json_window_text(envelope->window).data == '[';
    return status;
}

int json_probe(struct input *input, const struct read_options *options, bool may_unwrap,
               struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    SCOPED_WINDOW window = {.input = input};
    SCOPED_BUFFER keys = {0};
    SCOPED_ENVELOPE envelope = {.window = &window, .block_bytes = PROBE_BLOCK_BYTES, .err = err};
    if (window_fill(&window, 16 * KIB, err) < 0)
        return error_status(err);
    *offset = 0;
    if (pass_preamble(&envelope, options) < 0)
        return error_status(err);
    int status = find_records(&envelope, options, may_unwrap, &keys);
    if (envelope.syntax.has_array_rows)
        status = array_rows_name_columns(&envelope, options, &file_schema->columns);
    *offset = status < 0 ? OFFSET_UNKNOWN : window.offset;
    if (status)
        return status < 0 ? status : error_copy(err, &envelope.fault);
    file_schema->splittable = true;
    buffer_append(&file_schema->syntax, &envelope.syntax, sizeof envelope.syntax);
    buffer_append_text(&file_schema->syntax, buffer_text(&envelope.path));
    if (buffer_check(&envelope.path, err) < 0 || buffer_check(&file_schema->syntax, err) < 0 ||
        (!envelope.syntax.has_array_rows &&
         head_columns_find(json_scan, input, options, file_schema, offset, err) < 0))
        return error_status(err);
    status = head_dialects_settle(json_scan, input, options, *offset, file_schema, err);
    *offset = status < 0 ? OFFSET_UNKNOWN : *offset;
    return status;
}
