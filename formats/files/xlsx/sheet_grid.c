#include "formats/files/xlsx/sheet_grid.h"

int sheet_grid_read_cell(const struct sheet_grid *grid, const struct written_cell *cell,
                         struct value *out, struct arena *arena)
{
    struct value_room room;
    int status = cell_read(grid->sheet, cell, out, arena, grid->base.err);
    if (UNLIKELY(grid->options->nulls) && status == 0 &&
        read_options_is_null(grid->options, value_text(*out, &room)))
        *out = value_missing();
    return status;
}

static int next(struct grid *grid, struct grid_row *out, struct arena *arena)
{
    struct sheet_grid *self = (struct sheet_grid *)grid;
    struct sheet_rows *rows = &self->rows;
    bool after_gap = false;
    do {
        uint32_t before = rows->number;
        int found = sheet_rows_next(rows);
        if (found <= 0)
            return found;
        after_gap |= !rows->cell_count || (before && rows->number > before + 1);
    } while (!rows->cell_count);
    size_t slot = self->row_count++ % COUNT_OF(self->recent);
    self->recent[slot].end = rows->markup.window.offset;
    self->recent[slot].number = rows->number;
    uint32_t count = rows->cells[rows->cell_count - 1].column + 1;
    struct value *cells = arena ? ARENA_NEW(arena, struct value, count) : NULL;
    *out = (struct grid_row){rows->offset, rows->markup.window.offset, count, count, cells, false,
                             after_gap};
    for (const struct written_cell *cell = rows->cells;
         cells && cell < rows->cells + rows->cell_count; cell++) {
        if (sheet_grid_read_cell(self, cell, &cells[cell->column], arena) < 0)
            return error_status(grid->err);
        cells[cell->column] = value_copy(cells[cell->column], arena);
    }
    return arena && arena->failed ? error_no_memory(grid->err) : 1;
}

static void seek(struct grid *grid, uint64_t offset)
{
    struct sheet_grid *self = (struct sheet_grid *)grid;
    uint32_t number = 0;
    for (size_t i = 0; i < COUNT_OF(self->recent); i++)
        number = self->recent[i].end == offset ? self->recent[i].number : number;
    sheet_rows_seek(&self->rows, offset, number);
}

int sheet_renumber(struct input *input, uint64_t from, uint64_t to, uint64_t *number,
                   struct error *err)
{
    struct error failure = {0};
    SCOPED_SHEET_ROWS rows = sheet_rows_of(input, from ? 4 * KIB : 64 * KIB, &failure);
    if (from)
        sheet_rows_seek(&rows, from, (uint32_t)*number - 1);
    rows.is_numbered = true;
    int found = from ? 0 : sheet_rows_begin(&rows);
    while (found >= 0 && (found = sheet_rows_next(&rows)) > 0 && rows.offset < to)
        continue;
    /* The row may be the very one that is damaged. */
    *number = rows.number + (found <= 0);
    return failure.code && failure.code != EINVAL ? error_copy(err, &failure) : 0;
}

static int number(struct grid *grid, uint64_t offset, uint64_t *out)
{
    return sheet_renumber(((struct sheet_grid *)grid)->rows.markup.window.input, 0, offset, out,
                          grid->err);
}

struct sheet_grid sheet_grid_of(struct sheet *sheet, struct input *input,
                                const struct read_options *options, struct error *err)
{
    return (struct sheet_grid){{err, true, next, seek, number},
                               sheet,
                               options,
                               .rows = sheet_rows_of(input, 32 * KIB, err)};
}
