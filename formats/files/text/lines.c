/* Reads a split a block of lines at a time. */
#include "formats/files/text/lines.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "formats/files/text/fields.h"

struct lines {
    struct line_fields fields;
    struct scan *scan;
    char line_end;
    struct window window;
    uint64_t footer_offset; /* where the footer begins, once that is known */
    struct window ahead;    /* stays a footer's length in front */
};

static struct text without_return(struct text line)
{
    line.size -= line.size && line.data[line.size - 1] == '\r';
    return line;
}

int line_take(struct window *window, char line_end, struct text *out, struct error *err)
{
    for (;;) {
        struct text text = window_text(window);
        const char *end = text.size ? memchr(text.data, line_end, text.size) : NULL;
        if (end || window->at_end || text.size > LIMIT_RECORD_BYTES) {
            *out = end ? text_between(text.data, end) : text;
            window_advance(window, out->size + (end != NULL));
            *out = without_return(*out);
            return text.size > 0;
        }
        if (window_grow(window, err) < 0)
            return error_status(err);
    }
}

static int flush(struct lines *lines)
{
    struct line_fields *fields = &lines->fields;
    struct scan *scan = lines->scan;
    int status = fields->arena.failed                     ? error_no_memory(scan->err)
                 : fields->batch.count && !scan->discover ? scan->emit(scan, &fields->batch)
                                                          : 0;
    fields->batch.count = 0;
    arena_reset(&fields->arena);
    return status;
}

static bool is_blank(struct text line)
{
    for (size_t at = 0; at < line.size; at++)
        if (!is_space(line.data[at]))
            return false;
    return true;
}

/* Moves the look-ahead past lines that are not blank. If none is left, `next` starts the footer. */
static int look_ahead(struct lines *lines, int count, uint64_t next)
{
    while (count && lines->footer_offset == UINT64_MAX) {
        struct text line = {0};
        int found = line_take(&lines->ahead, lines->line_end, &line, lines->scan->err);
        if (found < 0)
            return found;
        lines->footer_offset = found ? UINT64_MAX : next;
        count -= !is_blank(line);
    }
    return 0;
}

/* A line, or with read:multiline= one that fits and those that follow it. */
struct text_record {
    struct text line, more; /* `more` starts with the line's end */
    size_t size;
    int fit;
    bool has_end;
};

ALWAYS_INLINE struct text_record find_line(const struct lines *lines, const char *at,
                                           const char *stop)
{
    const char *end = memchr(at, lines->line_end, (size_t)(stop - at));
    return (struct text_record){.line = without_return(text_between(at, end ? end : stop)),
                                .size = (size_t)((end ? end + 1 : stop) - at),
                                .has_end = end};
}

static int reject(struct lines *lines, const struct text_record *record, struct error *fault)
{
    struct scan *scan = lines->scan;
    bool unfinished = !record->has_end && (!record->fit || input_is_recent(scan->input));
    if (record->fit == LINE_DOES_NOT_FIT)
        line_fields_explain(&lines->fields, record->line, fault);
    int status = flush(lines);
    status =
        status ? status
               : scan->reject(scan, lines->window.offset,
                              unfinished ? "the last line is still being written" : fault->message,
                              unfinished);
    fault->code = 0;
    return status;
}

/* The record is at the window's offset, and has been cut. */
ALWAYS_INLINE int take_record(struct lines *lines, struct text_record *record, struct error *fault)
{
    struct line_fields *fields = &lines->fields;
    if (UNLIKELY(record->fit < 0))
        return record->fit;
    if (UNLIKELY(!record->has_end) && input_grew(lines->scan->input)) {
        record->fit = LINE_FITS;
        return reject(lines, record, fault);
    }
    if (UNLIKELY(record->fit != LINE_FITS))
        return reject(lines, record, fault);
    fields->rows[fields->batch.count++] = record->line;
    return fields->batch.count == fields->capacity ? flush(lines) : 0;
}

