/* A batch on its way through the operators: the rows still selected, and what was computed. */
#pragma once

#include "engine/exec/core/pipeline.h"
#include "engine/io/row_buffer.h"

struct frame {
    struct task *task;
    struct batch *batch;
    uint32_t first_slot;     /* later slots are computed */
    const uint32_t *columns; /* as in struct row_source */
    uint32_t verbatim_width; /* if not 0, the batch's whole rows are just the first so many slots */
    uint32_t count;
    uint16_t rows[BATCH_ROWS];
    struct value **computed; /* by slot and row, for the slots that are used more than once */
    struct arena arena;      /* lasts as long as the batch */
};

static inline struct selection frame_selection(const struct frame *frame)
{
    return (struct selection){frame->rows, frame->count};
}

static inline struct origin frame_origin(const struct frame *frame, uint16_t row)
{
    return frame->batch->ops->origin(frame->batch, row);
}

/* Selects all of the frame's batch and pushes it to `to`. The frame may then be used again. */
int frame_push(struct frame *frame, struct oper *to);

/* Rows that a source makes one at a time, on their way to the pipeline's first operator. */
struct row_stream {
    struct row_buffer rows;
    struct frame frame;
};

#define SCOPED_ROW_STREAM __attribute__((cleanup(row_stream_free))) struct row_stream

int row_stream_init(struct row_stream *stream, struct task *task, uint32_t width);
int row_stream_flush(struct row_stream *stream);
void row_stream_free(struct row_stream *stream);

/* Keeps the row whose cells were set through row_buffer_next(). */
static inline int row_stream_keep(struct row_stream *stream, struct origin origin)
{
    return row_buffer_keep(&stream->rows, origin) ? row_stream_flush(stream) : 0;
}

/* Adds a row that rows_encode() wrote, and moves past it. Its bytes must outlast the next flush. */
static inline int row_stream_decode(struct row_stream *stream, const char **from)
{
    struct value *cells = row_buffer_next(&stream->rows);
    struct origin origin = origin_decode(from);
    for (uint32_t column = 0; column < stream->rows.width; column++)
        cells[column] = value_decode(from);
    return row_stream_keep(stream, origin);
}

/* Appends one row's values from column `first` on. */
static inline void cells_encode(const struct cells *cells, uint32_t row, uint32_t first,
                                struct buffer *out)
{
    for (uint32_t column = first; column < cells->columns; column++)
        value_append(out, cells_column(cells, column)[row]);
}

/* What to evaluate for some rows of a frame, and who takes the values, a few rows at a time. */
struct gather {
    const struct expr_list *exprs;
    uint32_t checked; /* a failed value in one of the first so many is its row's fault */
    int (*take)(struct oper *self, struct frame *frame, const struct cells *cells,
                const uint16_t *rows);
    struct oper *self;
};

/* `take` may overwrite the rows of `rows` that it has been given. */
int frame_gather(struct frame *frame, struct selection rows, const struct gather *gather);
