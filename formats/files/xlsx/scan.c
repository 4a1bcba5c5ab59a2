#include "engine/io/row_buffer.h"
#include "formats/files/grid/tables.h"
#include "formats/files/grid/totals.h"
#include "formats/files/xlsx/sheet_grid.h"

/* Rows that have styles but no values may follow the last that has. */
enum { MOST_TAIL_BYTES = 4 << 20 };

struct sheet_reader {
    struct scan *scan;
    const struct sheet_syntax *syntax;
    struct sheet_rows rows;
    struct sheet_grid ahead;
    struct row_buffer buffer;
    uint64_t buffer_end;
    bool is_in_tail; /* where totals are looked for, so that every cell is read */
};

static int flush(struct sheet_reader *self)
{
    struct row_buffer *buffer = &self->buffer;
    int status = buffer->arena.failed   ? error_no_memory(self->scan->err)
                 : !buffer->batch.count ? 0
                 : self->is_in_tail
                     ? totals_emit(self->scan, &buffer->batch, &self->ahead.base, self->buffer_end)
                     : self->scan->emit(self->scan, &buffer->batch);
    row_buffer_clear(buffer);
    return status;
}

static int keep_row(struct sheet_reader *self, uint64_t offset, uint64_t end)
{
    self->buffer_end = end;
    return row_buffer_keep(&self->buffer, (struct origin){.offset = offset}) ? flush(self) : 0;
}

static struct value *begin_row(struct sheet_reader *self)
{
    return memset(row_buffer_next(&self->buffer), 0, self->buffer.width * sizeof(struct value));
}

/* Returns 1 if the latest row repeats the header. */
static int is_header_again(struct sheet_reader *self)
{
    const struct sheet_rows *rows = &self->rows;
    const struct layout *layout = &self->syntax->layout;
    if (!layout->has_header || rows->cell_count != self->syntax->name_count)
        return 0;
    for (uint32_t i = 0; i < rows->cell_count; i++)
        if (rows->cells[i].type != TYPE_SHARED && rows->cells[i].type != TYPE_TEXT)
            return 0;
    struct value *cells = begin_row(self);
    for (uint32_t i = 0; i < rows->cell_count; i++) {
        if (sheet_grid_read_cell(&self->ahead, &rows->cells[i], &cells[i], &self->buffer.arena) < 0)
            return error_status(self->scan->err);
        if (!i && cells_hash(cells, 1, &self->buffer.arena) != self->syntax->first_name_hash)
            return 0;
    }
    return cells_hash(cells, rows->cell_count, &self->buffer.arena) == layout->header_hash;
}

static int reject(struct sheet_reader *self, const char *reason)
{
    return flush(self) ?: self->scan->reject(self->scan, self->rows.offset, reason, false);
}

static int reject_stray_cell(struct sheet_reader *self, uint32_t column)
{
    struct error reason = {0};
    error_record(
        &reason, EINVAL,
        "the cell in column %s lies beside the table; a name in the header makes that a column",
        column_letters(column).text);
    return reject(self, reason.message);
}

static int enter_tail(struct sheet_reader *self)
{
    if (self->is_in_tail || !self->syntax->layout.checks_last_rows ||
        self->rows.offset + MOST_TAIL_BYTES < input_file(self->scan->input)->identity.size)
        return 0;
    int status = flush(self);
    self->is_in_tail = true;
    return status;
}

static int take_row(struct sheet_reader *self)
{
    struct scan *scan = self->scan;
    const struct sheet_rows *rows = &self->rows;
    const struct written_cell *cell = rows->cells, *end = cell + rows->cell_count;
    uint32_t first = (uint32_t)self->syntax->first_column;
    if (cell < end && (cell->column < first || end[-1].column - first >= self->buffer.width))
        return reject_stray_cell(self, cell->column < first ? cell->column : end[-1].column);
    int is_repeat = is_header_again(self);
    enum line_choice choice =
        is_repeat > 0 ? layout_on_repeat(&self->syntax->layout, scan->options) : LINES_KEEP;
    if (is_repeat < 0 || choice != LINES_KEEP)
        return is_repeat < 0 ? is_repeat : choice == LINES_OPEN ? reject(self, SAME_AS_HEADER) : 0;
    struct arena *arena = &self->buffer.arena;
    for (struct value *values = begin_row(self); cell < end; cell++) {
        uint32_t column = cell->column - first;
        struct value *value = &values[column];
        if (scan->wanted && !scan->wanted[column] && !self->is_in_tail)
            continue;
        if (sheet_grid_read_cell(&self->ahead, cell, value, arena) < 0)
            return error_status(scan->err);
        if (value->type == VALUE_STRING)
            value->dialect = (uint8_t)scan->file_schema->dialects.data[column];
        *value = cell->type == TYPE_SHARED ? *value : value_copy(*value, arena);
    }
    scan->irregular_records += rows->was_irregular;
    return keep_row(self, rows->offset, rows->markup.window.offset);
}

