#include "formats/files/csv/irregular.h"

#include "engine/base/utf8.h"
#include "formats/files/csv/footer.h"
#include "formats/files/grid/ranges.h"
#include "formats/files/grid/tables.h"

/* After so many ordinary records in a row, the vector scanner is worth another try. */
enum { MOST_ORDINARY = 8 };

struct irregular irregular_of(struct scan *scan)
{
    const struct syntax *syntax = syntax_of(scan->file_schema);
    return (struct irregular){scan, syntax, layout_measures(scan->file_schema),
                              .ahead = csv_grid_of(scan->input, syntax, scan->options, scan->err)};
}

void irregular_free(struct irregular *self)
{
    row_buffer_free(&self->rows);
    window_free(&self->ahead.window);
}

static int flush(struct irregular *self)
{
    struct row_buffer *rows = &self->rows;
    int status = rows->arena.failed ? error_no_memory(self->scan->err)
                 : rows->batch.count
                     ? footer_emit(self->scan, &rows->batch, &self->ahead.base, self->rows_end)
                     : 0;
    row_buffer_clear(rows);
    return status;
}

/* A byte order mark shows that another file starts. */
static enum line_choice on_repeat(const struct scan *scan, struct text text)
{
    const struct layout *layout = layout_of(scan->file_schema);
    size_t mark = utf8_mark_size(text);
    if (!layout->has_header || !text_equal((struct text){text.data + mark, text.size - mark},
                                           syntax_header(scan->file_schema)))
        return LINES_KEEP;
    return mark && !scan->options->repeats ? LINES_SKIP : layout_on_repeat(layout, scan->options);
}

static const char *advise_on_width(const struct record *record, const struct syntax *syntax)
{
    const char escaped_separator[] = {'\\', syntax->separator};
    struct text text = record->text;
    if (*text.data == '#' && !syntax->comment)
        return "; read:comment=# passes over such lines";
    if (!syntax->has_backslash_escapes &&
        (syntax->may_escape_line_ends || text.data[text.size - 1] == '\\' ||
         memmem(text.data, text.size, "\\\"", 2) ||
         memmem(text.data, text.size, escaped_separator, 2)))
        return "; read:escape=backslash reads its backslashes as escapes";
    if (syntax->has_quotes && memchr(text.data, syntax->line_end, text.size))
        return "; read:quote=none makes quotes ordinary characters";
    if (record->fields < syntax->layout.width)
        return "; read:short=pad fills short rows";
    return syntax->layout.width == 1
               ? "; read:sep= names the separator, and read:skip= passes over title lines"
               : "";
}

/* Words that belong to an earlier column push others into the columns of numbers. */
static bool has_shifted_words(const struct irregular *self, const struct value *cells)
{
    for (uint32_t column = 0; column < MIN(self->syntax->layout.width, SHAPE_COLUMNS); column++) {
        struct text text = value_bytes(cells[column]);
        if (self->measures >> column & 1 && text.size && !text_is_marker(text) &&
            (!text_has_digit(text) || memchr(text.data, ' ', text.size)))
            return true;
    }
    return false;
}

/* Returns why the record is bad, or NULL after setting the next row's cells. */
static const char *examine(struct irregular *self, const struct record *record)
{
    struct scan *scan = self->scan;
    const struct syntax *syntax = self->syntax;
    struct arena *arena = &self->rows.arena;
    struct value *cells = row_buffer_next(&self->rows);
    uint32_t width = syntax->layout.width;
    if (utf8_valid_prefix(record->text) < record->text.size)
        return NOT_UTF8;
    if (record->fault)
        return record_fault_text(record, syntax);
    bool is_short = record->fields < width && !scan->options->pad_short;
    bool is_long = record->fields > syntax->most_fields;
    if (!is_short && !is_long && !record_split(record, syntax, scan->options, cells, arena))
        return NULL;
    for (uint32_t field = width; !is_long && field < record->fields; field++)
        is_long = cells[field].type != VALUE_MISSING && utf8_trim(value_bytes(cells[field])).size;
    if (is_short || is_long)
        return arena_printf(arena, "%u field%s where the %s has %u%s", record->fields,
                            record->fields == 1 ? "" : "s",
                            syntax->layout.has_header ? "header" : "first row", width,
                            advise_on_width(record, syntax));
    if (record->overflows && has_shifted_words(self, cells))
        return "the row has more words than there are columns, and is not aligned with them";
    scan->padded_records += record->fields < width;
    for (uint32_t column = 0; column < width; column++)
        cells[column] = column < record->fields && cells[column].type != VALUE_MISSING
                            ? value_of_bytes(VALUE_TEXT, value_bytes(cells[column]),
                                             (uint8_t)scan->file_schema->dialects.data[column])
                            : value_missing();
    return NULL;
}

