/* The batch that both the fast path and libxml2 fill, and the column names met so far. */
#pragma once

#include "engine/io/format.h"

/* Takes the values that nobody will load. */
enum { SLOT_UNWANTED = 0 };

struct rows {
    struct batch batch;
    struct scan *scan;
    struct key_table names; /* the schema's columns, then those met since */
    uint32_t *slots;        /* for each of the schema's columns, its place in a row's cells */
    uint32_t width, slot_count, capacity;
    struct value *cells; /* row by row; missing past the batch's end */
    struct arena arena;  /* for the cells that do not point into the block */
    uint64_t offsets[BATCH_ROWS];
};

/* Starts from zeroed rows, which rows_free() takes whatever this returns. */
int rows_init(struct rows *rows, struct scan *scan);
/* Reports the name if it is new. It needs slack. `id` is KEY_ABSENT past the limit on columns. */
int rows_meet_column(struct rows *rows, struct text name, uint32_t *id);
int rows_flush(struct rows *rows);
void rows_free(struct rows *rows);

static inline uint32_t rows_slot(const struct rows *rows, uint32_t id)
{
    return id < rows->width ? rows->slots[id] : SLOT_UNWANTED;
}

/* The cells of the row being made. */
static inline struct value *rows_next(struct rows *rows)
{
    return rows->cells + (size_t)rows->batch.count * rows->slot_count;
}

static inline int rows_add(struct rows *rows, uint64_t offset)
{
    rows->offsets[rows->batch.count++] = offset;
    return rows->batch.count == rows->capacity ? rows_flush(rows) : 0;
}
