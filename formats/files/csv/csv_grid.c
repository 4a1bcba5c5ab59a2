#include "formats/files/csv/csv_grid.h"

#include "engine/base/utf8.h"

bool record_is_gap(const struct record *record, const struct syntax *syntax)
{
    return record->is_comment || record_is_blank(record, syntax) ||
           (syntax->usual_fields > 1 && record_is_row_count(record));
}

struct grid_row grid_row_of(const struct record *record, uint64_t offset, bool after_gap)
{
    return (struct grid_row){.offset = offset,
                             .end = offset + record->size,
                             .fields = record->fields,
                             .cell_count = record->fields,
                             .is_broken = record->fault != RECORD_SOUND,
                             .after_gap = after_gap};
}

/* Where nothing above has shown that # starts comments, such a line may still head a table. */
static bool is_stray_comment(const struct record *record, const struct syntax *syntax)
{
    return *record->text.data == '#' && record->fields == 1 && syntax->usual_fields > 1;
}

static int next(struct grid *grid, struct grid_row *out, struct arena *arena)
{
    struct csv_grid *self = (struct csv_grid *)grid;
    struct record record;
    for (bool after_gap = false;;) {
        if (record_next(&self->window, self->syntax, LIMIT_RECORD_BYTES, &record, grid->err) < 0)
            return error_status(grid->err);
        /* What is wrong with it is for the scan to say. */
        if (!record.size || record.fault == RECORD_TOO_LONG)
            return 0;
        *out = grid_row_of(&record, self->window.offset, after_gap);
        window_advance(&self->window, record.size);
        if (record_is_gap(&record, self->syntax) || is_stray_comment(&record, self->syntax))
            after_gap = true;
        else if (!record_is_header_trim(&record, self->syntax))
            break;
    }
    if (!arena || record.fault || record.fields > 2 * LIMIT_COLUMNS)
        return 1;
    record.text.data = arena_copy(arena, record.text);
    out->cells =
        record.text.data ? record_cells(&record, self->syntax, self->options, arena) : NULL;
    return out->cells ? 1 : error_no_memory(grid->err);
}

static void seek(struct grid *grid, uint64_t offset)
{
    window_seek(&((struct csv_grid *)grid)->window, offset);
}

static int number(struct grid *grid, uint64_t offset, uint64_t *out)
{
    struct window *window = &((struct csv_grid *)grid)->window;
    window_seek(window, 0);
    for (*out = 0; window->offset <= offset; ++*out) {
        uint64_t before = window->offset;
        if (window_skip_line(window, grid->err) < 0)
            return error_status(grid->err);
        if (window->offset == before)
            break;
    }
    return 0;
}

struct csv_grid csv_grid_of(struct input *input, const struct syntax *syntax,
                            const struct read_options *options, struct error *err)
{
    return (struct csv_grid){{err, false, next, seek, number}, syntax, options, {.input = input}};
}