/* Whether the rest of the file is a last line that its writer has yet to finish. */
static bool is_unfinished(struct scan *scan, struct text rest, const struct record *record,
                          bool is_bad)
{
    bool runs_to_end = record->fault == RECORD_OPEN_QUOTE;
    if (record_has_line_end(record) && !runs_to_end)
        return false;
    bool lacks_line_end = rest.data[rest.size - 1] != '\n' && rest.data[rest.size - 1] != '\r';
    return (is_bad && lacks_line_end && input_is_recent(scan->input)) || input_grew(scan->input);
}

/* Whether a row of data, and then a gap, are at the start of the text: a table has more rows. */
static bool is_lone_row(struct text text, const struct syntax *syntax)
{
    struct record row, next;
    return record_find(text, false, syntax, &row) && row.fields == syntax->usual_fields &&
           text_has_digit(row.text) && row.text.data[row.text.size - 1] != syntax->separator &&
           record_find((struct text){text.data + row.size, text.size - row.size}, false, syntax,
                       &next) &&
           record_is_gap(&next, syntax);
}

bool irregular_gap_matters(const struct irregular *self, const struct window *window, size_t size)
{
    struct text text = window_text(window);
    text_take(&text, size);
    return self->syntax->layout.checks_tables &&
           !(text.size && (*text.data == '\n' || is_lone_row(text, self->syntax)));
}

/* The last line of a gap answers for what follows it, even in the next split. */
static int pass_gap(struct irregular *self, struct window *window)
{
    struct scan *scan = self->scan;
    struct window *ahead = &self->ahead.window;
    struct record next;
    if (!self->syntax->layout.checks_tables || !ranges_hold(scan->file_schema, window->offset))
        return 0;
    window_seek(ahead, window->offset);
    if (record_next(ahead, self->syntax, LIMIT_RECORD_BYTES, &next, scan->err) < 0)
        return error_status(scan->err);
    self->has_met_end |= !next.size;
    if (!next.size || record_is_gap(&next, self->syntax) ||
        is_lone_row(window_text(ahead), self->syntax))
        return 0;
    struct section section;
    if (tables_examine(&self->ahead.base, scan->file_schema, window->offset, &section) < 0)
        return error_status(scan->err);
    self->has_met_end |= ahead->at_end && !window_text(ahead).size;
    if (section.kind == SECTION_GOES_ON ||
        (section.kind == SECTION_REPEATS_HEADER && scan->options->repeats == LINES_KEEP))
        return 0;
    int status = flush(self);
    if (section.kind == SECTION_REPEATS_HEADER) {
        window_seek(window, section.header.end);
        return status;
    }
    int is_footer = status ? 0 : footer_holds(scan, section.header.offset);
    return status || is_footer ? status ?: MIN(is_footer, 0)
                               : scan->refuse(scan, section.header.offset, section.reason);
}

