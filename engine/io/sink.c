#include "engine/io/sink.h"

/* A sink meets faults column by column, but the one reported must not depend on the batches. */
static int find_first_fault(const struct sink *sink, const struct columns *columns,
                            struct buffer *part, struct arena *scratch, struct error *err)
{
    const struct vector **items = ARENA_NEW(scratch, const struct vector *, columns->count);
    struct arena mark = *scratch;
    int status = 0;
    for (uint32_t row = 0; status == 0 && row < columns->rows; row++) {
        for (uint32_t column = 0; items && column < columns->count; column++)
            items[column] = vector_gather(columns->items[column], &(uint16_t){row}, 1, scratch);
        if (scratch->failed)
            return error_no_memory(err);
        status = sink->type->encode_columns(sink, &(struct columns){items, columns->count, 1}, part,
                                            err);
        arena_rewind(scratch, &mark);
    }
    return status;
}

static int encode_columns(const struct sink *sink, const struct columns *columns,
                          struct buffer *part, struct arena *scratch, struct error *err)
{
    struct error fault;
    fault.code = 0;
    if (sink->type->encode_columns(sink, columns, part, &fault) == 0)
        return 0;
    if (fault.code == EINVAL && find_first_fault(sink, columns, part, scratch, err) < 0)
        return error_status(err);
    return error_copy(err, &fault);
}

int sink_encode(const struct sink *sink, const struct columns *columns, struct buffer *part,
                struct arena *scratch, struct error *err)
{
    if (sink->type->encode_columns)
        return encode_columns(sink, columns, part, scratch, err);
    struct cells cells = {
        .rows = columns->rows, .columns = columns->count, .stride = columns->rows};
    cells.values = arena_alloc(scratch, (size_t)cells.rows * cells.columns * sizeof *cells.values);
    if (!cells.values)
        return error_no_memory(err);
    for (uint32_t column = 0; column < cells.columns; column++)
        vector_to_cells(columns->items[column], cells.rows, cells_column(&cells, column));
    return sink->type->encode(sink, &cells, part, err);
}

int sink_encode_cells(const struct sink *sink, const struct cells *cells, struct buffer *part,
                      struct arena *scratch, struct error *err)
{
    if (sink->type->encode)
        return sink->type->encode(sink, cells, part, err);
    struct columns columns = columns_of_cells(cells, scratch);
    if (scratch->failed)
        return error_no_memory(err);
    return encode_columns(sink, &columns, part, scratch, err);
}