/* The latest row follows a gap. Returns 1 after moving past a section's header, or else 0. */
static int pass_gap(struct sheet_reader *self, int *status)
{
    struct scan *scan = self->scan;
    struct section section;
    if ((*status =
             tables_examine(&self->ahead.base, scan->file_schema, self->rows.offset, &section)) < 0)
        return 0;
    if (section.kind == SECTION_IS_OTHER_TABLE)
        *status = flush(self) ?: scan->refuse(scan, section.header.offset, section.reason);
    if (section.kind != SECTION_REPEATS_HEADER || scan->options->repeats == LINES_KEEP)
        return 0;
    sheet_rows_seek(&self->rows, section.header.end, 0);
    return 1;
}

/* A row answers for the gap below it, and so for a look at the next one, even in the next split. */
static int take_rows(struct sheet_reader *self)
{
    struct scan *scan = self->scan;
    struct sheet_rows *rows = &self->rows;
    bool keeps_blank = scan->options->blank == LINES_KEEP, was_blank = false;
    int status = 0, found = 1;
    while (status == 0) {
        uint64_t end = rows->markup.window.offset;
        uint32_t before = rows->number;
        if ((found = sheet_rows_next(rows)) <= 0)
            break;
        uint32_t absent = before && rows->number > before ? rows->number - before - 1 : 0;
        for (uint32_t i = 0; keeps_blank && i < absent && status == 0; i++) {
            begin_row(self);
            status = keep_row(self, end - 1, end);
        }
        /* Past the end of a range lie totals, or a footer. */
        bool is_checked = self->syntax->layout.checks_tables && rows->cell_count &&
                          ranges_hold(scan->file_schema, rows->offset);
        if (status == 0 && is_checked && (absent || was_blank) && pass_gap(self, &status)) {
            was_blank = false;
            continue;
        }
        if (status || rows->offset >= scan->split->end)
            break;
        was_blank = !rows->cell_count;
        status = !was_blank || keeps_blank ? enter_tail(self) ?: take_row(self) : 0;
    }
    scan->split->stopped_at = rows->offset;
    return status ? status : found < 0 ? found : flush(self);
}

/* A fault of the workbook comes after the rows before it, and at its row. */
static int refuse(struct sheet_reader *self, const struct error *fault)
{
    struct scan *scan = self->scan;
    if (fault->code != EINVAL || input_has_failed(scan->input))
        return error_copy(scan->err, fault);
    if (scan->split->exact)
        return flush(self) ?: scan->refuse(scan, self->rows.offset, fault->message);
    scan->split->started_at = OFFSET_UNKNOWN;
    return 0;
}

static int scan_rows(struct scan *scan)
{
    struct split *split = scan->split;
    struct sheet *sheet = sheet_of(scan->input, scan->err);
    if (!sheet)
        return error_status(scan->err);
    struct error fault = {0};
    struct sheet_reader self = {scan, sheet_syntax_of(scan->file_schema),
                                sheet_rows_of(scan->input, scan->block_bytes, &fault),
                                .ahead =
                                    sheet_grid_of(sheet, scan->input, scan->options, scan->err)};
    split->started_at = split->stopped_at = split->begin;
    if (!self.syntax->layout.width || split->begin >= split->end)
        return 0;
    sheet_rows_seek(&self.rows, split->begin,
                    split->begin == self.syntax->header_end ? self.syntax->header_number : 0);
    int status = row_buffer_init(&self.buffer, self.syntax->layout.width, scan->err) < 0 ? -ENOMEM
                 : split->exact                                                          ? 1
                                : sheet_rows_guess(&self.rows, split->end);
    split->started_at = status > 0 ? self.rows.markup.window.offset : OFFSET_UNKNOWN;
    if (status > 0)
        status = take_rows(&self);
    if (status == 0 && self.rows.has_ended && !fault.code)
        status = shared_strings_check(sheet->strings, &fault);
    if (fault.code)
        status = refuse(&self, &fault);
    row_buffer_free(&self.buffer);
    sheet_rows_free(&self.rows);
    sheet_rows_free(&self.ahead.rows);
    return status;
}

int sheet_scan(struct scan *scan)
{
    return ranges_scan(scan, scan_rows);
}
