#include "engine/io/sink.h"

int sink_encode(const struct sink *sink, const struct columns *columns, struct buffer *part,
                struct arena *scratch, struct error *err)
{
    if (sink->type->encode_columns)
        return sink->type->encode_columns(sink, columns, part, err);
    struct cells cells = {
        .rows = columns->rows, .columns = columns->count, .stride = columns->rows};
    cells.values = arena_alloc(scratch, (size_t)cells.rows * cells.columns * sizeof *cells.values);
    if (!cells.values)
        return error_no_memory(err);
    for (uint32_t column = 0; column < cells.columns; column++)
        vector_to_cells(columns->items[column], cells.rows, cells_column(&cells, column));
    return sink->type->encode(sink, &cells, part, err);
}
