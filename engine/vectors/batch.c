#include "engine/vectors/batch.h"

static uint16_t all_rows[BATCH_ROWS];

__attribute__((constructor)) static void number_rows(void)
{
    for (uint32_t row = 0; row < BATCH_ROWS; row++)
        all_rows[row] = (uint16_t)row;
}

struct selection selection_of_all(uint32_t count)
{
    return (struct selection){all_rows, count};
}

const struct vector *batch_load_vector(struct batch *batch, uint32_t column, struct selection rows,
                                       struct arena *arena)
{
    if (!rows.count)
        return &VECTOR_MISSING;
    if (batch->ops->load_vector)
        return batch->ops->load_vector(batch, column, rows, arena);
    /* NOLINTBEGIN(clang-analyzer-core.CallAndMessage): a batch has one of the two */
    struct value *cells = arena_alloc(arena, rows.count * sizeof *cells);
    if (!cells)
        return &VECTOR_MISSING;
    batch->ops->load(batch, column, rows, cells, arena);
    /* NOLINTEND(clang-analyzer-core.CallAndMessage) */
    return vector_of_cells(cells, rows.count, arena);
}

void batch_load_cells(struct batch *batch, uint32_t column, struct selection rows,
                      struct value *out, struct arena *arena)
{
    if (batch->ops->load)
        batch->ops->load(batch, column, rows, out, arena);
    else
        vector_to_cells(batch_load_vector(batch, column, rows, arena), rows.count, out);
}

struct columns columns_of_cells(const struct cells *cells, struct arena *arena)
{
    const struct vector **items = ARENA_NEW(arena, const struct vector *, cells->columns + 1);
    for (uint32_t column = 0; items && column < cells->columns; column++)
        items[column] = vector_of_cells(cells_column(cells, column), cells->rows, arena);
    return (struct columns){items, cells->columns, cells->rows};
}