/* Returns 1 for a line that is not one of the table's. The window is past it. */
static int is_no_row(struct irregular *self, const struct record *record, uint64_t end)
{
    const struct syntax *syntax = self->syntax;
    if (record_is_header_trim(record, syntax))
        return 1;
    if (record_is_gap(record, syntax))
        return !(syntax->keeps_blank && !record->is_comment &&
                 record->fields >= syntax->layout.width && record->fields <= syntax->most_fields);
    if (!record_is_row_count(record))
        return 0;
    /* In a lone column it may be a value, unless it comes last. */
    struct grid *ahead = &self->ahead.base;
    ahead->seek(ahead, end);
    int found = ahead->next(ahead, &(struct grid_row){0}, NULL);
    self->has_met_end |= !found;
    return found < 0 ? found : !found;
}

static int reject(struct irregular *self, uint64_t offset, const char *reason, bool unfinished)
{
    struct error kept = {0};
    error_record(&kept, EINVAL, "%s", reason);
    int status = flush(self);
    int is_footer = status || unfinished ? 0 : footer_holds(self->scan, offset);
    return status || is_footer ? status ?: MIN(is_footer, 0)
                               : self->scan->reject(self->scan, offset, kept.message, unfinished);
}

static int take_record(struct irregular *self, struct window *window, const struct record *record)
{
    struct scan *scan = self->scan;
    struct text rest = window_text(window);
    uint64_t offset = window->offset;
    window_advance(window, record->size);
    enum line_choice repeat = on_repeat(scan, record->text);
    int is_passed = repeat == LINES_SKIP ? 1 : is_no_row(self, record, window->offset);
    if (is_passed)
        return is_passed < 0                         ? is_passed
               : record_is_gap(record, self->syntax) ? pass_gap(self, window)
                                                     : 0;
    if (self->syntax->doubts_quotes && !scan->options->quoting &&
        record_swallows_rows(record, self->syntax, self->measures))
        return flush(self)
                   ?: scan->refuse(scan, offset,
                                   "a quote takes in lines that each look like a row; "
                                   "read:quote=none makes quotes ordinary characters, and "
                                   "read:quote=double keeps the lines in one field");
    if (!self->rows.cells && row_buffer_init(&self->rows, self->syntax->most_fields, scan->err) < 0)
        return error_status(scan->err);
    const char *reason = repeat == LINES_KEEP ? examine(self, record) : SAME_AS_HEADER;
    if (self->rows.arena.failed)
        return error_no_memory(scan->err);
    if (is_unfinished(scan, rest, record, reason != NULL)) {
        window_advance(window, rest.size - record->size);
        return reject(self, offset, "the last line is still being written", true);
    }
    if (reason)
        return reject(self, offset, reason, false);
    self->rows_end = window->offset;
    return row_buffer_keep(&self->rows, (struct origin){.offset = offset}) ? flush(self) : 0;
}

static bool needs_this_way(const struct record *record, const struct syntax *syntax)
{
    return record->is_nonstandard || record->fields != syntax->usual_fields ||
           (syntax->padded && memchr(record->text.data, '"', record->text.size));
}

int irregular_read(struct irregular *self, struct window *window)
{
    struct scan *scan = self->scan;
    struct record record;
    if (record_next(window, self->syntax, scan->split->exact ? LIMIT_RECORD_BYTES : MIB, &record,
                    scan->err) < 0)
        return error_status(scan->err);
    if (record.fault == RECORD_TOO_LONG)
        return scan->split->exact
                   ? scan->refuse(scan, window->offset, record_fault_text(&record, self->syntax))
                   : GUESS_ABANDONED;
    int status = 0;
    for (uint32_t ordinary = MOST_ORDINARY - 1;;) {
        uint64_t next = window->offset + record.size;
        ordinary = needs_this_way(&record, self->syntax) ? 0 : ordinary + 1;
        scan->irregular_records +=
            record_has_line_end(&record) && !record_is_gap(&record, self->syntax);
        status = take_record(self, window, &record);
        if (status || window->offset != next || ordinary == MOST_ORDINARY ||
            next >= scan->split->end ||
            !record_find(window_text(window), false, self->syntax, &record) ||
            record.text.size > MIB)
            break;
    }
    return status ? status : flush(self);
}
