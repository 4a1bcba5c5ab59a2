/*
 * Up to BATCH_ROWS rows whose columns stay unread until they are asked for, and then only for the
 * rows still wanted. A batch borrows its bytes: it and its values last for the call that it is
 * passed to, and whoever keeps a value copies it.
 */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/encoding.h"
#include "engine/values/number.h"

enum { BATCH_ROWS = 1024, BATCH_CELLS = 32768 };

/* Row numbers that ascend. */
struct selection {
    const uint16_t *rows;
    uint32_t count;
};

struct batch {
    const struct batch_ops *ops;
    uint32_t count;
};

struct batch_ops {
    /* Sets out[i] to the column's value in rows[i]. Bytes that have to be made go to the arena. */
    void (*load)(struct batch *batch, uint32_t column, struct selection rows, struct value *out,
                 struct arena *arena);
    struct origin (*origin)(struct batch *batch, uint16_t row);

    /* Optional: load, and then numbers_read_short(), with its result. */
    bool (*load_numbers)(struct batch *batch, uint32_t column, struct selection rows,
                         struct value *out, struct arena *arena);
    /* Optional: drops some rows whose value is not this text, of 1 to 16 bytes. Returns the rest.
     */
    uint32_t (*sift_equal)(struct batch *batch, uint32_t column, struct text text, uint16_t *rows,
                           uint32_t count);
    /* Optional: writes whole rows as delimited text, where that needs no loading; else false. */
    bool (*write_delimited)(struct batch *batch, struct selection rows, char separator,
                            struct buffer *out);
};

static inline bool batch_load_numbers(struct batch *batch, uint32_t column, struct selection rows,
                                      struct value *out, struct arena *arena)
{
    if (batch->ops->load_numbers)
        return batch->ops->load_numbers(batch, column, rows, out, arena);
    batch->ops->load(batch, column, rows, out, arena);
    return numbers_read_short(out, rows.count);
}

/* Loaded rows, one column after another. */
struct cells {
    struct value *values;
    uint32_t rows, columns;
    uint32_t stride; /* from one column to the next */
};

static inline struct value *cells_column(const struct cells *cells, uint32_t column)
{
    return cells->values + (size_t)column * cells->stride;
}

/* How many rows of this width to hold at a time, so that they stay in the cache. */
static inline uint32_t batch_rows_for(uint32_t columns)
{
    return MAX(1, MIN(BATCH_ROWS, BATCH_CELLS / MAX(columns, 1)));
}