static int refuse_as_too_long(struct lines *lines)
{
    return flush(lines) ?: lines->scan->refuse(lines->scan, lines->window.offset, TOO_LONG_RECORD);
}

/* The block holds whole lines. */
static int take_lines(struct lines *lines, struct text block)
{
    struct scan *scan = lines->scan;
    struct error fault;
    int status = fault.code = 0;
    for (const char *at = block.data, *stop = at + block.size;
         status == 0 && at < stop && lines->window.offset < scan->split->end;) {
        struct text_record record = find_line(lines, at, stop);
        if (UNLIKELY(record.line.size > LIMIT_RECORD_BYTES))
            return refuse_as_too_long(lines);
        if (lines->window.offset < lines->footer_offset &&
            (lines->fields.cut == CUT_NONE || !is_blank(record.line))) {
            record.fit = line_fields_cut(&lines->fields, record.line, &fault);
            status = take_record(lines, &record, &fault);
        }
        window_advance(&lines->window, record.size);
        if (scan->options->footer > 0 && status == 0 && !is_blank(record.line))
            status = look_ahead(lines, 1, lines->window.offset);
        at += record.size;
    }
    return status ? status : flush(lines);
}

/* Whether the line starts a record, by its form alone. */
static int starts_record(struct lines *lines, struct text line)
{
    struct line_fields *fields = &lines->fields;
    struct error ignored;
    ignored.code = 0;
    line.size = fields->is_ascii ? line.size : utf8_valid_prefix(line);
    int fit = is_blank(line) ? LINE_DOES_NOT_FIT : line_fields_cut(fields, line, &ignored);
    return fit < 0 ? fit : fit != LINE_DOES_NOT_FIT;
}

/* Adds the lines that follow. Returns 0 if they may go on past `stop`, which is not the last. */
static int find_more(struct lines *lines, struct text_record *record, const char *stop,
                     bool is_last)
{
    const char *begin = record->line.data, *line_end = begin + record->line.size;
    record->more = (struct text){line_end, 0};
    while (begin + record->size < stop) {
        struct text_record next = find_line(lines, begin + record->size, stop);
        int starts = starts_record(lines, next.line);
        if (starts)
            return starts;
        record->size += next.size;
        record->has_end = next.has_end;
        if (!is_blank(next.line))
            record->more = text_between(line_end, next.line.data + next.line.size);
    }
    return is_last;
}

/* As take_lines(). It leaves a record whose end the block does not show. */
static int take_multiline_records(struct lines *lines, struct text block, bool is_last)
{
    struct line_fields *fields = &lines->fields;
    struct error fault;
    int status = fault.code = 0;
    for (const char *at = block.data, *stop = at + block.size;
         status == 0 && at < stop && lines->window.offset < lines->scan->split->end;) {
        struct text_record record = find_line(lines, at, stop);
        bool is_row = !is_blank(record.line);
        int is_whole = is_row ? find_more(lines, &record, stop, is_last) : 1;
        if (is_whole < 0 || record.size > LIMIT_RECORD_BYTES)
            return is_whole < 0 ? is_whole : refuse_as_too_long(lines);
        if (!is_whole)
            break;
        record.fit = is_row ? line_fields_cut(fields, record.line, &fault) : LINE_DOES_NOT_FIT;
        if (record.fit == LINE_FITS && !fields->is_ascii &&
            utf8_valid_prefix(record.more) < record.more.size) {
            error_record(&fault, EINVAL, NOT_UTF8);
            record.fit = LINE_IS_BAD;
        }
        if (record.fit == LINE_FITS && record.more.size)
            line_fields_extend(fields, fields->batch.count, fields->last_column, record.more);
        status = is_row ? take_record(lines, &record, &fault) : 0;
        window_advance(&lines->window, record.size);
        at += record.size;
    }
    return status ? status : flush(lines);
}

