/* Reads a split: regular records a block at a time by the fast scanner, and the others one by one.
 */
#include "engine/base/limits.h"
#include "engine/values/nested.h"
#include "formats/files/json/envelope.h"
#include "formats/files/json/record.h"
#include "formats/files/json/rows.h"

enum { LONGEST_SPAN = 8 << 20 };

struct json_reader {
    struct json_rows rows;
    struct scan *scan;
    struct window window;
    struct envelope envelope;
    size_t span; /* how much to read at a time; it grows until it holds a few records */
};

static int report_new_keys(struct json_reader *reader, struct nested_cursor cursor)
{
    struct scan *scan = reader->scan;
    struct fast_scanner *fast = &reader->rows.fast;
    int status = 0;
    for (struct text quoted, json; status == 0 && nested_next_written(&cursor, &quoted, &json);) {
        if (fast_scanner_find(fast, quoted))
            continue;
        struct text key = nested_unescape(quoted, &fast->scratch);
        if (fast->columns->count + fast->late_keys.count == LIMIT_COLUMNS)
            return scan->refuse(scan, reader->window.offset, TOO_MANY_COLUMNS);
        if (memchr(key.data, '\0', key.size))
            return scan->refuse(scan, reader->window.offset, "a column's name holds a NUL");
        if (key_table_add(&fast->late_keys, key) == KEY_ABSENT || fast->scratch.failed)
            return error_no_memory(scan->err);
        status = scan->discover(scan, key);
    }
    return status;
}

/* Fills the fast scanner's first row, unless a key that is wanted has two different values. */
static int place_values(struct json_reader *reader, struct nested_cursor cursor,
                        struct json_record *record)
{
    struct fast_scanner *fast = &reader->rows.fast;
    const char *block = record->text.data;
    for (struct text quoted, json; nested_next_written(&cursor, &quoted, &json);) {
        const struct lead *lead = fast_scanner_find(fast, quoted);
        int status = lead ? 0 : reader->scan->found_late(reader->scan);
        if (status)
            return status;
        if (!lead || lead->cell == NO_CELL)
            continue;
        struct span *cell = &fast->cells[lead->cell];
        if (cell->size && !text_equal(json, (struct text){block + cell->at, cell->size})) {
            error_record(&record->fault, EINVAL, "the key %s has two different values",
                         excerpt_of(quoted).text);
            return 0;
        }
        *cell = (struct span){(uint32_t)(json.data - block), (uint32_t)json.size};
    }
    return 0;
}

static void place_elements(struct json_reader *reader, struct nested_cursor cursor,
                           struct json_record *record)
{
    struct fast_scanner *fast = &reader->rows.fast;
    uint32_t count = 0, width = fast->columns->count;
    for (struct text json; nested_next_written(&cursor, NULL, &json); count++)
        if (count < width && fast->leads[count].cell != NO_CELL)
            fast->cells[fast->leads[count].cell] =
                (struct span){(uint32_t)(json.data - record->text.data), (uint32_t)json.size};
    if (count > width || (count < width && !reader->scan->options->pad_short))
        error_record(&record->fault, EINVAL, "%u value%s where the first row has %u%s", count,
                     count == 1 ? "" : "s", width,
                     count < width ? "; read:short=pad fills short rows" : "");
}

static int take_sound(struct json_reader *reader, struct json_record *record)
{
    struct text text = record->text;
    struct fast_scanner *fast = &reader->rows.fast;
    struct nested_cursor cursor = {text.data + 1, text.data + text.size - 1, *text.data == '{', 0};
    if (reader->scan->discover)
        return cursor.is_object ? report_new_keys(reader, cursor) : 0;
    int status = cursor.is_object ? place_values(reader, cursor, record) : 0;
    if (!cursor.is_object)
        place_elements(reader, cursor, record);
    fast->starts[0] = 0;
    fast->count = !record->fault.code;
    fast->traits = (struct value_traits){true, true};
    return status ? status : json_rows_flush(&reader->rows, &reader->window);
}

static int take_irregular(struct json_reader *reader)
{
    struct scan *scan = reader->scan;
    struct window *window = &reader->window;
    struct json_record record;
    if (json_record_find(window, json_syntax_of(scan->file_schema), &record, scan->err) < 0)
        return error_status(scan->err);
    if (record.is_fatal)
        return scan->refuse(scan, window->offset, record.fault.message);
    scan->irregular_records++;
    reader->span = MAX(reader->span, MIN(record.text.size * 4, LONGEST_SPAN));
    int status = record.fault.code ? 0 : take_sound(reader, &record);
    if (status == 0 && record.fault.code) {
        bool unfinished =
            record.is_open_line && (input_is_recent(scan->input) || input_grew(scan->input));
        status = scan->reject(
            scan, window->offset,
            unfinished ? "the last line is still being written" : record.fault.message, unfinished);
    }
    window_advance(window, record.text.size);
    return status;
}

static int pass_gap(struct json_reader *reader)
{
    int status = envelope_find_next(&reader->envelope);
    return status == ENVELOPE_FAULT ? reader->scan->refuse(reader->scan, reader->window.offset,
                                                           reader->envelope.fault.message)
                                    : status;
}

static int take_records(struct json_reader *reader)
{
    struct scan *scan = reader->scan;
    struct window *window = &reader->window;
    const struct fast_scan_ops *fast_scan = fast_scan_choose();
    int status = 0;
    while (status == 0 && window->offset < scan->split->end) {
        if (window_text(window).size <= reader->span / 2 &&
            window_fill(window, reader->span, scan->err) < 0)
            return error_status(scan->err);
        struct text block = json_window_text(window);
        if (!block.size)
            break;
        size_t stop = MIN(block.size, scan->split->end - window->offset);
        size_t taken = fast_scan->take_records(&reader->rows.fast, block.data, stop);
        bool in_gap = reader->rows.fast.in_gap || !taken;
        status = json_rows_flush(&reader->rows, window);
        window_advance(window, taken);
        if (status == 0 && !taken)
            status = take_irregular(reader);
        if (status == 0 && in_gap)
            status = pass_gap(reader);
    }
    return status;
}

int json_scan(struct scan *scan)
{
    struct split *split = scan->split;
    struct text path = json_syntax_path(scan->file_schema);
    SCOPED_ARENA arena = {0};
    struct json_reader reader = {
        .scan = scan,
        .window = {.input = scan->input, .offset = split->begin - !split->exact},
        .envelope = {.window = &reader.window,
                     .block_bytes = scan->block_bytes,
                     .err = scan->err,
                     .syntax = *json_syntax_of(scan->file_schema),
                     .wanted = {path.size ? path.data : NULL, path.size - (path.size > 0)}},
        .span = scan->block_bytes};
    buffer_append_text(&reader.envelope.path, path);
    int status = !json_rows_init(&reader.rows, scan, &arena) || reader.envelope.path.failed
                     ? error_no_memory(scan->err)
                 : split->exact ? 1
                                : json_guess_start(scan, &reader.window);
    split->started_at = status > 0 ? reader.window.offset : OFFSET_UNKNOWN;
    /* An exact split may start where the file once ended, which need not be at a record. */
    if (status > 0 && !reader.envelope.syntax.in_array && pass_gap(&reader) < 0)
        status = error_status(scan->err);
    if (status > 0)
        status = take_records(&reader);
    split->stopped_at = reader.window.offset;
    split->outlasts_growth =
        !reader.envelope.syntax.in_array && !path.size && window_follows_whole_line(&reader.window);
    fast_scanner_free(&reader.rows.fast);
    envelope_free(&reader.envelope);
    window_free(&reader.window);
    return status;
}
