#include "formats/files/xml/rows.h"

#include "engine/base/limits.h"
#include "formats/files/xml/escape.h"

#include <stdlib.h>

static void load(struct batch *batch, uint32_t column, struct selection selection,
                 struct value *out, struct arena *arena)
{
    const struct rows *rows = (struct rows *)batch;
    const struct value *cells = rows->cells + rows->slots[column];
    unsigned dialect = (uint8_t)rows->scan->file_schema->dialects.data[column];
    for (uint32_t i = 0; i < selection.count; i++) {
        out[i] = cells[(size_t)selection.rows[i] * rows->slot_count];
        out[i].tag |= out[i].tag ? value_tag(0, 0, dialect) : 0;
    }
    attributes_unescape(out, selection.count, arena);
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    return (struct origin){0, ((struct rows *)batch)->offsets[row]};
}

int rows_init(struct rows *rows, struct scan *scan)
{
    static const struct batch_ops ops = {.load = load, .origin = origin};
    const struct names *columns = &scan->file_schema->columns;
    rows->batch.ops = &ops;
    rows->scan = scan;
    rows->width = names_count(columns);
    rows->slot_count = SLOT_UNWANTED + 1;
    if (!(rows->slots = calloc(rows->width + 1, sizeof *rows->slots)))
        return error_no_memory(scan->err);
    for (uint32_t column = 0; column < rows->width; column++) {
        if (key_table_add(&rows->names, text_of(names_at(columns, column))) == KEY_ABSENT)
            return error_no_memory(scan->err);
        if (!scan->discover && (!scan->wanted || scan->wanted[column]))
            rows->slots[column] = rows->slot_count++;
    }
    rows->capacity = batch_rows_for(rows->slot_count);
    rows->cells = calloc((size_t)rows->capacity * rows->slot_count, sizeof *rows->cells);
    return rows->cells ? 0 : error_no_memory(scan->err);
}

int rows_meet_column(struct rows *rows, struct text name, uint32_t *id)
{
    struct scan *scan = rows->scan;
    if ((*id = key_table_find(&rows->names, name)) != KEY_ABSENT)
        return 0;
    if (rows->names.count < LIMIT_COLUMNS &&
        (*id = key_table_add(&rows->names, name)) == KEY_ABSENT)
        return error_no_memory(scan->err);
    if (scan_watches(scan, name, &rows->arena))
        return scan->found_late(scan);
    if (rows->arena.failed)
        return error_no_memory(scan->err);
    return scan->discover ? scan->discover(scan, name) : 0;
}

int rows_flush(struct rows *rows)
{
    struct scan *scan = rows->scan;
    size_t cell_count = (size_t)rows->batch.count * rows->slot_count;
    int status = rows->batch.count && !scan->discover ? scan->emit(scan, &rows->batch) : 0;
    memset(rows->cells, 0, cell_count * sizeof *rows->cells);
    rows->batch.count = 0;
    arena_reset(&rows->arena);
    return status;
}

void rows_free(struct rows *rows)
{
    key_table_free(&rows->names);
    free(rows->slots);
    free(rows->cells);
    arena_free(&rows->arena);
}