/* Sets `out` to the whole lines at hand, or else to all that is left. */
static int fill_block(struct lines *lines, struct text *out)
{
    struct window *window = &lines->window;
    int status = window_fill(window, lines->scan->block_bytes, lines->scan->err);
    for (; status == 0; status = window_grow(window, lines->scan->err)) {
        *out = window_text(window);
        const char *last = out->size ? memrchr(out->data, lines->line_end, out->size) : NULL;
        if (last && !window->at_end)
            *out = text_between(out->data, last + 1);
        if (last || window->at_end || out->size > LIMIT_RECORD_BYTES + 1)
            break;
    }
    if (status)
        return status;
    lines->fields.block = out->data;
    lines->fields.block_offset = window->offset;
    lines->fields.is_ascii = utf8_is_ascii(*out);
    return 0;
}

static int take_blocks(struct lines *lines)
{
    struct scan *scan = lines->scan;
    struct window *window = &lines->window;
    lines->ahead = (struct window){.input = scan->input, .offset = window->offset};
    int status = scan->options->footer > 0
                     ? look_ahead(lines, scan->options->footer + 1, window->offset)
                     : 0;
    for (struct text block; status == 0 && window->offset < scan->split->end &&
                            (status = fill_block(lines, &block)) == 0 && block.size;) {
        uint64_t offset = window->offset;
        if (!scan->options->is_multiline)
            status = take_lines(lines, block);
        else if ((status = take_multiline_records(lines, block, window->at_end)) == 0 &&
                 window->offset == offset)
            status = window_text(window).size > LIMIT_RECORD_BYTES ? refuse_as_too_long(lines)
                                                                   : window_grow(window, scan->err);
    }
    return status;
}

/* Moves on to the first line that fits. Returns 0 if the split has none. */
static int find_first_record(struct lines *lines)
{
    struct text block = {0};
    while (lines->window.offset < lines->scan->split->end) {
        if (fill_block(lines, &block) < 0)
            return error_status(lines->scan->err);
        if (!block.size)
            return 1;
        for (const char *at = block.data, *stop = at + block.size; at < stop;) {
            struct text_record next = find_line(lines, at, stop);
            int starts = starts_record(lines, next.line);
            if (starts)
                return starts;
            window_advance(&lines->window, next.size);
            at += next.size;
        }
    }
    return 0;
}

/* Moves to the first line that starts in the split. Returns 0 if none does. */
static int find_start(struct lines *lines)
{
    struct window *window = &lines->window;
    while (window->offset < lines->scan->split->end) {
        if (window_fill(window, lines->scan->block_bytes, lines->scan->err) < 0)
            return error_status(lines->scan->err);
        struct text text = window_text(window);
        const char *end = text.size ? memchr(text.data, lines->line_end, text.size) : NULL;
        window_advance(window, end ? (size_t)(end + 1 - text.data) : text.size);
        if (end || window->at_end)
            return 1;
    }
    return 0;
}

int lines_scan(struct scan *scan)
{
    struct split *split = scan->split;
    bool is_multiline = scan->options->is_multiline;
    struct lines lines = {.scan = scan,
                          .line_end = text_syntax_of(scan->file_schema)->line_end,
                          .window = {.input = scan->input, .offset = split->begin - !split->exact},
                          .footer_offset = UINT64_MAX};
    int status = line_fields_init(&lines.fields, scan) < 0 ? -ENOMEM
                 : split->exact                            ? 1
                                                           : find_start(&lines);
    if (status > 0 && is_multiline && !split->exact)
        status = find_first_record(&lines);
    split->started_at = status > 0 ? lines.window.offset : OFFSET_UNKNOWN;
    if (status > 0)
        status = take_blocks(&lines);
    split->stopped_at = lines.window.offset;
    /* What is added may be more of the last record, or may make its next line fit no longer. */
    split->outlasts_growth = scan->options->footer <= 0 &&
                             window_follows_whole_line(&lines.window) &&
                             !(is_multiline && lines.window.at_end);
    window_free(&lines.window);
    window_free(&lines.ahead);
    line_fields_free(&lines.fields);
    return status;
}
