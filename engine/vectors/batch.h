/*
 * Up to BATCH_ROWS rows whose columns stay unread until they are asked for, and then only for the
 * rows still wanted. A batch borrows its bytes: it and its values last for the call that it is
 * passed to, and whoever keeps a value copies it.
 */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/encoding.h"
#include "engine/vectors/vector.h"

enum { BATCH_CELLS = 32768 };

/* Row numbers that ascend. */
struct selection {
    const uint16_t *rows;
    uint32_t count;
};

struct expr;

struct batch {
    const struct batch_ops *ops;
    uint32_t count;
};

/* A batch has one of the two loads, or both. Bytes that have to be made go to the arena. */
struct batch_ops {
    /* Row i of the result is the column's value in rows[i]. */
    const struct vector *(*load_vector)(struct batch *batch, uint32_t column, struct selection rows,
                                        struct arena *arena);
    /* The same, for a format whose every value has a type of its own. */
    void (*load)(struct batch *batch, uint32_t column, struct selection rows, struct value *out,
                 struct arena *arena);
    struct origin (*origin)(struct batch *batch, uint16_t row);
    /* Optional: writes whole rows as delimited text, where that needs no loading; else false. */
    bool (*write_delimited)(struct batch *batch, struct selection rows, char separator,
                            struct buffer *out);
    /* Optional: a member of a column, as in a.b, if the batch holds that by itself; else NULL. */
    const struct vector *(*load_member)(struct batch *batch, const struct expr *member,
                                        struct selection rows, struct arena *arena);
    /* The same for a format, which knows a member by its column and the names that lead to it. */
    const struct vector *(*load_field)(struct batch *batch, uint32_t column,
                                       const struct text *names, uint32_t depth,
                                       struct selection rows, struct arena *arena);
};

/* These take any batch. */
const struct vector *batch_load_vector(struct batch *batch, uint32_t column, struct selection rows,
                                       struct arena *arena);
void batch_load_cells(struct batch *batch, uint32_t column, struct selection rows,
                      struct value *out, struct arena *arena);

/* 0, 1, 2 and so on. */
struct selection selection_of_all(uint32_t count);

/* Lists the rows whose truth is 1, perhaps in their own place. Returns how many they are. */
uint32_t rows_keep(struct selection rows, const uint8_t *truths, uint16_t *out);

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

/* The bytes are still borrowed. The caller checks arena->failed. */
struct columns columns_of_cells(const struct cells *cells, struct arena *arena);

/* How many rows of this width to hold at a time, so that they stay in the cache. */
static inline uint32_t batch_rows_for(uint32_t columns)
{
    return MAX(1, MIN(BATCH_ROWS, BATCH_CELLS / MAX(columns, 1)));
}
