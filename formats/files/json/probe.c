/* Finds where a file keeps its records, and the columns that its head shows. */
#include "formats/files/head_dialects.h"
#include "formats/files/json/envelope.h"

enum { PROBE_BLOCK_BYTES = 64 << 10 };

struct key_search {
    struct scan scan;
    struct names *columns;
    struct error fault; /* the first */
    uint64_t fault_offset;
};

static int add_key(struct scan *scan, struct text name)
{
    int place = names_add(((struct key_search *)scan)->columns, name, scan->err);
    return MIN(place, 0);
}

static int note_fatal(struct scan *scan, uint64_t offset, const char *reason)
{
    struct key_search *search = (struct key_search *)scan;
    if (!search->fault.code)
        search->fault_offset = offset;
    error_record(&search->fault, EINVAL, "%s", reason);
    return 1;
}

static int note_bad(struct scan *scan, uint64_t offset, const char *reason, bool unfinished)
{
    if (unfinished || scan->options->skip_bad)
        return 0;
    return note_fatal(scan, offset, reason);
}

/* A fault in the head is the scan's to report, unless it leaves nothing to plan a query with. */
static int find_columns(struct input *input, const struct read_options *options,
                        struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    const struct file_schema nameless = {.syntax = file_schema->syntax};
    struct split head = {.begin = *offset};
    struct key_search search = {.scan = head_scan(input, options, &nameless, &head, err),
                                .columns = &file_schema->columns};
    search.scan.discover = add_key;
    search.scan.reject = note_bad;
    search.scan.refuse = note_fatal;
    if (json_scan(&search.scan) < 0) {
        *offset = OFFSET_UNKNOWN;
        return error_status(err);
    }
    if (search.fault.code && !names_count(&file_schema->columns)) {
        *offset = search.fault_offset;
        return error_copy(err, &search.fault);
    }
    file_schema->open_ended = search.fault.code || input_reaches(input, head.stopped_at);
    return 0;
}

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

/* If the object at `offset` is alone and has one array of objects, appends that array's keys. */
static int find_wrapped_array(struct input *input, uint64_t offset, struct buffer *keys,
                              struct error *err)
{
    SCOPED_WINDOW window = {.input = input, .offset = offset};
    SCOPED_ENVELOPE survey = {.window = &window, .block_bytes = PROBE_BLOCK_BYTES, .err = err};
    int wraps =
        window_fill(&window, 4 * KIB, err) < 0 ? error_status(err) : envelope_survey(&survey);
    if (wraps > 0)
        buffer_append_text(keys, buffer_text(&survey.candidates.first));
    return wraps < 0 ? wraps : buffer_check(keys, err);
}

static int find_records(struct envelope *envelope, const struct read_options *options,
                        bool may_unwrap, struct buffer *keys)
{
    struct window *window = envelope->window;
    char first = *json_window_text(window).data;
    if (!options->record && may_unwrap && first == '{' &&
        find_wrapped_array(window->input, window->offset, keys, envelope->err) < 0)
        return error_status(envelope->err);
    if (options->record)
        envelope->wanted = text_of(options->record);
    else if (keys->size)
        envelope->wanted = (struct text){keys->data, keys->size - 1};
    if (!envelope->wanted.data && first != '[')
        return 0;
    envelope->syntax = (struct json_syntax){.in_array = true, .is_inferred = keys->size > 0};
    return envelope_find_first(envelope);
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
    *offset = status < 0 ? OFFSET_UNKNOWN : window.offset;
    if (status)
        return status < 0 ? status : error_copy(err, &envelope.fault);
    file_schema->splittable = true;
    buffer_append(&file_schema->syntax, &envelope.syntax, sizeof envelope.syntax);
    buffer_append_text(&file_schema->syntax, buffer_text(&envelope.path));
    if (buffer_check(&file_schema->syntax, err) < 0 ||
        find_columns(input, options, file_schema, offset, err) < 0)
        return error_status(err);
    status = head_dialects_settle(json_scan, input, options, *offset, file_schema, err);
    *offset = status < 0 ? OFFSET_UNKNOWN : *offset;
    return status;
}
