/* A batch that is filled a row at a time, for whatever cannot leave its columns unread. */
#pragma once

#include "engine/vectors/batch.h"

struct row_buffer {
    struct batch batch;
    uint32_t width, capacity;
    struct value *cells; /* one row after another */
    struct origin *origins;
    struct arena arena; /* for the rows' bytes; emptied with them */
};

#define SCOPED_ROW_BUFFER __attribute__((cleanup(row_buffer_free))) struct row_buffer

int row_buffer_init(struct row_buffer *rows, uint32_t width, struct error *err);

/* The cells of the next row, all of which the caller sets before row_buffer_keep(). */
static inline struct value *row_buffer_next(struct row_buffer *rows)
{
    return rows->cells + (size_t)rows->batch.count * rows->width;
}

/* True when the batch is full, and must be passed on and cleared. */
static inline bool row_buffer_keep(struct row_buffer *rows, struct origin origin)
{
    rows->origins[rows->batch.count++] = origin;
    return rows->batch.count == rows->capacity || rows->arena.used_bytes > 256 * KIB;
}

struct scan;
/* Passes on the rows, if there are any, as a format does, and clears them. */
int row_buffer_emit(struct row_buffer *rows, struct scan *scan);
void row_buffer_clear(struct row_buffer *rows);
void row_buffer_free(struct row_buffer *rows);
