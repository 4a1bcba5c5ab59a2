#include "formats/files/text/text.h"

#include "formats/files/head_columns.h"
#include "formats/files/head_dialects.h"
#include "formats/files/text/lines.h"

static int name_columns(const struct read_options *options, const struct log_type *log,
                        struct names *columns, struct error *err)
{
    for (const struct fixed_field *field = options->fixed; field; field = field->next)
        if (names_add(columns, text_of(field->name), err) < 0)
            return error_status(err);
    for (const char *const *name = log ? log->columns : NULL; name && *name; name++)
        if (names_add(columns, text_of(*name), err) < 0)
            return error_status(err);
    uint32_t groups = options->pattern ? regex_group_count(options->pattern) : 0;
    for (uint32_t group = 1; group <= groups; group++) {
        const char *name = regex_group_name(options->pattern, group);
        if (name && names_add(columns, text_of(name), err) < 0)
            return error_status(err);
    }
    return names_count(columns) ? 0 : MIN(names_add(columns, text_of("line"), err), 0);
}

/* Where there are LFs, a CR inside a line is data, as in the log of a progress bar. */
static char line_end_of(struct text head)
{
    return head.size && !memchr(head.data, '\n', head.size) && memchr(head.data, '\r', head.size)
               ? '\r'
               : '\n';
}

static enum text_cut cut_of(const struct format *format, const struct read_options *options)
{
    return format == &clf_format      ? CUT_CLF
           : format == &syslog_format ? CUT_SYSLOG
           : format == &logfmt_format ? CUT_LOGFMT
           : options->fixed           ? CUT_FIXED
           : options->pattern         ? CUT_PATTERN
                                      : CUT_NONE;
}

static int check_multiline(const struct read_options *options, enum text_cut cut, struct error *err)
{
    if (options->is_multiline && cut <= CUT_FIXED)
        return error_set(err, EINVAL,
                         "read:multiline=yes needs match: or a log's read:format=, to tell where "
                         "a record starts");
    return options->is_multiline && options->footer > 0
               ? error_set(err, EINVAL, "read:footer= does not go with read:multiline=yes")
               : 0;
}

static int probe(struct input *input, const struct read_options *options,
                 struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    SCOPED_WINDOW window = {.input = input};
    enum text_cut cut = cut_of(input_file(input)->format, options);
    if (check_multiline(options, cut, err) < 0 || window_fill(&window, HEAD_BYTES, err) < 0)
        return error_status(err);
    *offset = 0;
    if (window_begin_text(&window, err) < 0)
        return error_status(err);
    *offset = OFFSET_UNKNOWN;
    struct text_syntax syntax = {.line_end = line_end_of(window_text(&window)), .cut = cut};
    buffer_append(&file_schema->syntax, &syntax, sizeof syntax);
    file_schema->splittable = true;
    for (int left = MAX(options->skip, 0) + (options->header == 1); left; left--)
        if (line_take(&window, syntax.line_end, &(struct text){0}, err) < 0)
            return error_status(err);
    uint64_t first = window.offset;
    if (buffer_check(&file_schema->syntax, err) < 0 ||
        (cut == CUT_LOGFMT
             ? head_columns_find(lines_scan, input, options, file_schema, &first, err)
             : name_columns(options, text_cut_log(cut), &file_schema->columns, err)) < 0) {
        *offset = cut == CUT_LOGFMT ? first : OFFSET_UNKNOWN;
        return error_status(err);
    }
    if (head_dialects_settle(lines_scan, input, options, first, file_schema, err) < 0)
        return error_status(err);
    *offset = first;
    return 0;
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    static const char *const cuts[] = {[CUT_NONE] = "whole lines",
                                       [CUT_FIXED] = "lines cut at fixed positions",
                                       [CUT_PATTERN] = "lines taken apart by a pattern",
                                       [CUT_LOGFMT] = "logfmt's pairs"};
    enum text_cut cut = text_syntax_of(file_schema)->cut;
    buffer_printf(out, "text, %s", text_cut_log(cut) ? text_cut_log(cut)->description : cuts[cut]);
}

static int quote(struct input *input, const struct file_schema *file_schema, uint64_t offset,
                 struct buffer *out, struct error *err)
{
    SCOPED_WINDOW window = {.input = input, .offset = offset};
    struct text line;
    if (line_take(&window, text_syntax_of(file_schema)->line_end, &line, err) < 0)
        return error_status(err);
    buffer_append_text(out, line);
    return 0;
}

#define TEXT_FORMAT(format_name, own_settings)                                                     \
    {                                                                                              \
        .name = (format_name),                                                                     \
        .settings = (own_settings) | SETTING(ENCODING) | SETTING(SKIP) | SETTING(HEADER) |         \
                    SETTING(FOOTER) | SETTING(NULL) | SETTING(MULTILINE),                          \
        .caches_columns = true, .may_grow = true, .starts_at_any_record = true, .probe = probe,    \
        .describe = describe, .scan = lines_scan, .quote = quote                                   \
    }

const struct format text_format = TEXT_FORMAT("text", SETTING(FIXED) | SETTING(MATCH));
const struct format clf_format = TEXT_FORMAT("clf", 0);
const struct format syslog_format = TEXT_FORMAT("syslog", 0);
const struct format logfmt_format = TEXT_FORMAT("logfmt", 0);
