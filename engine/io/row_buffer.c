#include "engine/io/row_buffer.h"

#include "engine/io/format.h"

#include <stdlib.h>

static void load(struct batch *batch, uint32_t column, struct selection rows, struct value *out,
                 struct arena *arena)
{
    const struct row_buffer *buffer = (struct row_buffer *)batch;
    for (uint32_t i = 0; i < rows.count; i++)
        out[i] = buffer->cells[(size_t)rows.rows[i] * buffer->width + column];
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    return ((struct row_buffer *)batch)->origins[row];
}

int row_buffer_init(struct row_buffer *rows, uint32_t width, struct error *err)
{
    static const struct batch_ops ops = {.load = load, .origin = origin};
    *rows = (struct row_buffer){.batch.ops = &ops, .width = width};
    rows->capacity = batch_rows_for(width);
    rows->cells = malloc((size_t)rows->capacity * MAX(width, 1) * sizeof *rows->cells);
    rows->origins = malloc(rows->capacity * sizeof *rows->origins);
    return rows->cells && rows->origins ? 0 : error_no_memory(err);
}

void row_buffer_clear(struct row_buffer *rows)
{
    rows->batch.count = 0;
    arena_reset(&rows->arena);
}

int row_buffer_emit(struct row_buffer *rows, struct scan *scan)
{
    int status = rows->arena.failed  ? error_no_memory(scan->err)
                 : rows->batch.count ? scan->emit(scan, &rows->batch)
                                     : 0;
    row_buffer_clear(rows);
    return status;
}

void row_buffer_free(struct row_buffer *rows)
{
    free(rows->cells);
    free(rows->origins);
    arena_free(&rows->arena);
    *rows = (struct row_buffer){0};
}
